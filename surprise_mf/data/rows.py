"""Ratings grouped by user or by item, and pairs of the two as single sortable keys."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..kernels.convert import sorting
from ..kernels.threads import ThreadPool, even_spans


class Rows(NamedTuple):
    """Compressed rows: row r has columns[starts[r]:starts[r + 1]], and the values beside them."""

    starts: NDArray
    columns: NDArray
    values: NDArray

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    def counts(self) -> NDArray:
        return np.diff(self.starts)

    def support(self, n_columns: int) -> NDArray:
        """How many entries each column has."""
        return np.diff(sorting.count_keys(self.columns, n_columns))

    def owners(self) -> NDArray:
        """The row of each entry."""
        return np.repeat(np.arange(self.n_rows, dtype=np.intc), self.counts())

    def sums(self) -> NDArray:
        """Each row's total."""
        filled, totals = self.counts() > 0, np.zeros(self.n_rows)
        totals[filled] = np.add.reduceat(self.values, self.starts[:-1][filled])
        return totals

    def row(self, r: int) -> tuple[NDArray, NDArray]:
        span = slice(self.starts.item(r), self.starts.item(r + 1))
        return self.columns[span], self.values[span]

    def astype(self, dtype: DTypeLike) -> "Rows":
        return self._replace(values=self.values.astype(dtype, copy=False))

    def take(self, rows: NDArray) -> "Rows":
        """The given rows. Row -1 is empty."""
        counts = np.where(rows < 0, 0, self.starts[rows + 1] - self.starts[rows])
        starts, places = spans_of(self.starts[rows], counts)
        return Rows(starts, self.columns[places], self.values[places])

    def without_zeros(self) -> "Rows":
        return self if self.values.all() else self.where(self.values != 0)

    def where(self, kept: NDArray) -> "Rows":
        """The entries at which `kept` is true."""
        starts = self.starts - np.searchsorted(np.flatnonzero(~kept), self.starts)
        return Rows(starts, self.columns[kept], self.values[kept])

    def beside(self, other: "Rows") -> "Rows":
        """Each row followed by the same row of `other`."""
        places = np.repeat(self.starts[1:], other.counts())
        joined = (np.insert(a, places, b) for a, b in zip(self[1:], other[1:], strict=True))
        return Rows(self.starts + other.starts, *joined)

    def transpose(self, n_columns: int) -> "Rows":
        starts = sorting.count_keys(self.columns, n_columns)
        result = Rows(starts, np.empty_like(self.columns), np.empty_like(self.values))
        sorting.transpose(self, self.values, *result)
        return result

    def has_repeats(self, n_columns: int) -> bool:
        """Whether any row has a column more than once."""
        return sorting.number_pairs(self, n_columns)[-1] < len(self.columns)

    def distinct(self, n_columns: int, how: str) -> "Rows":
        """One entry per pair, where it first appears, with the "last", "mean" or "sum" value."""
        starts = sorting.number_pairs(self, n_columns)
        if starts[-1] == len(self.columns):
            return self
        result = Rows(
            starts, np.empty(starts[-1], np.intc), np.zeros(starts[-1], self.values.dtype)
        )
        # In parts, so that the temporary arrays stay small.
        parts = max(1, len(self.columns) // max(2**22, n_columns))
        for first, last in even_spans(self.starts, parts):
            old, new = slice(*self.starts[[first, last]]), slice(*starts[[first, last]])
            part = Rows(
                self.starts[first : last + 1] - old.start, self.columns[old], self.values[old]
            )
            numbers = np.empty(len(part.columns), np.intc)
            sorting.number_pairs(part, n_columns, numbers)
            result.columns[new][numbers] = part.columns
            if how == "last":
                result.values[new][numbers] = part.values
            else:
                totals = np.bincount(numbers, part.values)
                result.values[new] = totals / np.bincount(numbers) if how == "mean" else totals
        return result


def spans_of(firsts: NDArray, counts: NDArray) -> tuple[NDArray, NDArray]:
    """Lays runs of places end to end. Returns where each starts, and the places."""
    starts = np.concatenate([[0], counts.cumsum()])
    return starts, np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], counts)


def sort_by_key(
    keys: NDArray, n_keys: int, *columns: NDArray, pool: ThreadPool | None = None
) -> list[NDArray]:
    """The starts of each key's run, then the columns in stable order of key."""
    starts = sorting.count_keys(keys, n_keys)
    if (keys[1:] >= keys[:-1]).all():
        return [starts, *columns]
    tasks = [(keys, starts, column, np.empty_like(column)) for column in columns]
    (pool or ThreadPool(1)).map(sorting.sort_by_key, tasks)
    return [starts, *(task[-1] for task in tasks)]


def pair_keys(users: NDArray, items: NDArray) -> NDArray:
    """Keys that sort by user, and then by item."""
    return (users.astype(np.int64) << 32) + items


def split_keys(keys: NDArray) -> tuple[NDArray, NDArray]:
    """The users and the items of keys."""
    return (keys >> 32).astype(np.intc), keys.astype(np.intc)


def distinct_keys(keys: NDArray) -> NDArray:
    """The keys in ascending order, without repeats. It is several times quicker than np.unique."""
    keys = np.sort(keys)
    return keys[np.append(True, keys[1:] != keys[:-1])] if len(keys) else keys


def among(keys: NDArray, ascending: NDArray) -> NDArray:
    """Whether each key occurs in an ascending array."""
    if not len(ascending):
        return np.zeros(keys.shape, bool)
    return ascending.take(np.searchsorted(ascending, keys), mode="clip") == keys
