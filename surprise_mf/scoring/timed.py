"""The scorer of timeSVD++."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.dates import SECONDS_PER_DAY
from ..data.days import days_of, find_slot, find_slots
from ..data.trainset import USERS
from ..kernels import numeric
from .fields import Axis, saved
from .patched import Array, known_rows, whole
from .prior import ImplicitTermsScorer
from .scorer import Known, State


def bins_of(days: Any, first_day: float, last_day: float, n_bins: int) -> Any:
    """Which of `n_bins` equal periods each day falls in."""
    return np.intc((days - first_day) * n_bins / (last_day - first_day + 1))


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

    @property
    def timed(self) -> bool:
        return True

    def _days(self, users: NDArray, times: NDArray | None) -> NDArray:
        """The day of each time, or else the user's latest, held inside the training span."""
        days = np.where(users < 0, self.last_day, self.last_days[users])
        if times is not None:
            days = np.where(np.isnan(times), days, days_of(times))
        return np.minimum(np.maximum(days, self.first_day), self.last_day)

    def _drifts(self, users: NDArray, days: NDArray) -> tuple[NDArray, NDArray]:
        deviations = deviations_of(days - self.mean_days[users], self.beta, self.qi.dtype)
        vectors = known_rows(self.factor_drift, users) * deviations[:, None]
        return vectors, known_rows(self.drift, users) * deviations

    def periods(self, users: NDArray, times: NDArray | None = None) -> NDArray:
        return bins_of(self._days(users, times), self.first_day, self.last_day, self.bin.shape[1])

    def item_biases(self, period: int | None = None) -> NDArray:
        return whole(self.bi) + whole(self.bin, -1 if period is None else period)

    def user_terms(self, users: NDArray, times: NDArray | None = None) -> tuple[NDArray, NDArray]:
        vectors, levels = super().user_terms(users, times)
        drift_vectors, drifts = self._drifts(users, self._days(users, times))
        vectors, levels = vectors + drift_vectors, levels + drifts
        if times is not None:
            slots = find_slots(self.day_keys, users, times)
            vectors += known_rows(self.day_factors, np.minimum(slots, len(self.day_factors) - 1))
            levels += known_rows(self.day, slots)
        return vectors, levels

    def user_term(self, u: int, time: float) -> tuple[NDArray, float, int]:
        day = self.last_days.item(u) if u >= 0 else self.last_day
        day = min(
            max(day if time != time else time // SECONDS_PER_DAY, self.first_day), self.last_day
        )
        vector, level = self.factors.user_term(u)
        if u >= 0:
            gap = np.array([day - self.mean_days.item(u)])
            deviation = deviations_of(gap, self.beta, vector.dtype)
            vector += self.factor_drift[np.array([u])][0] * deviation
            level += float(deviation[0] * vector.dtype.type(self.drift.item(u)))
        if time == time and (slot := find_slot(self.day_keys, u, time)) >= 0:
            vector += self.day_factors[min(slot, len(self.day_factors) - 1)]
            level += self.day.item(slot)
        return vector, level, int(bins_of(day, self.first_day, self.last_day, self.bin.shape[1]))

    def score(self, u: int, i: int, time: float) -> float:
        vector, level, period = self.user_term(u, time)
        if i < 0:
            return level
        item = np.array([i])
        dot = numeric(vector.dtype).row_dots(vector[None], self.qi[item]).item()
        return level + float(self.bi[item][0] + self.bin[item][0, period]) + dot

    def scores(self, users: NDArray, items: NDArray, times: NDArray | None = None) -> NDArray:
        scores = np.empty(len(users))
        step = 2**16 // (self.qi.shape[1] + 16) + 1  # the gathered rows stay in the cache
        for part in (slice(start, start + step) for start in range(0, len(users), step)):
            some, when = users[part], None if times is None else times[part]
            vectors, levels = self.user_terms(some, when)
            binned = known_rows(self.bin, items[part])[
                np.arange(len(some)), self.periods(some, when)
            ]
            dots = numeric(self.qi.dtype).row_dots(vectors, known_rows(self.qi, items[part]))
            scores[part] = levels + (known_rows(self.bi, items[part]) + binned) + dots
        return scores

    def embed(self, side: int, row: int, known: Known) -> State:
        """Folded ratings count as made on the last training day."""
        own, (others, ratings, _) = np.array([row]), known
        if side != USERS:
            binned = known_rows(self.bin, own)[0][self.periods(others)]
            return super().embed(side, row, known._replace(ratings=ratings - binned))
        ratings = ratings - self.bin[others][:, self.periods(np.array([-1]))[0]]
        if row >= 0:
            (vector,), (drift,) = self._drifts(own, np.array([self.last_day]))
            ratings -= drift + np.einsum("ij,j->i", self.qi[others], vector)
        return super().embed(side, row, known._replace(ratings=ratings)) | {
            "last_days": self.last_day
        }
