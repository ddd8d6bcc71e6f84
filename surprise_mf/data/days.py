"""The (user, day) pairs that occur in a trainset. Days are whole UTC days since 1970."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels.convert import sorting
from .dates import LATEST, SECONDS_PER_DAY
from .trainset import ArrayTrainset


def _keys(users: NDArray, days: NDArray) -> NDArray:
    return (users.astype(np.int64) << 32) + days.astype(np.int64)


def users_of(keys: NDArray) -> NDArray:
    """The user of each key. Days before 1970 are negative, and borrow from the user's bits."""
    return (keys + 2**31) >> 32


def renumbered(keys: NDArray, users: NDArray) -> NDArray:
    """The keys of the same days for other users."""
    return keys + ((users - users_of(keys)) << 32)


def days_of(times: NDArray) -> NDArray:
    return np.floor(times / SECONDS_PER_DAY)


class UserDays(NamedTuple):
    """A slot numbers a pair. `days` and `slots` have an entry per rating, grouped by user."""

    days: NDArray
    slots: NDArray
    keys: NDArray  # one per slot, ascending

    @classmethod
    def of(cls, data: ArrayTrainset) -> "UserDays":
        times = data.timestamps
        if times is None or not (np.abs(times) <= LATEST).all():
            raise ValueError(
                "Some ratings have no timestamp, or one that is not in Unix seconds. Correct them "
                "with load_ratings, or turn times off with day_bias=False or time_terms=[]."
            )
        days = days_of(times).astype(np.intc)
        first = days.min()
        rows = data.by_user._replace(columns=days - first)
        slots = np.empty(len(days), np.intc)
        n_slots = sorting.number_pairs(rows, int(days.max() - first) + 1, slots)[-1]
        keys = np.empty(n_slots, np.int64)
        keys[slots] = _keys(rows.owners(), days)
        order = np.argsort(keys)
        places = np.empty(n_slots, np.intc)
        places[order] = np.arange(n_slots)
        return cls(days, places[slots], keys[order])


def find_keys(keys: NDArray, wanted: NDArray) -> NDArray:
    """The slot of each wanted key, or -1."""
    slots = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[slots] == wanted, slots, -1)
