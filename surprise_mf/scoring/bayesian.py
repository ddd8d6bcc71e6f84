"""The scorer of BayesianSVD."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.trainset import ITEMS, USERS
from .fields import Axis, derived, saved
from .patched import Array, at
from .prior import PriorScorer
from .scorer import Known, State


class BayesianScorer(PriorScorer, kind="bayesian"):
    """Adds a bias for each user and day, and says how far a rating may lie from its estimate.

    A row's doubt is what its own uncertainty adds to the variance of its scores.
    """

    user_noise: Array = saved("_user_noise", Axis.USERS, dtype=float)
    user_doubts: Array = saved("_user_doubts", Axis.USERS, dtype=float)
    item_doubts: Array = saved("_item_doubts", Axis.ITEMS, dtype=float)
    unknown_doubts: NDArray = saved("_unknown_doubts", Axis.SIDES, dtype=float)
    day: NDArray | None = saved("day", Axis.DAYS, optional=True)
    day_keys: NDArray | None = saved("_day_keys", Axis.DAYS, dtype=np.int64, optional=True)

    @derived
    def timed(self) -> bool:
        return self.day is not None

    def user_variances(self, users: Any) -> Any:
        """The users' noise and doubts."""
        doubts = at(self.user_doubts, users, self.unknown_doubts.item(USERS))
        return at(self.user_noise, users, self.noise) + doubts

    def item_variances(self, items: Any) -> Any:
        """The items' doubts."""
        return at(self.item_doubts, items, self.unknown_doubts.item(ITEMS))

    def estimates(self, users: Any, items: Any, scores: Any) -> tuple[Any, dict[str, Any]]:
        if items is None:
            return scores, {}
        return scores, {"std": (self.user_variances(users) + self.item_variances(items)) ** 0.5}

    def embed(self, side: int, row: int, known: Known) -> State:
        state = super().embed(side, row, known)
        # As if each rating measured the row's effect on a score with the noise of all its unknowns.
        prior, noise = self.unknown_doubts.item(side), self.noise * (self.qi.shape[1] + 1) ** 0.5
        doubt = prior * noise / (noise + len(known.others) * prior)
        if side == ITEMS:
            return state | {"item_doubts": doubt}
        return state | {"user_doubts": doubt} | ({"user_noise": self.noise} if row < 0 else {})

    def moved(self, side: int, row: int, before: State, after: State) -> State:
        name = "user_doubts" if side == USERS else "item_doubts"
        doubt = getattr(self, name).item(row) * after[name] / (before[name] or 1)
        return super().moved(side, row, before, after) | {name: doubt}
