"""Reads the arguments of a call that hold ids: a list, a history, or items for each user."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..data.ids import values_of
from .roles import named_roles

_PLAIN = list, tuple, set, np.ndarray


def is_table(value: Any) -> bool:
    """Whether a value is a table of pandas, polars, Arrow or a library like them."""
    is_stream = (
        hasattr(value, "__arrow_c_stream__")
        and not hasattr(value, "dtype")
        and not hasattr(value, "chunks")
    )
    return (
        is_stream
        or hasattr(value, "collect_schema")
        or (hasattr(value, "columns") and hasattr(value, "iloc"))
    )


def as_arrow(table: Any) -> Any:
    """Any table as an Arrow table. A lazy one is computed."""
    import pyarrow as pa

    return pa.table(table.collect() if hasattr(table, "collect") else table)


def as_pandas(value: Any) -> Any:
    """A table of another library as a DataFrame, and any other value as it is."""
    if isinstance(value, _PLAIN) or hasattr(value, "iloc") or not is_table(value):
        return value
    import pandas as pd

    columns = as_arrow(value).to_pydict()
    return pd.DataFrame(columns, dtype=object).infer_objects()


def _names_ids(name: Any) -> bool:
    return bool(named_roles([name]).keys() & {"user", "item"})


def _column(table: Any, role: str) -> Any:
    """The one column whose name gives it this role, or None."""
    places = named_roles(table.columns).get(role, [])
    return table.iloc[:, places[0]] if len(places) == 1 else None


def id_column_of(name: str, raws: Any) -> Any:
    """The argument `name` as a list or an array. A string is refused, not split up."""
    is_iterable = isinstance(raws, Iterable) and not isinstance(raws, str | bytes | Mapping)
    if not is_iterable or len(getattr(raws, "shape", "1")) != 1:
        raise TypeError(f"{name} must be a list of ids, not {raws!r:.60}.")
    if hasattr(raws, "__array__") and (array := np.asarray(raws)).dtype.kind in "iu":
        return array
    return values_of(raws)


def id_list(name: str, raws: Any) -> list:
    """The argument `name` as a list of ids. What only looks like one is refused."""
    if not isinstance(raws := as_pandas(raws), _PLAIN):
        if is_table(raws) and raws.shape[1] == 1 and _names_ids(raws.columns[0]):
            raws = raws.iloc[:, 0]
        labels = getattr(getattr(raws, "index", None), "name", None)
        if labels and raws.ndim == 1 and _names_ids(labels) and not _names_ids(raws.name):
            raise ValueError(f"{name} has its ids in its index. Pass that index.")
    ids = values_of(id_column_of(name, raws))
    if ids and isinstance(ids[0], bool | np.bool_):
        raise ValueError(f"{name} must be ids, not a mask. Pass the ids where the mask is true.")
    return ids


def is_per_user(items: Any) -> bool:
    """Whether an argument gives each user their own items, rather than one list for all."""
    if items is None or isinstance(items, _PLAIN):
        return False
    return isinstance(items, Mapping) or (is_table(items) and as_pandas(items).shape[1] > 1)


def as_pairs_of_ids(name: str, per_user: Any) -> tuple[Iterable, Iterable]:
    """The raw user and item of each pair in a dict of lists, or in a table of user and item."""
    if not is_per_user(per_user := as_pandas(per_user)):
        raise TypeError(f"{name} must be a dict from users to items, or a table of user and item.")
    if isinstance(per_user, Mapping):
        lists = {uid: id_list(f"{name}[{uid!r}]", items) for uid, items in per_user.items()}
        users = [uid for uid, items in lists.items() for _ in items]
        return users, [iid for items in lists.values() for iid in items]
    if list(per_user.columns) == [0, 1]:
        per_user = per_user.set_axis(["user", "item"], axis=1)
    columns = _column(per_user, "user"), _column(per_user, "item")
    if any(column is None for column in columns):
        raise ValueError(
            f"{name} has the columns {list(per_user.columns)[:20]}. To give each user their own "
            "items, name two of them user and item. For one list, pass only the column of ids."
        )
    return id_column_of(name, columns[0]), id_column_of(name, columns[1])


def _holds_ids(series: Any, role: str) -> bool:
    """Whether a Series holds ids, rather than values by id."""
    if role in named_roles([series.name]) or series.infer_objects().dtype.kind == "O":
        return True
    if series.index.name is None and list(series.index) == list(range(len(series) or 1)):
        raise ValueError("This Series could hold ids or values. Pass its tolist() or to_dict().")
    return False


def as_entries(ratings: Any, role: str) -> list:
    """The entries of a history, whose ids have this role. Each is an id, or an id and a value."""
    if type(ratings) is list:
        return ratings
    if is_table(ratings := as_pandas(ratings)):
        ids, values = _column(ratings, role), _column(ratings, "rating")
        if ids is not None and values is not None:
            return list(zip(ids, values, strict=True))
        if ids is not None and len(named_roles(ratings.columns)) == ratings.shape[1]:
            return ids.tolist()
        return list(ratings.squeeze(axis=1) if ratings.shape[1] == 1 else ratings.itertuples(False))
    if isinstance(ratings, str | bytes) or not np.iterable(ratings):
        raise ValueError(f"Give a list of ids, or of (id, value) pairs, not {ratings!r}.")
    if hasattr(ratings, "iloc") and _holds_ids(ratings, role):
        return values_of(ratings)
    return list(ratings.items()) if hasattr(ratings, "items") else values_of(ratings)
