"""A trainset with ratings folded in, at a cost that does not depend on the trainset's size."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .ids import UNKNOWN, GrownIds, Ids
from .pairs import pair_keys
from .rows import Rows
from .table import Table, narrowed
from .trainset import ITEMS, USERS, ArrayTrainset

# A row's new ratings of each item, or from each user. The garbage collector skips such tuples.
Changes = dict[int, tuple[float, ...]]
_NO_HISTORY = np.empty(0, np.intc), np.empty(0)


def as_changes(others: list[int], ratings: list[float]) -> Changes:
    """Groups ratings by the other side."""
    changes: Changes = dict(zip(others, zip(ratings), strict=True))
    if len(changes) == len(others):
        return changes
    grouped: dict[int, list[float]] = {other: [] for other in changes}
    for other, rating in zip(others, ratings, strict=True):
        grouped[other].append(rating)
    return {other: tuple(new) for other, new in grouped.items()}


def as_arrays(changes: Changes) -> tuple[NDArray, NDArray]:
    """The other side of each rating, and the rating."""
    others = np.fromiter(changes, np.intc)
    ratings = np.fromiter(chain.from_iterable(changes.values()), float)
    if len(ratings) > len(others):
        others = others.repeat(list(map(len, changes.values())))
    return others, ratings


class Fold(NamedTuple):
    """One call's ratings for a user or an item. They replace earlier ones of the same pairs."""

    side: int
    row: int
    raw: Hashable
    changes: Changes
    replaced: Changes


class _Log:
    """The folds so far. It only grows, and a trainset reads only the folds that preceded it."""

    def __init__(self, original: ArrayTrainset, folds: Iterable[Fold] = ()) -> None:
        self.original = original
        self.folds: list[Fold] = []
        self.added = Ids([]), Ids([])
        self.touching: tuple[dict[int, list[int]], ...] = {}, {}  # each row's folds
        self.counted: dict[str, tuple[int, NDArray]] = {}  # a count for each item, after n folds
        for fold in folds:
            self.append(fold)

    def append(self, fold: Fold) -> None:
        # The fold goes in first. If the rest is interrupted, no trainset ends at this log's end.
        number, added = len(self.folds), self.added[fold.side]
        self.folds.append(fold)
        if fold.row == len(self.original.ids[fold.side]) + len(added):
            added.index[fold.raw] = len(added)
            added.raw.append(fold.raw)
        self.touching[fold.side].setdefault(fold.row, []).append(number)
        others = self.touching[1 - fold.side]
        for other in fold.changes:
            if other in others:
                others[other].append(number)
            else:
                others[other] = [number]


