"""Reads a request's `candidates` and `exclude`."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.ids import UNKNOWN, Ids
from ..data.rows import Rows, distinct_keys, pair_keys, sort_by_key, split_keys
from ..io.arguments import as_pairs_of_ids, id_list, is_per_user
from ..scoring.top_n import NOTHING


def _found(name: str, raws: Any, ids: Ids) -> NDArray:
    found = ids.find_all(raws)
    if len(found) and found.max() == UNKNOWN:
        warnings.warn(f"The model knows no item in {name}: {list(raws)[:3]}.", stacklevel=6)
    return found


def _shared_items(name: str, raws: Any, ids: Ids) -> NDArray | None:
    """The ascending inner ids of one list for everyone, or None if the argument is not that."""
    if raws is None or is_per_user(raws):
        return None
    found = _found(name, id_list(name, raws), ids)
    return distinct_keys(found[found >= 0])


def shared_filters(candidates: Any, exclude: Any, ids: Ids) -> tuple[NDArray | None, NDArray]:
    """The only items to offer anyone, or None for all, and the items to offer nobody."""
    excluded = _shared_items("exclude", exclude, ids)
    return _shared_items("candidates", candidates, ids), NOTHING if excluded is None else excluded


def own_items(name: str, per_user: Any, uids: list, ids: Ids) -> Rows | None:
    """A row of ascending inner ids for each of `uids`, or None if the argument is no such table."""
    if not is_per_user(per_user):
        return None
    users, (owners, iids) = Ids(list(dict.fromkeys(uids))), as_pairs_of_ids(name, per_user)
    rows, items = users.find_all(owners), _found(name, iids, ids)
    if len(rows) and rows.max() == UNKNOWN and len(users) > 1:
        warnings.warn(f"{name} names none of the users that were asked for.", stacklevel=4)
    rows, items = split_keys(distinct_keys(pair_keys(rows, items)[(rows >= 0) & (items >= 0)]))
    return Rows(*sort_by_key(rows, len(users), items, np.ones(len(items)))).take(
        users.find_all(uids)
    )
