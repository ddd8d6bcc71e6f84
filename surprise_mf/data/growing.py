"""A model's own copy of its trainset, which takes the ratings that are folded in."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .ids import Ids
from .table import Table, narrowed
from .trainset import ITEMS, USERS, ArrayTrainset

Changes = dict[int, list[float]]  # a row's new ratings of each item, or from each user


class GrowingTrainset(ArrayTrainset):
    """Keeps changes beside the shared original, so that one costs no more than its own rows."""

    _STALE = "table", "ur", "ir", "global_mean", "n_users", "n_items", "n_ratings"

    def __init__(self, original: ArrayTrainset) -> None:
        original = original.snapshot()
        super().__init__(original.table, original.rating_scale)
        self._original = original
        self.ids = Ids(original.ids[USERS].raw.copy()), Ids(original.ids[ITEMS].raw.copy())
        self._changes: tuple[dict[int, Changes], ...] = {}, {}

    def __getstate__(self) -> dict:
        return {name: value for name, value in super().__getstate__().items() if name != "table"}

    def snapshot(self) -> ArrayTrainset:
        user_ids, item_ids = (Ids(ids.raw.copy()) for ids in self.ids)
        return ArrayTrainset(
            replace(self.table, user_ids=user_ids, item_ids=item_ids), self.rating_scale
        )

    def rate(self, side: int, row: int, ratings: Changes) -> None:
        """Records a row's ratings, which replace earlier ratings of the same pairs."""
        self._changes[side].setdefault(row, {}).update(ratings)
        for other, rating in ratings.items():
            self._changes[1 - side].setdefault(other, {})[row] = rating
        for name in (*self._DERIVED, *self._STALE):
            self.__dict__.pop(name, None)

    def add(self, side: int, raw: Hashable) -> int:
        self._inner2raw_id_users = self._inner2raw_id_items = None
        return self.ids[side].add(raw)

    def history(self, side: int, row: int) -> tuple[NDArray, NDArray]:
        original = self._original
        known = row < len(original.ids[side])
        others, ratings = (
            original.history(side, row) if known else (np.empty(0, np.intc), np.empty(0))
        )
        changes = self._changes[side].get(row)
        return _updated(others, ratings, changes) if changes else (others, ratings)

    @cached_property
    def table(self) -> Table:
        """Changes come last, at the latest time of the original."""
        old, changes = self._original.table, self._changes[USERS]
        added = [(u, i, r) for u, row in changes.items() for i in row for r in row[i]]
        users, items, ratings = np.array(added, float).reshape(-1, 3).T
        users, items = users.astype(np.int64), items.astype(np.intc)
        suspects = np.flatnonzero(np.isin(old.users, list(changes)))
        pairs = old.users[suspects].astype(np.int64) << 32 | old.items[suspects]
        replaced = suspects[np.isin(pairs, users << 32 | items)]

        def joined(before: NDArray, after: NDArray) -> NDArray:
            return np.concatenate([np.delete(before, replaced), after])

        return Table(
            *self.ids,
            joined(old.users, users.astype(np.intc)),
            joined(old.items, items),
            joined(old.ratings, narrowed(ratings, np.float32)),
            None if old.times is None else joined(old.times, np.full(len(users), old.times.max())),
        )


def _updated(others: NDArray, ratings: NDArray, new: Changes) -> tuple[NDArray, NDArray]:
    """A history with `new` appended, less the entries that it replaces."""
    kept = np.array([other not in new for other in others.tolist()], bool)
    return (
        np.concatenate(
            [others[kept], np.array([other for other in new for _ in new[other]], np.intc)]
        ),
        np.concatenate([ratings[kept], [rating for other in new for rating in new[other]]]),
    )
