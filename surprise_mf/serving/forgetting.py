"""Removes a user from a fitted value."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.days import renumbered, users_of
from ..data.ids import UNKNOWN, Ids
from ..data.table import ITEMS, USERS, Table
from ..scoring.fields import Axis
from ..scoring.fitted import Fitted
from ..scoring.scorer import Scorer


def without_user(table: Table, uid: Hashable) -> Table:
    """The table without a user's id and rows."""
    if (user := table.user_ids.find(uid)) == UNKNOWN:
        return table
    kept, raws = table.select(table.users != user), table.user_ids.raw
    return replace(
        kept, user_ids=Ids(raws[:user] + raws[user + 1 :]), users=kept.users - (kept.users > user)
    )


def _scorer_without(scorer: Scorer, user: int) -> Scorer:
    arrays = {name: getattr(scorer, name) for name, stored in scorer.storage.items() if stored.axes}
    arrays = {name: array for name, array in arrays.items() if array is not None}
    axes = {name: scorer.storage[name].axes[0] for name in arrays}
    changes = {
        name: np.delete(np.asarray(array), user, 0)
        for name, array in arrays.items()
        if axes[name] in (Axis.USERS, Axis.TRAINED_USERS) and user < len(array)
    }
    if (keys := arrays.get("day_keys")) is not None:
        owners = users_of(keys)
        # A scorer needs one day, so an unused one may stand in for the last.
        kept = np.flatnonzero(owners != user) if (owners != user).any() else np.zeros(1, int)
        for name, array in arrays.items():
            if axes[name] in (Axis.DAYS, Axis.FACTOR_DAYS) and len(array) == len(keys):
                changes[name] = array[kept]
                changes[name][owners[kept] == user] = 0
        changes["day_keys"] = renumbered(keys, owners - (owners > user))[kept] * (
            owners[kept] != user
        )
    return scorer.changed(**changes)


def _feedback_without(fitted: Fitted, uid: Hashable) -> Fitted:
    """Without the user's further feedback, and without the items in it that only they had."""
    tables, kept = [], []
    for table in fitted.feedback:
        table = without_user(table, uid)
        kept.append(is_used := np.bincount(table.items, minlength=len(table.item_ids)) > 0)
        items = (is_used.cumsum() - 1).astype(np.intc)[table.items]
        ids = Ids(table.item_ids.take(np.flatnonzero(is_used)))
        tables.append(replace(table, item_ids=ids, items=items))
    if not tables:
        return fitted
    yk = vars(fitted.scorer)["yk"][np.concatenate(kept)]
    tables = [table for table in tables if len(table)]
    return fitted._replace(feedback=tables, scorer=fitted.scorer.changed(yk=yk if tables else None))


def _features_without(fitted: Fitted, user: int) -> Fitted:
    """Without the user's features, and without the values that only they had."""
    rows, encoding, weights = fitted.user_texts, fitted.encodings[USERS], fitted.scorer.user_map
    if rows is None or encoding is None or weights is None or user >= rows.n_rows:
        return fitted
    own, rows = rows.row(user)[0], rows.take(np.delete(np.arange(rows.n_rows), user))
    lost = own[rows.support(len(weights))[own] == 0]
    weights = weights.copy()
    weights[lost] = 0
    return fitted._replace(
        scorer=fitted.scorer.changed(user_map=weights),
        encodings=(encoding.without(lost), fitted.encodings[ITEMS]),
        user_texts=rows,
    )


def holds(fitted: Fitted, uid: Hashable) -> bool:
    """Whether the user is anywhere in the value."""
    all_ids = fitted.data.ids[USERS], *(table.user_ids for table in fitted.feedback)
    return any(ids.find(uid) != UNKNOWN for ids in all_ids)


def forget(fitted: Fitted, uid: Hashable) -> Fitted:
    """The value without the user's id, ratings, feedback and rows. It copies the other users'."""
    fitted.check_rows()
    fitted, user = _feedback_without(fitted, uid), fitted.data.ids[USERS].find(uid)
    if user == UNKNOWN:
        return fitted
    table = without_user(fitted.data.table, uid)
    if not len(table):
        raise ValueError(
            f"User {uid!r} has all the ratings, so forgetting them would leave no model."
        )
    folded = dict(fitted.data.folded_features)
    folded.pop((USERS, fitted.data.ids[USERS][user]), None)
    fitted, data = _features_without(fitted, user), fitted.data.with_table(table, folded)
    return fitted._replace(scorer=_scorer_without(fitted.scorer, user), data=data, trainset=data)


def frame_without(frame: Any, uid: Hashable) -> Any:
    """A copy of a table of features without the user's rows, nor their values among categories."""
    import pandas as pd

    labels = Ids([uid]).find_all(frame.index.tolist())
    kept = frame[labels == UNKNOWN].copy()
    for name in kept.select_dtypes("category"):
        kept[name] = kept[name].cat.remove_unused_categories()
    return kept.set_axis(pd.Index(kept.index.tolist(), name=kept.index.name))
