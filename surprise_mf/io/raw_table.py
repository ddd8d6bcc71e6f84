"""The form that every source is brought into: one or more parts, each a table of Arrow columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..data.ids import is_missing, values_of
from .options import ROLES

SAMPLE = 300  # rows, by which columns are recognised
_IS_OLD = pa.__version__.startswith("17.")  # which cannot cast views of strings
Column = Any  # a ChunkedArray or, for values that Arrow cannot hold, an array of Python objects


def as_text(column: Column) -> list[str]:
    """The values as the cells of a file, with a missing one empty."""
    return ["" if is_missing(value) else str(value).strip() for value in values_of(column)]


def plain(column: Any) -> Column:
    """The column in chunks, with values in place of a dictionary, and one type of string."""
    if isinstance(column, np.ndarray) and column.dtype == object:
        return column
    column = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    if pa.types.is_dictionary(column.type):
        parts = [plain(chunk.dictionary).take(chunk.indices) for chunk in column.chunks]
        return pa.chunked_array([chunk for part in parts for chunk in part.chunks])
    if isinstance(column.type, pa.BaseExtensionType):  # such as UUIDs
        return np.fromiter(column.to_pylist(), object)
    if column.type == pa.string_view():  # as polars gives
        return (
            pa.chunked_array([column.to_pylist()], "string")
            if _IS_OLD
            else column.cast("large_string")
        )
    return column


@dataclass
class RawTable:
    """Some rows of a source. `column(k, n)` reads the first n cells of a column, or all for None.

    `names` is None without a header. `places` has each row's line or label, for messages.
    """

    names: list | None
    width: int
    column: Callable[[int, int | None], Column]
    places: Any
    unit: str = "row"  # or "line", in a text file
    sep: str = ""  # of a text file
    row_labels: Any = None  # a DataFrame's index
    described: str = ""  # for a layout that fixes the roles: where they came from
    origin: str = ""  # the file within a folder
    check_text: Callable[[Any], None] | None = None  # refuses text whose encoding is in doubt

    @classmethod
    def of(cls, names: list | None, columns: Sequence, places: Any, *more: Any) -> "RawTable":
        """From columns that are in memory."""
        return cls(names, len(columns), lambda k, n: plain(columns[k][:n]), places, *more)

    def in_roles(self, columns: Sequence, places: Any, described: str) -> "RawTable":
        """A part of the same source whose columns are user, item, rating and time, or the first."""
        part = RawTable.of(list(ROLES[: len(columns)]), columns, places, self.unit, self.sep)
        part.described, part.origin, part.check_text = described, self.origin, self.check_text
        return part

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first cells of each column as text, or later ones if those are all missing."""

        def cells(k: int) -> list[str]:
            try:
                first = as_text(self.column(k, SAMPLE))
                if any(first) or not hasattr(whole := self.column(k, None), "drop_null"):
                    return first
                return as_text(whole.drop_null()[: len(first)]) or first
            except (pa.ArrowException, OverflowError):  # such a column can have no role
                return [""] * min(len(self.places), SAMPLE)

        return list(map(cells, range(self.width)))
