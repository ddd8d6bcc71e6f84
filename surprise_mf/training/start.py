"""An earlier model to continue from, matched to the rows of the new trainset."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.days import find_keys, renumbered, users_of
from ..data.table import ITEMS, USERS
from ..data.trainset import ArrayTrainset
from ..scoring.fields import Axis
from ..scoring.fitted import Fitted
from ..scoring.scorer import Scorer


class Start(NamedTuple):
    """`rows` has, for each new user and each new item, their row in the old scorer or else -1."""

    scorer: Scorer
    rows: tuple[NDArray, NDArray]
    chosen: Mapping[str, Any]
    data: ArrayTrainset

    @classmethod
    def of(cls, earlier: Fitted, data: ArrayTrainset) -> "Start":
        """Matches a fitted value to a trainset by raw id."""
        earlier.check_rows()
        users, items = (
            old.find_all(new.raw) for old, new in zip(earlier.data.ids, data.ids, strict=True)
        )
        if users.max() < 0 or items.max() < 0:
            raise ValueError("start_from knows none of the trainset's users, or none of its items.")
        return cls(
            earlier.scorer.unblended(), (users, items), earlier.report["chosen"], earlier.data
        )

    def known_share(self, side: int, data: ArrayTrainset) -> NDArray:
        """For each row of `data`, roughly the share of its ratings that the old model had."""
        old, new = (
            each.user_counts if side == USERS else each.item_counts for each in (self.data, data)
        )
        old = old[self.rows[side]] * (self.rows[side] >= 0)
        return np.minimum(old, new) / np.maximum(np.maximum(old, new), 1)

    def fill(
        self, name: str, out: NDArray, scale: float = 1, shift: Any = 0, keys: NDArray | None = None
    ) -> None:
        """Copies a field's old rows into `out`, where there are any. Days need their `keys`."""
        old = getattr(self.scorer, name, None)
        if old is None or old.shape[1:] != out.shape[1:]:
            return
        axis = self.scorer.storage[name].axes[0]
        if keys is None:
            rows = self.rows[ITEMS if axis == Axis.ITEMS else USERS]
        else:
            old_keys = vars(self.scorer)["day_keys"]
            if len(old) != len(old_keys) or len(out) != len(keys):
                return
            rows = find_keys(old_keys, renumbered(keys, self.rows[USERS][users_of(keys)]))
        known = np.flatnonzero((rows >= 0) & (rows < len(old)))
        out[known] = np.asarray(old)[rows[known]] * scale + shift
