"""load_ratings."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from surprise import Dataset, Trainset

from ..checks import is_number, one_of, optional, requiring
from ..data.dataset import ArrayDataset, KeepsTimes, PredefinedDataset
from ..data.table import Table, as_triples
from ..data.values import KINDS, guess_kind
from .arguments import is_table
from .options import Options
from .roles import names_a_rating, names_an_amount

Column = str | int | bool | None

_check_scale = requiring(
    "a pair (lowest, highest)",
    lambda scale: np.shape(scale) == (2,) and all(map(is_number, scale)) and scale[0] <= scale[1],
)


def _is_a_source(value: Any) -> bool:
    if isinstance(value, str) and not os.path.exists(os.path.expanduser(value)):
        return bool(re.search(r"\.(csv|tsv|txt|dat|base|test|gz|parquet|jsonl?|xlsx)$", value))
    return isinstance(value, str | os.PathLike) or is_table(value)


def _folds_in(source: Any) -> list[tuple]:
    """The (train, test) pairs of sources, if the source is that and not pairs of ids."""

    def is_pair(pair: Any) -> bool:
        is_two = isinstance(pair, tuple | list) and len(pair) == 2
        return is_two and all(
            isinstance(each, str | os.PathLike) or is_table(each) for each in pair
        )

    pairs = [source] if is_pair(source) else getattr(source, "folds_files", source)
    are_folds = isinstance(pairs, list | tuple) and all(
        is_pair(pair) and (pair is source or _is_a_source(pair[0])) for pair in pairs
    )
    return list(map(tuple, pairs)) if are_folds else []


def _as_frame(raw_ratings: list) -> Any:
    import pandas as pd

    frame = pd.DataFrame(raw_ratings, columns=["user", "item", "rating", "timestamp"], dtype=object)
    return frame.drop(columns="timestamp") if frame["timestamp"].isna().all() else frame


def load_ratings(
    source: Any,
    *,
    rating_scale: tuple[float, float] | None = None,
    kind: str | None = None,
    duplicates: str = "keep",
    user: Column = None,
    item: Column = None,
    rating: Column = None,
    timestamp: Column = None,
    layout: str | None = None,
    ordered: bool = False,
    table: str | None = None,
    missing: Any = None,
    values: Mapping[Any, float] | None = None,
    bad_rows: str = "error",
    sep: str | None = None,
    header: bool | None = None,
    skip_lines: int | None = None,
    skip_columns: int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    yearfirst: bool | None = None,
    time_unit: str | None = None,
) -> Dataset:
    """Loads ratings, with their times, as a dataset that all of Surprise accepts.

    Whatever is left as None is worked out from the data. Where the data could be read in two ways,
    a ValueError names the argument to pass. The result's `columns` says what was read.

    Args:
        source: A path to delimited text, JSON or Matrix Market, which may be compressed; "-" for
            standard input; a Parquet, Excel or SQLite file; a folder of like files; a table of
            pandas, polars or Arrow; a list of tuples; a matrix; a stock Dataset; or one or more
            (train, test) pairs of paths or tables.
        rating_scale: (lowest, highest). Default: the observed range.
        kind: What the values mean. Low "ratings" are dislikes. "amounts", such as plays or units
            bought, are all likes. With "events", each row counts as 1. Default: what the column's
            name and values suggest.
        duplicates: "keep" repeated pairs, or merge them into their "last", "mean" or "sum".
            Default: "keep".
        user, item, rating, timestamp: A column's name, or its position from 0. With
            `rating=False` every rating is 1, and with `timestamp=False` times are left out.
        layout: "rows" has one rating in each row. "grid" has users down and items across. "lists"
            has a user and then their items on each line, and "baskets" only the items. "blocks"
            has a line `item:` before the lines of user, rating and date for that item.
        ordered: Whether the rows, or the items of each line, are in order of time. Their positions
            then stand in for times. Default: False.
        table: The name of a workbook's sheet or a SQLite table, if there are several.
        missing: A marker that means unrated or unknown, such as 99 or "NA", or a list of them.
        values: A number for each word in the rating column, as in {"view": 1, "purchase": 5}.
        bad_rows: "error" stops at a damaged row. "skip" passes over such rows, and warns with
            their number and their lines. Default: "error".
        sep, header, skip_lines, encoding, decimal: How a text file is written.
        skip_columns: How many of a grid's first columns to leave out.
        dayfirst: Whether 01/02/2024 is in February.
        yearfirst: Whether 24-01-31 is in 2024.
        time_unit: For times that are numbers: "s", "ms", "us", "ns", "days" or "excel".

    Example:
        >>> from surprise_mf import load_ratings
        >>> data = load_ratings([("ann", "tea", 5), ("ann", "jam", 2), ("bo", "tea", 4)])
        >>> trainset = data.build_full_trainset()
    """
    optional(one_of(*KINDS))("kind", kind)
    names_a_column = rating is not None and rating is not False
    if kind == "events" and (names_a_column or values is not None):
        raise ValueError('kind="events" counts each row as 1. Leave rating and values out.')
    if rating is False and kind in ("ratings", "amounts"):
        raise ValueError(f"kind={kind!r} needs a column of values, but rating is False.")
    rating = False if kind == "events" else rating
    if ordered and timestamp is not None and timestamp is not False:
        raise ValueError("ordered=True takes the place of times. Do not also set timestamp.")
    timestamp = False if ordered else timestamp
    options = Options(dict(locals()))
    optional(_check_scale)("rating_scale", rating_scale)
    one_of("keep", "last", "mean", "sum")("duplicates", duplicates)
    # Deferred, so that importing the package does not load Arrow.
    from .reading import Loaded, read_table

    def read(each: Any, first_time: int = 0) -> Loaded:
        loaded = read_table(
            _as_frame(source.read_ratings(each)) if is_stock and folds else each, options
        )
        if ordered:
            times = np.arange(first_time, first_time + len(loaded.table), dtype=np.uint32)
            loaded = Loaded(
                replace(loaded.table, times=times), f"{loaded.columns}; in order", loaded.value_name
            )
        if duplicates == "keep":
            return loaded
        return loaded._replace(table=loaded.table.merged(duplicates))

    def meaning(loaded: Loaded, scale: tuple[float, float]) -> tuple[tuple[float, float], str, str]:
        """The scale, the kind, and the columns in words."""
        name = "" if is_stock else loaded.value_name  # a stock dataset's columns have no names
        suggested = guess_kind(loaded.table.ratings, scale, names_a_rating(name))
        if suggested != "events" and (names_an_amount(name) or values or duplicates == "sum"):
            suggested = "amounts"
        elif suggested != "events" and isinstance(source, KeepsTimes):
            suggested = source.kind or suggested
        return scale, kind or suggested, f"{loaded.columns}; kind = {kind or suggested}"

    def scale_of(*tables: Table) -> tuple[float, float]:
        if rating_scale is not None:
            return rating_scale[0], rating_scale[1]
        if isinstance(source, Dataset) and rating is not False and duplicates != "sum":
            return source.reader.rating_scale
        low, high = min(t.ratings.min() for t in tables), max(t.ratings.max() for t in tables)
        return float(low), float(high)

    is_stock, folds = isinstance(source, Dataset), _folds_in(source)
    if folds:
        found: dict[Any, Loaded] = {}
        pairs, count = [], 0
        for k, fold in enumerate(folds):
            # Surprise's splitter asks for each side by a name.
            names = [
                f"{side} {k}" if ordered or is_table(each) else each
                for side, each in zip(("train", "test"), fold, strict=True)
            ]
            for name, each in zip(names, fold, strict=True):
                found[name] = found.get(name) or read(each, count)
                count += len(found[name].table)
            pairs.append(tuple(names))
        tables = {name: loaded.table for name, loaded in found.items()}
        return PredefinedDataset(
            pairs, tables, *meaning(found[pairs[0][0]], scale_of(*tables.values()))
        )
    loaded = read(_as_frame(source.raw_ratings) if is_stock else source)
    return ArrayDataset(loaded.table, *meaning(loaded, scale_of(loaded.table)))


def as_testset(rows: Any) -> list:
    """The (user, item, rating) triples of a testset, or of a table of ratings."""
    if is_table(rows):
        return as_triples(load_ratings(rows, layout="rows", missing=[]).raw_ratings)
    if not isinstance(rows, Dataset | Trainset):
        rows = rows if type(rows) is list else list(rows)
        if not rows or (hasattr(rows[0], "__len__") and len(rows[0]) == 3):
            return rows
    raise TypeError(
        "A testset is a table, or a list of (user, item, rating) as from a splitter or from "
        "trainset.build_testset()."
    )
