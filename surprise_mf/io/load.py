"""load_ratings."""

import codecs
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from surprise import Dataset

from ..data.dataset import ArrayDataset, PredefinedDataset
from ..data.table import Table
from ..parameters import integer, is_number, one_of, optional, requiring

if TYPE_CHECKING:
    from .sources import SourceReader

Column = str | int | bool | None

_check_scale = requiring(
    "a pair (lowest, highest)",
    lambda scale: np.shape(scale) == (2,) and all(map(is_number, scale)) and scale[0] <= scale[1],
)
_check_sep = requiring(
    "text without quotes or line ends",
    lambda sep: isinstance(sep, str) and sep and not set(sep) & set('"\r\n'),
)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_path_pair(source: Any) -> bool:
    return isinstance(source, tuple | list) and len(source) == 2 and all(map(_is_path, source))


def _from_raw_ratings(rows: list, reader: "SourceReader") -> tuple[Table, str]:
    import pandas as pd

    frame = pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"], dtype=object)
    if frame["timestamp"].isna().all():
        del frame["timestamp"]
    frame["rating"] = frame["rating"].infer_objects()
    return reader.frame(frame)


def _read(source: Any, reader: "SourceReader") -> tuple[Table, str]:
    from .sources import read_matrix

    if _is_path(source):
        return reader.file(Path(source).expanduser())
    if isinstance(source, Dataset):
        return _from_raw_ratings(source.raw_ratings, reader)
    if hasattr(source, "iloc") and source.ndim == 2:
        return reader.frame(source)
    is_tuples = isinstance(source, list) and source and isinstance(source[0], tuple)
    if is_tuples or (isinstance(source, np.ndarray) and source.dtype.names):
        import pandas as pd

        return reader.frame(pd.DataFrame(source))
    is_nested_list = isinstance(source, list) and all(isinstance(row, list) for row in source)
    if hasattr(source, "tocoo") or isinstance(source, np.ndarray) or is_nested_list:
        return read_matrix(source), "user = row, item = column"
    raise TypeError(
        f"Cannot load ratings from a {type(source).__name__}. Pass a path, a (train, test) pair "
        "of paths, a DataFrame, a list of tuples, a matrix or a surprise.Dataset."
    )


def load_ratings(
    source: Any,
    *,
    rating_scale: tuple[float, float] | None = None,
    duplicates: str = "keep",
    user: Column = None,
    item: Column = None,
    rating: Column = None,
    timestamp: Column = None,
    sep: str | None = None,
    header: bool | None = None,
    skip_lines: int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    time_unit: str | None = None,
) -> Dataset:
    """Loads ratings, with their times, as a dataset that all of Surprise accepts.

    Args:
        source: A delimited file (also .gz or .zip), a Parquet file, a DataFrame, a sparse or
            dense matrix, a stock Dataset, or one or more (train file, test file) pairs.
        rating_scale: (lowest, highest). By default, the observed range.
        duplicates: "keep" repeated pairs, or merge them into their "last", "mean" or "sum".
        user, item, rating, timestamp: A column's name, or its position from 0. With
            `rating=False` every rating is 1, and with `timestamp=False` times are left out.
        sep, header, skip_lines, encoding, decimal: How a text file is written.
        dayfirst: Whether 01/02/2024 is in February.
        time_unit: For times that are numbers: "s", "ms", "us", "ns", "days" or "excel".

    Whatever is left as None is worked out from the data.
    """
    # Deferred, so that importing the package does not pay for Arrow.
    from .dates import UNITS
    from .sources import SourceReader

    optional(_check_scale)("rating_scale", rating_scale)
    one_of("keep", "last", "mean", "sum")("duplicates", duplicates)
    optional(_check_sep)("sep", sep)
    one_of(None, True, False)("header", header)
    optional(integer(0))("skip_lines", skip_lines)
    one_of(None, ".", ",")("decimal", decimal)
    one_of(None, True, False)("dayfirst", dayfirst)
    one_of(None, *UNITS)("time_unit", time_unit)
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise ValueError(f"encoding must be one that Python knows, not {encoding!r}.") from None
    reader = SourceReader(
        {"user": user, "item": item, "rating": rating, "timestamp": timestamp},
        {"sep": sep, "header": header, "skip_lines": skip_lines, "encoding": encoding},
        decimal,
        time_unit,
        dayfirst,
    )

    def merged(table: Table) -> Table:
        return table if duplicates == "keep" else table.merged(duplicates)

    def scale_of(*tables: Table) -> tuple[float, float]:
        if rating_scale is not None:
            return rating_scale[0], rating_scale[1]
        if isinstance(source, Dataset) and rating is not False and duplicates != "sum":
            return source.reader.rating_scale
        low, high = min(t.ratings.min() for t in tables), max(t.ratings.max() for t in tables)
        return float(low), float(high)

    folds = [source] if _is_path_pair(source) else getattr(source, "folds_files", source)
    if isinstance(folds, list | tuple) and folds and all(map(_is_path_pair, folds)):
        tables = {}
        for path in {path for pair in folds for path in pair}:
            if isinstance(source, Dataset):
                tables[path] = merged(_from_raw_ratings(source.read_ratings(path), reader)[0])
            else:
                tables[path] = merged(_read(path, reader)[0])
        return PredefinedDataset(list(map(tuple, folds)), tables, scale_of(*tables.values()))
    table, columns = _read(source, reader)
    table = merged(table)
    return ArrayDataset(table, scale_of(table), columns)
