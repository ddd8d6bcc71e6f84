"""A Surprise trainset that lives in arrays."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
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
from .table import ITEMS, USERS, History, Table, as_triples
from .values import guess_kind, like_threshold, likes_in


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
    """Builds Surprise's `ur` and `ir` only for code that asks for them.

    `kind` says whether the values are ratings, amounts or events. None leaves it to the values.
    """

    folded_features: Mapping = {}  # those that fold-ins gave, by side and raw id
    _DERIVED = ("by_user", "by_item", "user_counts", "item_counts", "timestamps", "_item_times")

    def __init__(
        self, table: Table, rating_scale: tuple[float, float], kind: str | None = None
    ) -> None:
        self._table, self._kind = table, kind
        self.ids = table.user_ids, table.item_ids
        self.rating_scale = rating_scale
        self._inner2raw_id_users = self._inner2raw_id_items = None
        self._like_counts: dict[float, NDArray] = {}

    def with_table(self, table: Table, folded_features: Mapping | None = None) -> "ArrayTrainset":
        """A trainset of other rows whose values mean the same."""
        trainset = ArrayTrainset(table, self.rating_scale, self.kind)
        trainset.folded_features = folded_features or {}
        return trainset

    def compacted(self) -> "ArrayTrainset":
        """The same ratings, without any overlay."""
        return self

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
        return cls.from_rows(ids, rows, trainset.rating_scale, getattr(trainset, "kind", None))

    @classmethod
    def from_rows(
        cls,
        ids: tuple[Ids, Ids],
        by_user: Rows,
        rating_scale: tuple[float, float],
        kind: str | None = None,
        times: NDArray | None = None,
    ) -> "ArrayTrainset":
        table = Table(*ids, by_user.owners(), by_user.columns, by_user.values, times)
        trainset = ArrayTrainset(table, rating_scale, kind)
        trainset.by_user = by_user
        return trainset

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if name not in self._DERIVED}

    @property
    def table(self) -> Table:
        return self._table

    @cached_property
    def kind(self) -> str:
        """What the values are: "ratings", "amounts" or "events"."""
        return self._kind or guess_kind(self.table.ratings, self.rating_scale)

    @cached_property
    def like_above(self) -> float:
        """The value above which a user likes an item."""
        return like_threshold(self.kind, self.table.ratings, self.rating_scale)

    def _grouped(self, side: int, *columns: NDArray, pool: ThreadPool | None = None) -> list:
        keys = self.table.users if side == USERS else self.table.items
        return sort_by_key(keys, len(self.ids[side]), *columns, pool=pool)

    @cached_property
    def by_user(self) -> Rows:
        return Rows(*self._grouped(USERS, self.table.items, self.table.ratings))

    def group(self, pool: ThreadPool) -> None:
        """Builds `by_user` on several threads."""
        if "by_user" not in vars(self):
            table = self.table
            self.by_user = Rows(*self._grouped(USERS, table.items, table.ratings, pool=pool))

    @cached_property
    def by_item(self) -> Rows:
        return Rows(*self._grouped(ITEMS, self.table.users, self.table.ratings))

    @cached_property
    def timestamps(self) -> NDArray | None:
        """Unix times in the order of `all_ratings()`, or None."""
        return None if self.table.times is None else self._grouped(USERS, self.table.times)[1]

    @cached_property
    def _item_times(self) -> NDArray | None:
        return None if self.table.times is None else self._grouped(ITEMS, self.table.times)[1]

    @cached_property
    def latest_time(self) -> Any:
        """The largest of the timestamps, of which there must be some."""
        return np.nanmax(self.table.times)  # type: ignore[arg-type]

    @cached_property
    def user_counts(self) -> NDArray:
        return self.by_user.counts()

    @cached_property
    def item_counts(self) -> NDArray:
        return np.diff(sorting.count_keys(self.table.items, self.n_items))

    def like_counts(self, like_above: float) -> NDArray:
        """For each item, the number of users who like it."""
        if like_above not in self._like_counts:
            self._like_counts[like_above] = self._count_likes(like_above)
        return self._like_counts[like_above]

    def _count_likes(self, like_above: float) -> NDArray:
        return likes_in(self.by_user, self.n_items, like_above).support(self.n_items)

    def history(self, side: int, row: int) -> History:
        """The history of one known user or item."""
        if side == USERS:
            (starts, others, ratings), times = self.by_user, self.timestamps
        else:
            (starts, others, ratings), times = self.by_item, self._item_times
        span = slice(starts.item(row), starts.item(row + 1))
        return History(others[span], ratings[span], None if times is None else times[span])

    def histories(self, rows: NDArray, side: int = USERS) -> Rows:
        """The items and ratings of several users, or the reverse. An unknown one has none."""
        return (self.by_user if side == USERS else self.by_item).take(rows)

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
        return len(self.table.ratings)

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
