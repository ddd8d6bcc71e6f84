"""Raw ids and their inner numbers."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import is_number
from ..kernels.convert import objects

UNKNOWN = -1


def other_spelling(raw: Any) -> Hashable:
    """196 for "196", and the reverse. "007" has none."""
    try:
        if type(raw) is int:
            return str(raw)
        if isinstance(raw, str):
            return int(raw) if raw.lstrip("-").isdecimal() and str(int(raw)) == raw else raw
        if isinstance(raw, int | float | np.integer | np.floating) and int(raw) == raw:
            return str(int(raw))
    except (ValueError, OverflowError):
        pass
    return raw


def is_missing(raw: Any) -> bool:
    """Whether a value is None, NaN, NaT or pandas' NA, or a tuple with one of those."""
    if isinstance(raw, tuple):
        return any(map(is_missing, raw))
    differs = raw != raw
    return raw is None or (differs is not False and differs is not np.False_)


def check_present(side: str, raws: Iterable) -> None:
    """Refuses missing ids. Each would be a stranger to the next, or merge with all others."""
    for raw in raws if set(map(type, raws)) - {int, str} else ():
        if is_missing(raw):
            raise ValueError(f"The {side} id {raw!r} is missing. Drop its rows, or give it an id.")


def values_of(column: Any) -> list:
    """Python's values for a column of NumPy, pandas, Arrow or polars, or for any iterable."""
    for method in "tolist", "to_pylist", "to_list":
        if hasattr(column, method):
            return getattr(column, method)()
    return list(column)


class Ids:
    """`raw[inner]` is a raw id, and `index[raw]` its inner id."""

    def __init__(self, raw: list) -> None:
        self.raw = raw

    @classmethod
    def from_index(cls, index: dict) -> "Ids":
        if list(index.values()) != list(range(len(index))):
            return cls(sorted(index, key=index.__getitem__))
        ids = cls(list(index))
        ids.index = index.copy()  # its owner may add to it
        return ids

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, inner: int) -> Hashable:
        return self.raw[inner]

    def __getstate__(self) -> dict:
        return {"raw": self.raw}

    @property
    def original(self) -> "Ids":
        """The ids that lie under any overlay."""
        return self

    @cached_property
    def index(self) -> dict:
        return dict(zip(self.raw, range(len(self.raw)), strict=True))

    def find(self, raw: Hashable) -> int:
        """The inner id, or UNKNOWN. An exact match wins over a number's other spelling."""
        inner = self.index.get(raw)
        return self.index.get(other_spelling(raw), UNKNOWN) if inner is None else inner

    def take(self, inner: NDArray | list[int]) -> list:
        """The raw id of each inner id."""
        inner = inner if isinstance(inner, list) else inner.tolist()
        return list(map(self.raw.__getitem__ if self.original is self else self.__getitem__, inner))

    @cached_property
    def has_tuples(self) -> bool:
        """Whether any of the original ids is a tuple."""
        if self.original is not self:
            return self.original.has_tuples
        return tuple in set(map(type, self.raw))

    @cached_property
    def _by_number(self) -> NDArray | None:
        """The inner id at each whole number, then UNKNOWN, if the numbers are small enough."""
        spellings: list = [other_spelling(raw) if isinstance(raw, str) else raw for raw in self.raw]
        numbers = {int(n) for n in spellings if type(n) is int or (is_number(n) and n % 1 == 0)}
        if numbers and not 0 <= min(numbers) <= max(numbers) < 16 * len(self) + 2**20:
            return None
        table = np.full(max(numbers, default=0) + 2, UNKNOWN, np.intc)
        table[list(numbers)] = list(map(self.find, numbers))
        return table

    def find_all(self, raws: Iterable) -> NDArray:
        """`find` for each. A long array of integers is looked up without a Python loop."""
        if isinstance(raws, np.ndarray) and raws.dtype.kind in "iu" and len(raws) > 1000:
            if (table := self._by_number) is not None:
                # As unsigned numbers, negative ones too are past the table's end.
                unsigned = raws.astype(np.int64, copy=False).view(np.uint64)
                return table.take(np.minimum(unsigned, len(table) - 1).view(np.int64))
            raws = raws.tolist()
        return objects.find_all(raws if isinstance(raws, list) else list(raws), self)
