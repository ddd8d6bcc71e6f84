"""The verbs that use a saved model."""

import warnings
from argparse import Namespace

from .. import load, load_ratings
from ..checks import integer
from ..data.ids import UNKNOWN
from ..data.table import ITEMS
from ..io.descriptions import read_titles
from ..models.model import Model
from .arguments import PAIR_OPTIONS
from .output import columns_of, print_csv, print_json, print_records, print_table, say, write


def _titles(arguments: Namespace, model: Model) -> dict:
    """By the model's own raw ids."""
    if arguments.titles is None:
        return {}
    return read_titles(arguments.titles, model.fitted.data.ids[ITEMS], encoding=arguments.encoding)


def _print_columns(columns: dict, titles: dict, arguments: Namespace) -> None:
    if titles:
        columns = columns | {"title": [titles.get(iid, "") for iid in columns["item"]]}
    {"json": print_records, "csv": print_csv, None: print_table}[arguments.format](columns)


def _print_list(pairs: list, measure: str, titles: dict, arguments: Namespace) -> None:
    columns = columns_of(["item", measure], pairs) | {"rank": range(1, len(pairs) + 1)}
    _print_columns(columns, titles, arguments)


def _check_time(arguments: Namespace, model: Model) -> None:
    for name in "at", "timestamp", "dayfirst", "yearfirst", "time_unit":
        value = getattr(arguments, name, None)
        is_given = value is not None and not (name == "timestamp" and value is False)
        if is_given and not model.fitted.scorer.timed:
            flag = name.replace("_", "-")
            raise ValueError(f"{arguments.model} has no time terms, so leave --{flag} out.")


def recommend(arguments: Namespace) -> None:
    """Lists the best items for some users, for all, or for a visitor."""
    model = load(arguments.model)
    _check_time(arguments, model)
    titles, (user_ids, item_ids) = _titles(arguments, model), model.fitted.data.ids
    options = {"include_seen": arguments.include_seen, "timestamp": arguments.at}
    if unknown := [uid for uid in arguments.users if user_ids.find(uid) == UNKNOWN]:
        warnings.warn(f"Unknown users get the most popular items: {unknown[:10]}.", stacklevel=1)
    if arguments.history:
        if arguments.users:
            raise ValueError("give users or --from, not both.")
        if unknown := [iid for iid in arguments.history if item_ids.find(iid) == UNKNOWN]:
            warnings.warn(f"The model has never seen these items: {unknown[:10]}.", stacklevel=1)
        best = model.recommend_from(arguments.history, arguments.n, **options)
        _print_list(best, "score", titles, arguments)
    elif arguments.users:
        lists = ((uid, model.recommend(uid, arguments.n, **options)) for uid in arguments.users)
        rows = [(uid, *pair, rank) for uid, best in lists for rank, pair in enumerate(best, 1)]
        _print_columns(columns_of(["user", "item", "score", "rank"], rows), titles, arguments)
    else:
        frame = model.recommend_all(arguments.n, **options)
        _print_columns({name: frame[name].tolist() for name in frame}, titles, arguments)


def similar(arguments: Namespace) -> None:
    """Lists the items most like the given ones."""
    model = load(arguments.model)
    best = model.similar_items(arguments.items, arguments.n)
    _print_list(best, "similarity", _titles(arguments, model), arguments)


def predict(arguments: Namespace) -> None:
    """Prints an estimate for each pair in a file, in the file's order."""
    model = load(arguments.model)
    _check_time(arguments, model)
    options = {name: getattr(arguments, name) for name in PAIR_OPTIONS}
    if arguments.at is not None or not model.fitted.scorer.timed:
        options["timestamp"] = False
    data = load_ratings(arguments.file, rating=False, missing=[], **options)
    columns = data.columns.replace("; every rating is 1", "").removesuffix("; kind = events")
    say(f"Read {arguments.file}: {columns}", arguments.format)
    table = data.first_table()
    users, items = table.user_ids.take(table.users), table.item_ids.take(table.items)
    times = arguments.at if table.times is None else table.times.astype(float)
    estimates = model.predict_many(users, items, timestamp=times).tolist()
    _print_columns({"user": users, "item": items, "estimate": estimates}, {}, arguments)


def forget(arguments: Namespace) -> None:
    """Rewrites the model's file without the users."""
    model = load(arguments.model)
    for uid in dict.fromkeys(arguments.users):
        model.forget(uid)
    model.save(arguments.model)
    _print_columns({"forgotten": arguments.users}, {}, arguments)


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
        print_csv(columns_of(header, rows))
    else:
        write(why.describe(arguments.n, titles))
