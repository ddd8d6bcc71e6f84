"""The scorer of BayesianSVD."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.overlay import Array, at
from ..data.table import ITEMS, USERS
from .fields import Axis, saved
from .prior import PriorScorer
from .scorer import Known, State


class BayesianScorer(PriorScorer, kind="bayesian"):
    """Adds a bias for each user and day, and says how far a rating may lie from its estimate.

    A row's uncertainty is what its own uncertainty adds to the variance of its scores.
    """

    user_noise: Array = saved("_user_noise", Axis.USERS, dtype=float)
    user_uncertainties: Array = saved("_user_uncertainties", Axis.USERS, dtype=float)
    item_uncertainties: Array = saved("_item_uncertainties", Axis.ITEMS, dtype=float)
    unknown_uncertainties: NDArray = saved("_unknown_uncertainties", Axis.SIDES, dtype=float)
    day: NDArray | None = saved("day", Axis.DAYS, optional=True)
    day_keys: NDArray | None = saved("_day_keys", Axis.DAYS, dtype=np.int64, optional=True)

    @cached_property
    def timed(self) -> bool:
        return self.day is not None

    def user_variances(self, users: Any) -> Any:
        """The users' noise and uncertainties."""
        uncertainties = at(self.user_uncertainties, users, self.unknown_uncertainties.item(USERS))
        return at(self.user_noise, users, self.noise) + uncertainties

    def item_variances(self, items: Any) -> Any:
        """The items' uncertainties."""
        return at(self.item_uncertainties, items, self.unknown_uncertainties.item(ITEMS))

    def estimates(self, users: Any, items: Any, scores: Any) -> tuple[Any, dict[str, Any]]:
        if items is None:
            return scores, {}
        return scores, {"std": (self.user_variances(users) + self.item_variances(items)) ** 0.5}

    def embed(self, side: int, row: int, known: Known) -> State:
        state = super().embed(side, row, known)
        # As if each rating measured the row's effect on a score with the noise of all its unknowns.
        prior, noise = (
            self.unknown_uncertainties.item(side),
            self.noise * (self.qi.shape[1] + 1) ** 0.5,
        )
        uncertainty = prior * noise / (noise + len(known.others) * prior)
        if side == ITEMS:
            return state | {"item_uncertainties": uncertainty}
        return (
            state
            | {"user_uncertainties": uncertainty}
            | ({"user_noise": self.noise} if row < 0 else {})
        )

    def moved(self, side: int, row: int, before: State, after: State) -> State:
        name = "user_uncertainties" if side == USERS else "item_uncertainties"
        uncertainty = getattr(self, name).item(row) * after[name] / (before[name] or 1)
        return super().moved(side, row, before, after) | {name: uncertainty}
