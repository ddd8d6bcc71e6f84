"""The verbs that use a saved model."""

import warnings
from argparse import Namespace
from pathlib import Path

from ..data.ids import UNKNOWN
from ..data.trainset import ITEMS
from ..models.base import Model
from ..models.registry import load
from ..parameters import integer
from ..serving.ranking import Offer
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
    titles, (user_ids, item_ids) = _titles(arguments, model), model.fitted.data.ids
    uids = arguments.users or user_ids.raw
    users = user_ids.find_all(uids)
    if unknown := [uid for uid, user in zip(uids, users, strict=True) if user == UNKNOWN]:
        warnings.warn(f"Unknown users get the most rated items: {unknown[:10]}.", stacklevel=1)
    offer = Offer(model.fitted, arguments.n, arguments.include_seen, timestamp=arguments.at)
    header, rows = ["user", "item", "score", "rank"] + ["title"] * bool(titles), []
    for uid, items, scores in zip(
        uids, *(a.tolist() for a in offer.for_users(users, model.n_threads)), strict=True
    ):
        for rank, (item, score) in enumerate(zip(items, scores, strict=True), 1):
            if item >= 0:
                iid = item_ids.raw[item]
                rows.append((uid, iid, score, rank, titles.get(iid, ""))[: len(header)])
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
