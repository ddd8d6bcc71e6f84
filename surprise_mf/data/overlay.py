"""The changes since a fit, laid over large originals that are never copied.

Each class here pairs an original with a small part that holds what was folded in. A fold-in copies
only the small part, so no version ever changes, and threads need no lock to read one. Once the
small parts have grown, `Fitted.compacted` merges them into new originals.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .ids import UNKNOWN, Ids, other_spelling
from .rows import Rows, among, distinct_keys, pair_keys
from .table import ITEMS, USERS, History, Table, narrowed
from .trainset import ArrayTrainset


class Patched:
    """An array in which the ascending `rows` have these `values`. Rows past its end are added."""

    __slots__ = "dtype", "original", "rows", "shape", "values"

    def __init__(self, original: NDArray, rows: NDArray, values: NDArray) -> None:
        self.original, self.rows, self.values = original, rows, values
        self.shape = (max(len(original), rows.item(-1) + 1), *original.shape[1:])
        self.dtype = original.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray:
        whole = np.empty(self.shape, dtype or self.dtype)
        whole[: len(self.original)] = self.original
        whole[self.rows] = self.values
        return whole

    def __reduce__(self) -> tuple:
        return np.asarray, (np.asarray(self),)

    def __getitem__(self, rows: NDArray) -> NDArray:
        result = self.original[np.minimum(rows, len(self.original) - 1)]
        is_changed = among(rows, self.rows)
        result[is_changed] = self.values[self.rows.searchsorted(rows[is_changed])]
        return result

    def item(self, row: int) -> Any:
        """One number of a one-dimensional array, as `ndarray.item` gives it."""
        place = self.rows.searchsorted(row)
        is_changed = place < len(self.rows) and self.rows.item(place) == row
        return self.values.item(place) if is_changed else self.original.item(row)


Array = NDArray | Patched


def with_row(array: Array, row: int, value: Any) -> Patched:
    """`array` with one row replaced or, if `row` is its length, added."""
    new_rows = np.array([row], np.intc)
    new_values = np.full((1, *array.shape[1:]), value, array.dtype)
    if not isinstance(array, Patched):
        return Patched(array, new_rows, new_values)
    start, stop = array.rows.searchsorted(np.array([row, row + 1], np.intc)).tolist()
    rows = np.concatenate([array.rows[:start], new_rows, array.rows[stop:]])
    values = np.concatenate([array.values[:start], new_values, array.values[stop:]])
    return Patched(array.original, rows, values)


def columns_of(array: Array, columns: int | slice) -> Array:
    """A view of one column, or of several."""
    if isinstance(array, Patched):
        return Patched(array.original[:, columns], array.rows, array.values[:, columns])
    return array[:, columns]


def original_of(array: Array) -> NDArray:
    """The rows as they were before any change."""
    return array.original if isinstance(array, Patched) else array


def row_of(array: Array, row: int) -> NDArray:
    """A copy of one row, or zeros for an unknown one."""
    return array[np.array([row])][0] * (row >= 0)


def at(array: Array, rows: Any, unknown: float) -> Any:
    """The numbers of some rows. For one row it is a Python number, which is much quicker."""
    if type(rows) is int:
        return unknown if rows < 0 else array.item(rows)
    return np.where(rows < 0, unknown, array[rows])


class GrownIds(Ids):
    """The `original` ids, followed by some that were added."""

    def __init__(self, before: Ids, raw: Hashable) -> None:
        self._original = before.original
        self._added: list = [raw]
        self._added_index = {raw: len(before)}
        if isinstance(before, GrownIds):
            self._added = before._added + self._added
            self._added_index = before._added_index | self._added_index

    def __len__(self) -> int:
        return len(self._original) + len(self._added)

    def __getitem__(self, inner: int) -> Hashable:
        original = self._original.raw
        return original[inner] if inner < len(original) else self._added[inner - len(original)]

    def __reduce__(self) -> tuple:
        return Ids, (self.raw,)

    @property
    def original(self) -> Ids:
        return self._original

    @cached_property
    def raw(self) -> list:  # type: ignore[override]
        return self._original.raw + self._added

    def find(self, raw: Hashable) -> int:
        inner = self._find_exactly(raw)
        return self._find_exactly(other_spelling(raw)) if inner == UNKNOWN else inner

    def _find_exactly(self, raw: Hashable) -> int:
        return self._added_index.get(raw, self._original.index.get(raw, UNKNOWN))


class FoldedTrainset(ArrayTrainset):
    """An `original` trainset in which some pairs have other ratings.

    `recent` has all current ratings of those pairs, and `displaced` those that the original has.
    If it `adds`, those stay where they are, so that order is kept, and `recent` has only the new.
    """

    def __init__(
        self,
        original: ArrayTrainset,
        recent: Table,
        displaced: Table,
        recent_features: dict,
        adds: bool,
    ) -> None:
        super().__init__(recent, original.rating_scale, original.kind)
        self.original, self.recent, self.displaced = original, recent, displaced
        self.recent_features, self.adds = recent_features, adds

    @cached_property
    def folded_features(self) -> Mapping:  # type: ignore[override]
        return {**self.original.folded_features, **self.recent_features}

    @property
    def n_folded(self) -> int:
        """The number of ratings in the overlay."""
        return len(self.recent) + len(self.displaced)

    def history(self, side: int, row: int) -> History:
        recent = self.recent.history(side, row)
        if row >= len(self.original.ids[side]):
            return recent
        older = self.original.history(side, row)
        if not len(recent.others):
            return older
        if not self.adds:
            older = older.where(~among(older.others, np.sort(recent.others)))
        return older.then(recent)

    def histories(self, rows: NDArray, side: int = USERS) -> Rows:
        is_original = rows < len(self.original.ids[side])
        older = self.original.histories(np.where(is_original, rows, UNKNOWN), side)
        recent = self._recent.histories(rows, side)
        if not len(recent.columns):
            return older
        if not self.adds:
            changed = distinct_keys(pair_keys(recent.owners(), recent.columns))
            older = older.where(~among(pair_keys(older.owners(), older.columns), changed))
        return older.astype(np.result_type(older.values, recent.values)).beside(recent)

    @cached_property
    def _recent(self) -> ArrayTrainset:
        return self.with_table(self.recent)

    def _counted(self, count: Callable[[ArrayTrainset], NDArray]) -> NDArray:
        """The original's counts, corrected by those of the changed pairs now and before."""
        displaced = replace(self.displaced, user_ids=self.ids[USERS], item_ids=self.ids[ITEMS])
        current = displaced.then(self.recent) if self.adds else self.recent
        counts = count(self.with_table(current)) - count(self.with_table(displaced))
        before = count(self.original)
        counts[: len(before)] += before
        return counts

    @cached_property
    def user_counts(self) -> NDArray:
        return self._counted(lambda part: part.user_counts)

    @cached_property
    def item_counts(self) -> NDArray:
        return self._counted(lambda part: part.item_counts)

    def _count_likes(self, like_above: float) -> NDArray:
        return self._counted(lambda part: part.like_counts(like_above))

    @cached_property
    def table(self) -> Table:
        """The ratings of the changed pairs come last."""
        older, recent = self.original.table, self.recent
        is_changed_user = np.bincount(self.displaced.users, minlength=self.n_users) > 0
        suspects = np.flatnonzero(is_changed_user[older.users] & (not self.adds))
        changed = distinct_keys(pair_keys(recent.users, recent.items))
        is_kept = np.ones(len(older), bool)
        is_kept[suspects] = ~among(pair_keys(older.users[suspects], older.items[suspects]), changed)
        joined = older.select(is_kept).then(recent)
        return replace(joined, user_ids=Ids(self.ids[USERS].raw), item_ids=Ids(self.ids[ITEMS].raw))

    def compacted(self) -> ArrayTrainset:
        return self.with_table(self.table, self.folded_features)


