"""Sets of (user, item) pairs, each held as one sorted 64-bit key."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .ids import id_column_of, id_list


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


def is_per_user(items: Any) -> bool:
    """Whether an argument gives each user their own items, rather than one list for all."""
    return items is not None and (
        isinstance(items, Mapping) or (hasattr(items, "columns") and hasattr(items, "iloc"))
    )


def as_pairs_of_ids(name: str, per_user: Any) -> tuple[Iterable, Iterable]:
    """The raw user and item of each pair in a dict of lists, or in a DataFrame of user and item."""
    if not is_per_user(per_user):
        raise TypeError(
            f"{name} must be a dict from users to items, or a DataFrame of user and item."
        )
    if isinstance(per_user, Mapping):
        lists = {uid: id_list(f"{name}[{uid!r}]", items) for uid, items in per_user.items()}
        return [uid for uid in lists for _ in lists[uid]], [
            i for items in lists.values() for i in items
        ]
    if {"user", "item"} <= set(per_user.columns):
        return id_column_of(name, per_user["user"]), id_column_of(name, per_user["item"])
    if per_user.shape[1] != 2:
        raise ValueError(f"{name} must have the columns user and item, or only two columns.")
    first_is_item = (
        "item" in str(per_user.columns[0]).lower() or "user" in str(per_user.columns[1]).lower()
    )
    users, items = (
        id_column_of(name, per_user.iloc[:, k]) for k in ((1, 0) if first_is_item else (0, 1))
    )
    return users, items
