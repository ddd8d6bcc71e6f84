"""Arrays whose rows can be replaced or added without copying the rest, or changing the original."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Journal:
    """Rows in the order in which they were written, numbered from 1. Nothing is ever overwritten.

    `latest[r]` is the newest entry for row r, and `earlier[entry]` the one before it, or 0.
    """

    def __init__(self, like: NDArray, n_rows: int, capacity: int) -> None:
        self.values = np.zeros((capacity + 1, *like.shape[1:]), like.dtype)
        self.rows, self.earlier = np.zeros((2, capacity + 1), np.intc)
        self.latest = np.zeros(n_rows + capacity, np.intc)
        self.length = 0


class _Spare:
    """An array with unused rows at its end, so that new rows join it without a copy."""

    def __init__(self, original: NDArray, n_rows: int) -> None:
        self.array = np.zeros((n_rows + n_rows // 4 + 16, *original.shape[1:]), original.dtype)
        self.array[: len(original)] = original
        self.used = len(original)


class Patched:
    """An original array, seen through the first `length` entries of a shared journal.

    Later versions append to the same journal, which this one never notices. Any number of threads
    may read, but only one at a time may call `with_row` or `settled`.
    """

    __slots__ = "dtype", "journal", "length", "original", "shape", "spare"

    def __init__(
        self, original: NDArray, n_rows: int, journal: Journal, spare: _Spare | None = None
    ) -> None:
        self.original, self.journal, self.length = original, journal, journal.length
        self.shape, self.dtype, self.spare = (n_rows, *original.shape[1:]), original.dtype, spare

    def __len__(self) -> int:
        return self.shape[0]

    def __reduce__(self) -> tuple:
        return np.asarray, (whole(self),)

    def _entries(self, rows: NDArray) -> NDArray:
        entries = self.journal.latest[rows]
        while (too_new := entries > self.length).any():
            entries[too_new] = self.journal.earlier[entries[too_new]]
        return entries

    def __getitem__(self, rows: NDArray) -> NDArray:
        entries = self._entries(rows)
        result = self.original[np.minimum(rows, len(self.original) - 1)]
        result[entries > 0] = self.journal.values[entries[entries > 0]]
        return result

    def item(self, row: int) -> Any:
        """One number of a one-dimensional array, as `ndarray.item` gives it."""
        entry = self.journal.latest.item(row)
        while entry > self.length:
            entry = self.journal.earlier.item(entry)
        return self.journal.values.item(entry) if entry else self.original.item(row)

    def changes(self) -> tuple[NDArray, NDArray]:
        """The rows that differ from the original, and their values."""
        rows = self.journal.rows[1 : self.length + 1]
        current = np.flatnonzero(self._entries(rows) == np.arange(1, self.length + 1))
        return rows[current], self.journal.values[current + 1]

    def settled(self) -> "Patched":
        """The same rows, all of them in `original`. Only replacing a row costs a copy."""
        (rows, values), spare, n_rows = self.changes(), self.spare, len(self)
        has_room = spare and spare.used == len(self.original) and n_rows <= len(spare.array)
        if not (spare and has_room and (rows >= spare.used).all()):
            spare = _Spare(self.original, n_rows)
        spare.used = n_rows
        spare.array[rows] = values
        return Patched(spare.array[:n_rows], n_rows, Journal(spare.array, n_rows, 16), spare)


Array = NDArray | Patched


def with_row(array: Array, row: int, value: Any) -> Patched:
    """`array` with one row replaced or, if `row` is its length, added."""
    if not isinstance(array, Patched):
        array = Patched(array, len(array), Journal(array, len(array), 16))
    journal = array.journal
    if not array.length == journal.length < len(journal.values) - 1:
        # The journal is full, or another version has written to it: keep what is current.
        rows, values = array.changes()
        count = len(rows)
        journal = Journal(array.original, len(array), 2 * count + 16 + len(array) // 256)
        journal.rows[1 : count + 1], journal.values[1 : count + 1] = rows, values
        journal.latest[rows], journal.length = np.arange(1, count + 1), count
    entry = journal.length = journal.length + 1
    journal.values[entry], journal.rows[entry] = value, row
    journal.earlier[entry] = journal.latest[row]
    journal.latest[row] = entry  # last, since readers follow it
    return Patched(array.original, max(len(array), row + 1), journal, array.spare)


def whole(array: Array, column: Any = ...) -> NDArray:
    """All rows, or one column of them, as a plain array. Do not write to it."""
    if not isinstance(array, Patched):
        return array[:, column]
    rows, values = array.changes()
    original = array.original[:, column]
    result = np.empty((len(array), *original.shape[1:]), array.dtype)
    result[: len(original)], result[rows] = original, values[:, column]
    return result


def row_of(array: Array, row: int) -> NDArray:
    """A copy of one row, or zeros for an unknown one."""
    return array[np.array([row])][0] * (row >= 0)


def at(array: Array, rows: Any, unknown: float) -> Any:
    """The numbers of some rows. For one row it is a Python number, which is much quicker."""
    if type(rows) is int:
        return unknown if rows < 0 else array.item(rows)
    return np.where(rows < 0, unknown, array[rows])


def original_of(array: Array) -> NDArray:
    """The rows as they were before any patch."""
    return array.original if isinstance(array, Patched) else array
