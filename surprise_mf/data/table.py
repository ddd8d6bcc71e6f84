"""Ratings as parallel arrays."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..kernels.convert import objects, sorting
from .ids import Ids
from .rows import Rows, sort_by_key
from .times import date_reader

USERS, ITEMS = 0, 1  # the two sides
SIDE_NAMES = "user", "item"


def narrowed(column: NDArray, dtype: DTypeLike) -> NDArray:
    """The column in a smaller type where that loses nothing, and otherwise in float64."""
    with np.errstate(over="ignore", invalid="ignore"):
        small = np.ascontiguousarray(column, dtype)
    return small if (small == column).all() else np.ascontiguousarray(column, np.float64)


def as_triples(raw_ratings: list) -> list[tuple]:
    """A testset, whose ratings carry the times."""
    return objects.make_testset(raw_ratings, date_reader(raw_ratings))


def _joined(first: NDArray | None, second: NDArray | None) -> Any:
    return None if first is None or second is None else np.concatenate([first, second])


class History(NamedTuple):
    """A user's items or an item's users in order of arrival, with the ratings and any times."""

    others: NDArray
    ratings: NDArray
    times: NDArray | None = None

    def where(self, kept: NDArray) -> "History":
        """The entries that a mask or a list of places selects."""
        times = None if self.times is None else self.times[kept]
        return History(self.others[kept], self.ratings[kept], times)

    def then(self, later: "History") -> "History":
        """This history followed by another."""
        return History(*map(_joined, self, later))


@dataclass(frozen=True, eq=False)
class Table:
    """One entry per rating, in arrival order. Times are Unix seconds, NaN where one is missing."""

    user_ids: Ids
    item_ids: Ids
    users: NDArray
    items: NDArray
    ratings: NDArray
    times: NDArray | None = None

    def __len__(self) -> int:
        return len(self.ratings)

    @classmethod
    def from_raw_ratings(cls, rows: list) -> "Table":
        try:
            user_index, item_index, users, items, ratings, times = objects.read_raw_ratings(
                rows, date_reader(rows)
            )
        except (TypeError, ValueError) as error:
            raise ValueError(
                "Raw ratings must be (user, item, rating, timestamp) tuples, with a number as the "
                f"rating: {error}"
            ) from None
        ids = Ids.from_index(user_index), Ids.from_index(item_index)
        known_times = None if np.isnan(times).all() else narrowed(times, np.uint32)
        return cls(*ids, users, items, narrowed(ratings, np.float32), known_times)

    def to_raw_ratings(self) -> list[tuple]:
        times = None if self.times is None else self.times.astype(float)
        ratings = self.ratings.astype(float)
        return objects.make_raw_ratings(
            self.user_ids.raw, self.item_ids.raw, self.users, self.items, ratings, times
        )

    def by_user(self, values: NDArray) -> Rows:
        """Each user's items in arrival order, beside `values`, which has an entry per rating."""
        return Rows(*sort_by_key(self.users, len(self.user_ids), self.items, values))

    def by_user_of(self, user_ids: Ids) -> Rows:
        """A row of items and ratings for each of these users. Other users are left out."""
        users = user_ids.find_all(self.user_ids.raw)[self.users]
        kept = users >= 0
        return Rows(*sort_by_key(users[kept], len(user_ids), self.items[kept], self.ratings[kept]))

    def order_by_user(self) -> NDArray:
        return self.by_user(np.arange(len(self), dtype=np.intc)).values

    def select(self, rows: NDArray) -> "Table":
        """Some of the rows, under the same inner ids."""
        times = None if self.times is None else self.times[rows]
        users, items, ratings = self.users[rows], self.items[rows], self.ratings[rows]
        return replace(self, users=users, items=items, ratings=ratings, times=times)

    def then(self, later: "Table") -> "Table":
        """These rows followed by those of a table whose ids continue this one's."""
        return Table(
            later.user_ids,
            later.item_ids,
            _joined(self.users, later.users),
            _joined(self.items, later.items),
            _joined(self.ratings, later.ratings),
            _joined(self.times, later.times),
        )

    def side(self, side: int) -> NDArray:
        """The users or the items."""
        return self.users if side == USERS else self.items

    def history(self, side: int, row: int) -> History:
        """One user's or item's rows. It scans the table, which should therefore be short."""
        everything = History(self.side(1 - side), self.ratings, self.times)
        return everything.where((self.side(side) == row).nonzero()[0])

    def renumbered(self) -> "Table":
        """With inner ids that follow first appearance, as Surprise's do, and none unused."""
        users, old_users = sorting.renumber(self.users, len(self.user_ids))
        items, old_items = sorting.renumber(self.items, len(self.item_ids))
        user_ids = Ids([self.user_ids.raw[old] for old in old_users.tolist()])
        item_ids = Ids([self.item_ids.raw[old] for old in old_items.tolist()])
        return replace(self, user_ids=user_ids, item_ids=item_ids, users=users, items=items)

    def has_repeats(self) -> bool:
        """Whether any pair of a user and an item occurs more than once."""
        return self.by_user(self.items).has_repeats(len(self.item_ids))

    def merged(self, how: str) -> "Table":
        """`one_per_pair`, with inner ids that follow the new order."""
        return self.one_per_pair(how).renumbered()

    def one_per_pair(self, how: str) -> "Table":
        """One row per pair, where and when it last appears, rated the "last", "mean" or "sum"."""
        n_items = len(self.item_ids)
        last = self.by_user(np.arange(len(self), dtype=np.intc)).distinct(n_items, "last").values
        ratings = self.by_user(self.ratings.astype(float)).distinct(n_items, how).values
        order = np.argsort(last)
        return replace(self.select(last[order]), ratings=narrowed(ratings[order], np.float32))
