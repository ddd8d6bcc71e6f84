"""What the scorers of the implicit models share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.rows import Rows
from ..data.trainset import USERS
from .fields import Axis, derived, saved
from .patched import Array, at, whole
from .scorer import Known, Scorer, State, merged

_SHRINKAGE = 3  # a user's mean rating is pulled to the global one by this many ratings


class CalibratedScorer(Scorer):
    """Scores say what a user will choose, and a curve puts them on the rating scale.

    est = squash(offset_u + slope * score), which rises strictly and stays inside the scale. The
    offset takes a user's typical score to their mean rating, and the slope is the regression of
    ratings on scores within users. A slope of 0 marks ratings that are all the same.

    If `per_fan` is set, the last factor is not learned. An item's is its share of all likes, and a
    user's is how far they lean on that: `lean`, plus `newcomer_lean` over their count squared.
    A user's other factors are `fade` times their solution, which keeps scores near 1.
    """

    implicit = additive = True

    offsets: Array = saved("_offsets", Axis.USERS, dtype=float)
    slope: float = saved("_slope", dtype=float)
    low: float = saved("_low", dtype=float)
    high: float = saved("_high", dtype=float)
    pivot: float = saved("_pivot", dtype=float)  # a value above it is a like
    per_fan: float = saved("_per_fan", dtype=float)
    lean: float = saved("_lean", dtype=float)
    fade: float = saved("_fade", dtype=float)
    newcomer_lean: float = saved("_newcomer_lean", dtype=float)

    @derived
    def clips(self) -> bool:
        return bool(self.slope)

    @property
    def n_learned(self) -> int:
        return self.qi.shape[1] - bool(self.per_fan)

    @property
    def like(self) -> float:
        return self.high if self.pivot else 1.0

    def amounts(self, others: NDArray, values: NDArray) -> tuple[NDArray, NDArray]:
        """The distinct others of a history, and how far their values add up above the pivot."""
        others, totals, _ = merged(
            others, (values - self.pivot) * (values != 0) if self.pivot else values
        )
        return (others, totals) if totals.all() else (others[totals != 0], totals[totals != 0])

    def liked(self, histories: Rows) -> Rows:
        values = (histories.values - self.pivot) * (histories.values != 0)
        # One more column, for an item that is just being folded in.
        rows = histories._replace(values=values).distinct(len(self.qi) + 1, "sum")
        return rows._replace(values=rows.values > 0).without_zeros()

    def faded(self, fade: float) -> Any:
        """The scorer with all its scores multiplied by `fade`."""
        return (
            self
            if fade == 1
            else self.changed(fade=fade, pu=whole(self.pu) * self.pu.dtype.type(fade))
        )

    def leaning(self, counts: Any) -> Any:
        """The last factor of users with so many items."""
        return (self.lean + self.newcomer_lean / (counts + (counts == 0)) ** 2) * (counts > 0)

    def design(self, side: int, others: NDArray) -> tuple[NDArray, NDArray]:
        design, rest = super().design(side, others)
        design[:, self.n_learned :] = 0
        if side != USERS:
            design /= self.fade
        return design, rest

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
        x, low, high = at(self.offsets, users, 0) + self.slope * scores, self.low, self.high
        estimates = (low + high + (high - low) * x / (1 + x * x) ** 0.5) / 2
        return estimates * (users >= 0) + self.mean * (users < 0), {"score": scores}

    def embed(self, side: int, row: int, known: Known) -> State:
        state, (others, ratings, _) = super().embed(side, row, known), known
        if self.per_fan and side == USERS:
            state["pu"] *= self.fade
            state["pu"][-1] = self.leaning(max(len(set(others.tolist())), 1))
        elif self.per_fan:
            state["qi"][-1] = self.per_fan * np.count_nonzero(self.amounts(others, ratings)[1] > 0)
        if side == USERS and self.slope:
            total = self.qi[others].sum(axis=0) @ state["pu"] + self.bi[others].sum()
            state["offsets"] = self.offset(ratings.sum(), len(ratings), total / max(len(others), 1))
        return state
