"""The verbs that use a saved model."""

import warnings
from argparse import Namespace
from pathlib import Path

from .. import load
from ..data.ids import UNKNOWN
from ..data.trainset import ITEMS, USERS
from ..models.base import Model
from ..parameters import integer
from .output import print_csv, print_json, print_table, write


def _titles(arguments: Namespace, model: Model) -> dict:
    """By the model's own raw ids."""
    if (path := arguments.titles) is None:
        return {}
    from ..io.titles import read_titles

    ids = model.fitted.data.ids[ITEMS]
    found = {
        ids.find(iid): title for iid, title in read_titles(Path(path), arguments.encoding).items()
    }
    found.pop(UNKNOWN, None)
    if not found:
        raise ValueError(f"{path} has a title for none of the model's items. Check its id column.")
    return {ids.raw[inner]: title for inner, title in found.items()}


def recommend(arguments: Namespace) -> None:
    model = load(arguments.model)
    titles, user_ids = _titles(arguments, model), model.fitted.data.ids[USERS]
    options = {"include_seen": arguments.include_seen, "timestamp": arguments.at}
    if unknown := [uid for uid in arguments.users if user_ids.find(uid) == UNKNOWN]:
        warnings.warn(f"Unknown users get the most popular items: {unknown[:10]}.", stacklevel=1)
    if arguments.users:
        lists = ((uid, model.recommend(uid, arguments.n, **options)) for uid in arguments.users)
        rows: list[tuple] = [
            (uid, *pair, rank) for uid, best in lists for rank, pair in enumerate(best, 1)
        ]
    else:
        frame = model.recommend_all(arguments.n, **options)
        rows = list(zip(*(frame[name].tolist() for name in frame), strict=True))
    header = ["user", "item", "score", "rank"] + ["title"] * bool(titles)
    rows = [(*row, titles.get(row[1], "")) for row in rows] if titles else rows
    if arguments.format == "json":
        print_json([dict(zip(header, row, strict=True)) for row in rows])
    else:
        (print_csv if arguments.format else print_table)(header, rows)


def explain(arguments: Namespace) -> None:
    integer(0)("n", arguments.n)
    model = load(arguments.model)
    titles, why = _titles(arguments, model), model.explain(arguments.user, arguments.item)
    header = ["item", "rating", "contribution", "title"]
    rows = [(iid, why.ratings[iid], value, titles.get(iid, "")) for iid, value in why.contributions]
    if arguments.format == "json":
        totals = {
            name: getattr(why, name) for name in ("score", "baseline", "remainder", "additive")
        }
        terms = [dict(zip(header, row, strict=True)) for row in rows]
        print_json({"user": why.uid, "item": why.iid, **totals, "contributions": terms})
    elif arguments.format:
        print_csv(header, rows)
    else:
        write(why.describe(arguments.n, titles))
