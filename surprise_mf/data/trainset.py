"""A Surprise trainset that lives in arrays."""

import warnings
from collections import defaultdict
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from surprise import Trainset

from ..kernels.convert import objects, sorting
from ..kernels.threads import ThreadPool
from .ids import Ids
from .rows import Rows, sort_by_key
from .table import Table, as_triples

USERS, ITEMS = 0, 1  # the two sides
SIDE_NAMES = "user", "item"


def warn_outside_scale(lowest: float, highest: float, scale: tuple, stacklevel: int) -> None:
    if lowest < scale[0] or highest > scale[1]:
        warnings.warn(
            f"Ratings run from {lowest:g} to {highest:g}, outside the declared rating_scale "
            f"({scale[0]:g}, {scale[1]:g}), to which predictions are clipped.",
            stacklevel=stacklevel,
        )


def _as_lists(rows: Rows) -> defaultdict:
    pairs = list(zip(rows.columns.tolist(), rows.values.tolist(), strict=True))
    spans = pairwise(rows.starts.tolist())
    return defaultdict(list, {r: pairs[start:stop] for r, (start, stop) in enumerate(spans)})


class ArrayTrainset(Trainset):
    """Builds Surprise's `ur` and `ir` only for code that asks for them."""

    _DERIVED = ("by_user", "by_item", "item_counts", "item_fans", "item_trust")

    def __init__(self, table: Table, rating_scale: tuple[float, float]) -> None:
        self._table = table
        self.ids = table.user_ids, table.item_ids
        self.rating_scale = rating_scale
        self._inner2raw_id_users = self._inner2raw_id_items = None

    @classmethod
    def of(cls, trainset: Trainset) -> "ArrayTrainset":
        """The trainset in arrays. Once `ur` exists it is the data, edits included."""
        if isinstance(trainset, ArrayTrainset) and "ur" not in vars(trainset):
            return trainset
        try:
            starts, items, ratings = objects.read_ur(trainset.ur, trainset.n_users)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"trainset.ur must hold (inner item, number) pairs: {error}") from None
        ids = (
            Ids.from_index(trainset._raw2inner_id_users),
            Ids.from_index(trainset._raw2inner_id_items),
        )
        sizes_agree = (len(ids[USERS]), len(ids[ITEMS])) == (trainset.n_users, trainset.n_items)
        if not sizes_agree or (
            len(items) and not 0 <= items.min() <= items.max() < len(ids[ITEMS])
        ):
            raise ValueError(
                "The trainset's ratings, ids, n_users and n_items disagree. Build it again from a "
                "Dataset, and use fold_in to add users or items to a fitted model."
            )
        rows = Rows(starts, items, ratings)
        if isinstance(trainset, ArrayTrainset) and all(map(np.array_equal, rows, trainset.by_user)):
            return trainset  # which has the times
        return cls.from_rows(ids, rows, trainset.rating_scale)

    @classmethod
    def from_rows(
        cls,
        ids: tuple[Ids, Ids],
        by_user: Rows,
        rating_scale: tuple[float, float],
        times: NDArray | None = None,
    ) -> "ArrayTrainset":
        table = Table(*ids, by_user.owners(), by_user.columns, by_user.values, times)
        trainset = ArrayTrainset(table, rating_scale)
        trainset.by_user = by_user
        return trainset

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if name not in self._DERIVED}

    @property
    def table(self) -> Table:
        return self._table

    @property
    def timestamps(self) -> NDArray | None:
        """Unix times in the order of `all_ratings()`, or None."""
        times = self.table.times
        return None if times is None else self.table.by_user(times).values

    @cached_property
    def by_user(self) -> Rows:
        return self.table.by_user(self.table.ratings)

    def group(self, pool: ThreadPool) -> None:
        """Has a pool build `by_user`."""
        if "by_user" not in vars(self):
            self.by_user = self.table.by_user(self.table.ratings, pool)

    @cached_property
    def by_item(self) -> Rows:
        table = self.table
        return Rows(*sort_by_key(table.items, len(table.item_ids), table.users, table.ratings))

    @cached_property
    def item_counts(self) -> NDArray:
        return np.diff(sorting.count_keys(self.table.items, self.n_items))

    def history(self, side: int, row: int) -> tuple[NDArray, NDArray]:
        """A user's items or an item's users, and the ratings."""
        return (self.by_user if side == USERS else self.by_item).row(row)

    def histories(self, users: NDArray, without_zeros: bool = False) -> Rows:
        """The items and ratings of each of these users. An unknown user has none."""
        rows = self._histories(users)
        return rows.without_zeros() if without_zeros else rows

    def history_lengths(self, users: NDArray) -> NDArray:
        """Each user's number of ratings."""
        return self.by_user.starts[users + 1] - self.by_user.starts[users]

    def _histories(self, users: NDArray) -> Rows:
        return self.by_user.take(users)

    @cached_property
    def item_fans(self) -> NDArray:
        """For each item, the number of users whose values for it add up to more than 0."""
        rows = self.by_user.distinct(self.n_items, "sum")
        fans = rows.columns if rows.values.min() > 0 else rows.columns[rows.values > 0]
        return np.diff(sorting.count_keys(fans, self.n_items))

    @cached_property
    def ur(self) -> defaultdict:
        return _as_lists(self.by_user)

    @cached_property
    def ir(self) -> defaultdict:
        return _as_lists(self.by_item)

    @cached_property
    def global_mean(self) -> float:
        # Summed by user, so that it does not depend on where the trainset came from.
        return float(self.by_user.values.mean(dtype=np.float64))

    @cached_property
    def spread(self) -> float:
        """The ratings' standard deviation, or 1 if they are all the same."""
        ratings, total = self.by_user.values, 0.0
        for start in range(0, len(ratings), 2**15):
            centred = ratings[start : start + 2**15] - np.float64(self.global_mean)
            total += np.square(centred, dtype=float).sum()
        deviation = float(np.sqrt(total / len(ratings)))
        return deviation if deviation > 1e-12 * max(abs(self.global_mean), 1e-6) else 1.0

    @cached_property
    def n_users(self) -> int:
        return len(self.ids[USERS])

    @cached_property
    def n_items(self) -> int:
        return len(self.ids[ITEMS])

    @cached_property
    def n_ratings(self) -> int:
        return len(self.table)

    @property
    def _raw2inner_id_users(self) -> dict:
        return self.ids[USERS].index

    @property
    def _raw2inner_id_items(self) -> dict:
        return self.ids[ITEMS].index

    def knows_user(self, uid: Any) -> bool:
        return isinstance(uid, int | np.integer) and 0 <= int(uid) < self.n_users

    def knows_item(self, iid: Any) -> bool:
        return isinstance(iid, int | np.integer) and 0 <= int(iid) < self.n_items

    def build_testset(self) -> list[tuple]:
        table = ArrayTrainset.of(self).table
        return as_triples(table.select(table.order_by_user()).to_raw_ratings())
