"""Arguments that give each user their own items."""

from collections.abc import Iterable, Mapping
from typing import Any

from .ids import id_column_of, id_list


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
        users = [uid for uid, items in lists.items() for _ in items]
        return users, [iid for items in lists.values() for iid in items]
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