def with_ratings(
    data: ArrayTrainset,
    side: int,
    raw: Hashable,
    others: NDArray,
    ratings: NDArray,
    adds: bool,
    features: dict | None = None,
) -> FoldedTrainset:
    """`data` with ratings for one user or item, which replace or add to those of the same pairs.

    They count as made at the latest time in the data. Any features replace that id's earlier ones.
    """
    if isinstance(data, FoldedTrainset):
        original, recent, displaced = data.original, data.recent, data.displaced
        described = data.recent_features
    else:
        original, described = data, {}
        recent = displaced = data.table.select(np.arange(0))
    ids, row = list(data.ids), data.ids[side].find(raw)
    if row == UNKNOWN:
        row = len(ids[side])
        ids[side] = GrownIds(ids[side], raw)
    if features is not None:
        described = described | {(side, ids[side][row]): features}

    def as_table(history: History) -> Table:
        own = np.full(len(history.others), row, np.intc)
        users, items = (own, history.others) if side == USERS else (history.others, own)
        return Table(ids[USERS], ids[ITEMS], users, items, history.ratings, history.times)

    changed = np.sort(others)
    if row < len(original.ids[side]):
        older = original.history(side, row)
        older = older.where(among(older.others, changed))
        older = older.where(~among(older.others, np.sort(recent.history(side, row).others)))
        displaced = displaced.then(as_table(older))
        recent = recent if adds else recent.then(as_table(older))
    if row < len(data.ids[side]) and not adds:
        is_replaced = recent.side(side) == row
        is_replaced[is_replaced] = among(recent.side(1 - side)[is_replaced], changed)
        recent = recent.select(~is_replaced)
    times = None if recent.times is None else np.full(len(others), original.latest_time)
    new = History(others, narrowed(ratings, np.float32), times)
    return FoldedTrainset(original, recent.then(as_table(new)), displaced, described, adds)
