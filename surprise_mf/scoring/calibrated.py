"""Puts the scores of the implicit models on the rating scale."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.trainset import USERS
from .fields import Axis, saved
from .patched import Array, at
from .scorer import Scorer, State

_SHRINKAGE = 3  # a user's mean rating is pulled to the global one by this many ratings


class CalibratedScorer(Scorer):
    """est = squash(offset_u + slope * score), which rises strictly and stays inside the scale.

    The offset takes a user's typical score to their mean rating, and the slope is the regression
    of ratings on scores within users. A slope of 0 marks ratings that are all the same.
    """

    implicit = additive = True

    offsets: Array = saved("_offsets", Axis.USERS, dtype=float)
    slope: float = saved("_slope", dtype=float)
    low: float = saved("_low", dtype=float)
    high: float = saved("_high", dtype=float)

    @property
    def clips(self) -> bool:
        return bool(self.slope)

    def position(self, ratings: Any) -> Any:
        """Where ratings lie on the scale, from -1 to 1 exclusive."""
        position = (2 * ratings - self.low - self.high) / (self.high - self.low)
        return np.minimum(np.maximum(position, -0.999), 0.999)

    def offset(self, totals: Any, counts: Any, typical_scores: Any) -> Any:
        """The offset of users with this sum and number of ratings, and this mean score for them."""
        position = self.position((totals + _SHRINKAGE * self.mean) / (counts + _SHRINKAGE))
        return position / np.sqrt(1 - position**2) - self.slope * typical_scores / 2

    def estimates(self, users: Any, items: Any, scores: Any) -> tuple[Any, dict[str, Any]]:
        if not self.slope:
            return scores, {"score": scores}
        x = at(self.offsets, users) + self.slope * scores
        estimates = (self.low + self.high + (self.high - self.low) * x / (1 + x * x) ** 0.5) / 2
        return estimates * (users >= 0) + self.mean * (users < 0), {"score": scores}

    def embed(self, side: int, row: int, others: NDArray, ratings: NDArray) -> State:
        state = super().embed(side, row, others, ratings)
        if side == USERS and self.slope:
            total = self.qi[others].sum(axis=0) @ state["pu"] + self.bi[others].sum()
            typical = total / max(len(others), 1)
            state["offsets"] = self.offset(ratings.sum(), len(ratings), typical)
        return state
