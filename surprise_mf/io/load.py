"""load_ratings."""

import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from surprise import Dataset

from ..checks import is_number, one_of, optional, requiring
from ..data.dataset import ArrayDataset, KeepsTimes, PredefinedDataset
from ..data.table import Table
from ..data.values import KINDS, guess_kind
from .options import Options
from .roles import names_a_rating, names_an_amount

Column = str | int | bool | None

_check_scale = requiring(
    "a pair (lowest, highest)",
    lambda scale: np.shape(scale) == (2,) and all(map(is_number, scale)) and scale[0] <= scale[1],
)


def _is_pair_of_paths(pair: Any) -> bool:
    is_pair = isinstance(pair, tuple | list) and len(pair) == 2
    return is_pair and all(isinstance(each, str | os.PathLike) for each in pair)


def _names_a_file(text: str | os.PathLike) -> bool:
    if isinstance(text, os.PathLike) or os.path.isfile(os.path.expanduser(text)):
        return True
    return bool(re.search(r"\.(csv|tsv|txt|dat|base|test|gz|parquet|jsonl)$", text))


def _fold_files(source: Any) -> list[tuple]:
    """The (train, test) pairs of paths, if that is what the source is, rather than pairs of ids."""
    if _is_pair_of_paths(source):
        return [tuple(source)]
    pairs = getattr(source, "folds_files", source)
    is_list = isinstance(pairs, list | tuple)
    if is_list and all(_is_pair_of_paths(pair) and _names_a_file(pair[0]) for pair in pairs):
        return list(map(tuple, pairs))
    return []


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
        source: A path to delimited text, JSON lines or Matrix Market, which may be compressed; "-"
            for standard input; a Parquet file or folder; a DataFrame or an Arrow table; a list of
            tuples; a matrix; a stock Dataset; or one or more (train file, test file) pairs.
        rating_scale: (lowest, highest). Default: the observed range.
        kind: What the values mean. Low "ratings" are dislikes. "amounts", such as plays or units
            bought, are all likes. With "events", each row counts as 1. Default: what the column's
            name and values suggest.
        duplicates: "keep" repeated pairs, or merge them into their "last", "mean" or "sum".
            Default: "keep".
        user, item, rating, timestamp: A column's name, or its position from 0. With
            `rating=False` every rating is 1, and with `timestamp=False` times are left out.
        layout: "rows" has one rating in each row. "grid" has users down and items across. "lists"
            has a user and then their items on each line. "blocks" has a line `item:` before the
            lines of user, rating and date for that item.
        missing: A marker that means unrated, such as 99 or "?", or a list of them.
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
    options = Options(dict(locals()))
    optional(_check_scale)("rating_scale", rating_scale)
    one_of("keep", "last", "mean", "sum")("duplicates", duplicates)
    # Deferred, so that importing the package does not load Arrow.
    from .reading import Loaded, read_table

    def read(each: Any) -> Loaded:
        loaded = read_table(each, options)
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

    is_stock = isinstance(source, Dataset)
    if folds := _fold_files(source):
        paths = dict.fromkeys(path for pair in folds for path in pair)
        found = {p: read(_as_frame(source.read_ratings(p)) if is_stock else p) for p in paths}
        tables = {path: loaded.table for path, loaded in found.items()}
        first = found[folds[0][0]]
        return PredefinedDataset(folds, tables, *meaning(first, scale_of(*tables.values())))
    loaded = read(_as_frame(source.raw_ratings) if is_stock else source)
    return ArrayDataset(loaded.table, *meaning(loaded, scale_of(loaded.table)))
