"""Removes a user from a fitted value."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ..data.days import renumbered, users_of
from ..data.ids import UNKNOWN, Ids
from ..data.table import USERS, Table
from ..scoring.fields import Axis
from ..scoring.fitted import Fitted
from ..scoring.scorer import Scorer
from .similarity import known


def _table_without(table: Table, user: int) -> Table:
    if user == UNKNOWN:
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


def forget(fitted: Fitted, uid: Hashable) -> Fitted:
    """The value without the user's id, ratings, feedback and rows. It copies the other users'."""
    user = known(fitted, USERS, uid)
    table = _table_without(fitted.data.table, user)
    if not len(table):
        raise ValueError(
            f"User {uid!r} has all the ratings, so forgetting them would leave no model."
        )
    data, raw = fitted.data.with_table(table), fitted.data.ids[USERS][user]
    feedback = [_table_without(kind, kind.user_ids.find(raw)) for kind in fitted.feedback]
    return Fitted(_scorer_without(fitted.scorer, user), data, data, feedback, *fitted[4:])