class FoldedTrainset(ArrayTrainset):
    """An original trainset and the folds in a log at the moment of creation. It never changes."""

    def __init__(self, log: _Log) -> None:
        self._log, self._n_folds = log, len(log.folds)
        users, items = (
            GrownIds(trained, added, len(added)) if len(added) else trained
            for trained, added in zip(log.original.ids, log.added, strict=True)
        )
        self.ids, self.rating_scale = (users, items), log.original.rating_scale
        self._inner2raw_id_users = self._inner2raw_id_items = None

    def __reduce__(self) -> tuple:
        return _replayed, (self._log.original, self._log.folds[: self._n_folds])

    def _changes(self, side: int, row: int) -> Changes:
        numbers = self._log.touching[side].get(row, ())
        changes: Changes = {}
        for number in numbers[: bisect_left(numbers, self._n_folds)]:
            fold = self._log.folds[number]
            changes.update(fold.changes if fold.side == side else {fold.row: fold.changes[row]})
        return changes

    def history(self, side: int, row: int) -> tuple[NDArray, NDArray]:
        original, changes = self._log.original, self._changes(side, row)
        is_trained = row < len(original.ids[side])
        others, ratings = original.history(side, row) if is_trained else _NO_HISTORY
        if not changes:
            return others, ratings
        new_others, new_ratings = as_arrays(changes)
        if not is_trained:
            return new_others, new_ratings
        kept = ~_among(others, changes)
        return np.append(others[kept], new_others), np.append(ratings[kept], new_ratings)

    def history_lengths(self, users: NDArray) -> NDArray:
        touching = self._log.touching[USERS]
        changed = np.array([user in touching for user in users.tolist()], bool)
        lengths = self._log.original.history_lengths(np.where(changed, 0, users))
        lengths[changed] = [len(self.history(USERS, user)[0]) for user in users[changed].tolist()]
        return lengths

    def _histories(self, users: NDArray) -> Rows:
        touching = self._log.touching[USERS]
        changed = np.array([user in touching for user in users.tolist()], bool)
        rows = self._log.original.histories(np.where(changed, UNKNOWN, users))
        if not changed.any():
            return rows
        items, ratings = zip(
            *(self.history(USERS, u) for u in users[changed].tolist()), strict=True
        )
        counts = rows.counts()
        counts[changed] = list(map(len, items))
        places = np.repeat(rows.starts[:-1][changed], counts[changed])
        return Rows(
            np.append(0, counts.cumsum()),
            np.insert(rows.columns, places, np.concatenate(items)),
            np.insert(rows.values.astype(float), places, np.concatenate(ratings)),
        )

    def _counted(self, name: str, count: Callable[[tuple], int]) -> NDArray:
        """One of the original's counts for each item, given what a pair's ratings add to it."""
        start, before = self._log.counted.get(name, (0, None))
        if before is None or start > self._n_folds:
            start, before = 0, getattr(self._log.original, name)
        counts = np.zeros(self.n_items, np.int64)
        counts[: len(before)] = before
        for fold in self._log.folds[start : self._n_folds]:
            for other, new in fold.changes.items():
                change = count(new) - count(fold.replaced.get(other, ()))
                counts[fold.row if fold.side == ITEMS else other] += change
        self._log.counted[name] = self._n_folds, counts
        return counts

    @cached_property
    def item_counts(self) -> NDArray:
        return self._counted("item_counts", len)

    @cached_property
    def item_fans(self) -> NDArray:
        return self._counted("item_fans", lambda ratings: int(sum(ratings) > 0))

    @cached_property
    def table(self) -> Table:
        """Folded ratings come last, at the latest time of the original."""
        old = self._log.original.table
        changes = {user: self._changes(USERS, user) for user in list(self._log.touching[USERS])}
        added = [(u, i, r) for u, row in changes.items() for i in row for r in row[i]]
        users, items, ratings = np.array(added, float).reshape(-1, 3).T
        users, items = users.astype(np.int64), items.astype(np.intc)
        suspects = np.flatnonzero(np.isin(old.users, users))
        pairs = pair_keys(old.users[suspects], old.items[suspects])
        replaced = suspects[np.isin(pairs, pair_keys(users, items))]

        def joined(before: NDArray, after: NDArray) -> NDArray:
            return np.concatenate([np.delete(before, replaced), after])

        return Table(
            Ids(self.ids[USERS].raw),
            Ids(self.ids[ITEMS].raw),
            joined(old.users, users.astype(np.intc)),
            joined(old.items, items),
            joined(old.ratings, narrowed(ratings, np.float32)),
            None if old.times is None else joined(old.times, np.full(len(users), old.times.max())),
        )


def _replayed(original: ArrayTrainset, folds: list[Fold]) -> FoldedTrainset:
    return FoldedTrainset(_Log(original, folds))


def _among(others: NDArray, changes: Changes) -> NDArray:
    return np.array([other in changes for other in others.tolist()], bool)


def with_ratings(
    data: ArrayTrainset, side: int, raw: Hashable, changes: Changes, adds: bool = False
) -> ArrayTrainset:
    """`data` with ratings for one user or item, which replace or add to those of the same pairs.

    Only one thread at a time may call this.
    """
    row = data.ids[side].find(raw)
    replaced: Changes = {}
    if row == UNKNOWN:
        row = len(data.ids[side])
    else:
        others, ratings = data.history(side, row)
        again = _among(others, changes)
        replaced = as_changes(others[again].tolist(), ratings[again].tolist())
        if adds:
            changes = {other: replaced.get(other, ()) + new for other, new in changes.items()}
        elif changes == replaced:
            return data
    if not isinstance(data, FoldedTrainset):
        log = _Log(data)
    elif data._n_folds == len(data._log.folds):
        log = data._log
    else:  # a copy of the model has gone its own way, or a call was interrupted
        log = _Log(data._log.original, data._log.folds[: data._n_folds])
    log.append(Fold(side, row, raw, changes, replaced))
    return FoldedTrainset(log)
