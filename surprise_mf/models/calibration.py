"""Puts the scores of ranking models on the rating scale."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.rows import Rows
from ..data.trainset import USERS, ArrayTrainset
from .least_squares import LeastSquares

_SAMPLE = 6  # ratings per user whose scores are looked at
_SHRINKAGE = 3  # a user's mean rating is pulled to the global one by this many ratings


class Calibrated(LeastSquares):
    """est = squash(offset_u + slope * score), which rises strictly and stays inside the scale.

    The offset takes a user's typical score to their mean rating, and the slope is the
    regression of ratings on scores within users. A slope of 0 marks ratings that are all the same.
    """

    biased = False

    def _layout(self) -> dict[str, str]:
        return super()._layout() | {"_offsets": "users float64", "_slope": "float64"}

    def _position(self, ratings: Any) -> Any:
        """Where ratings lie on the scale, from -1 to 1 exclusive."""
        low, high = self.trainset.rating_scale
        return np.clip((2 * ratings - low - high) / (high - low), -0.999, 0.999)

    def _offset(self, totals: Any, counts: Any, typical_scores: Any) -> Any:
        position = self._position((totals + _SHRINKAGE * self._global_mean) / (counts + _SHRINKAGE))
        return position / np.sqrt(1 - position**2) - self._slope * typical_scores / 2

    def _calibrate(self, data: ArrayTrainset) -> None:
        rows: Rows = data.by_user
        self._offsets, self._slope = np.zeros(data.n_users), 0.0
        low, high = data.rating_scale
        if rows.values.min() == rows.values.max() or low >= high:
            return
        counts = rows.counts()
        taken = np.minimum(counts, _SAMPLE)
        users = np.repeat(np.arange(data.n_users), taken)
        turns = np.arange(len(users)) - (taken.cumsum() - taken)[users]
        places = rows.starts[users] + turns * counts[users] // taken[users]
        scores = self._scores(users, rows.columns[places])
        typical = np.bincount(users, scores, data.n_users) / np.maximum(taken, 1)
        gaps = scores - typical[users]
        # Scores of unseen pairs fall well short of training scores. The halves allow for that,
        # here and in the offsets. The floor keeps the order of the scores.
        variance = np.mean(gaps**2) + np.mean((scores / 2) ** 2) + 1e-12
        slope = np.mean(gaps * self._position(rows.values[places].astype(float))) / variance
        self._slope = float(max(slope / 2, 1e-3 / np.sqrt(variance)))
        self._offsets = self._offset(rows.sums(), counts, typical)

    def _fold(self, side: int, row: int, others: NDArray, ratings: NDArray) -> None:
        super()._fold(side, row, others, ratings)
        if side == USERS and self._slope:
            typical = self._scores(np.full(len(others), row), others).mean()
            self._offsets[row] = self._offset(ratings.sum(), len(ratings), typical)

    def _present(self, users: Any, items: Any, scores: Any) -> tuple[Any, dict[str, Any]]:
        if not self._slope:
            return scores, {"score": scores}
        low, high = self.trainset.rating_scale
        x = self._offsets[users] + self._slope * scores
        estimates = (low + high + (high - low) * x / (1 + x * x) ** 0.5) / 2
        return np.where(users < 0, self._global_mean, estimates), {"score": scores}

    def _clip_range(self) -> tuple[float, float]:
        return super()._clip_range() if self._slope else (-np.inf, np.inf)
