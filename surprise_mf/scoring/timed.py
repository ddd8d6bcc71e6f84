"""The scorer of timeSVD++."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.overlay import Array, columns_of, row_of
from ..data.table import USERS
from ..kernels import numeric
from .fields import Axis, saved
from .prior import ImplicitTermsScorer
from .scorer import Known, State, as_seconds


def deviations_of(gaps: NDArray, beta: float, dtype: np.dtype) -> NDArray:
    """sign(gap) |gap|^beta, for gaps in days from a user's mean day."""
    gaps = gaps.astype(dtype)
    return np.copysign(np.abs(gaps) ** float(beta), gaps)


class TimeScorer(ImplicitTermsScorer, kind="time"):
    """Adds an item bias for each period, and a drift and daily terms for each user."""

    bin: Array = saved("bin", Axis.ITEMS, Axis.BINS)
    drift: Array = saved("drift", Axis.USERS)
    day: NDArray = saved("day", Axis.DAYS)
    factor_drift: Array = saved("factor_drift", Axis.USERS, Axis.FACTORS)
    day_factors: NDArray = saved("day_factors", Axis.FACTOR_DAYS, Axis.FACTORS)
    day_keys: NDArray = saved("_day_keys", Axis.DAYS, dtype=np.int64)
    mean_days: Array = saved("_mean_days", Axis.USERS, dtype=float)
    last_days: Array = saved("_last_days", Axis.USERS, dtype=float)
    first_day: float = saved("_first_day", dtype=float)
    last_day: float = saved("_last_day", dtype=float)
    beta: float = saved("_beta", dtype=float)

    @cached_property
    def timed(self) -> bool:
        return True

    @cached_property
    def factors(self) -> Any:
        return numeric(self.qi.dtype).TimedFactors(self)

    def periods(self, users: NDArray, times: NDArray | None = None) -> NDArray:
        return self.factors.periods(users.astype(np.intc, copy=False), as_seconds(times))

    def item_biases(self, period: int | None = None) -> NDArray:
        return np.asarray(self.bi) + np.asarray(
            columns_of(self.bin, -1 if period is None else period)
        )

    def embed(self, side: int, row: int, known: Known) -> State:
        """Folded ratings count as made on the last training day."""
        others, ratings, _ = known
        if side != USERS:
            binned = row_of(self.bin, row)[self.periods(others)]
            return super().embed(side, row, known._replace(ratings=ratings - binned))
        ratings = ratings - self.bin[others][:, self.periods(np.array([-1]))[0]]
        if row >= 0:
            gap = np.array([self.last_day - self.mean_days.item(row)])
            slopes = np.einsum("ij,j->i", self.qi[others], row_of(self.factor_drift, row))
            ratings -= deviations_of(gap, self.beta, self.qi.dtype) * (
                self.drift.item(row) + slopes
            )
        state = super().embed(side, row, known._replace(ratings=ratings))
        return state | {"last_days": self.last_day}
