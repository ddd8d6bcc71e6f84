"""timeSVD++."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.days import UserDays, days_of, find_slots
from ..data.trainset import USERS, ArrayTrainset
from ..kernels import numeric, padded_zeros
from ..kernels.threads import Team
from ..limits import require_memory
from .base import known_rows
from .checks import TIME_TERMS
from .svdpp import SVDpp


@dataclass(eq=False)
class TimeSVDpp(SVDpp):
    """r = mean + b_i + bin[i, t] + b_u + drift[u] * dev + day[u, t]
           + q_i . (p_u + factor_drift[u] * dev + day_factors[u, t] + z_u)

    t is in days, and dev = sign(t - t_u) * |t - t_u| ** beta, where t_u is the user's mean training
    day (Koren 2009). `time_terms` lists the terms that are on, and each has its own lr_ and reg_.
    Times come with the data from `load_ratings`. docs/models.md describes every parameter.
    """

    n_epochs: int = 60
    init_std_dev: float = 0.05
    lr_all: float = 0.01
    reg_all: float = 0.08
    reg_bu: float | None = 0.02
    reg_bi: float | None = 0.02
    reg_yj: float | None = 0.02
    _: KW_ONLY
    lr_decay: float = 0.98
    time_terms: Sequence[str] = TIME_TERMS
    n_bins: int = 30
    beta: float = 0.4
    lr_bin: float = 5e-4
    lr_drift: float = 1e-5
    lr_day: float = 0.003
    lr_factor_drift: float = 1e-5
    lr_day_factors: float = 0.001
    reg_bin: float = 0.1
    reg_drift: float = 50.0
    reg_day: float = 0.05
    reg_factor_drift: float = 1.0
    reg_day_factors: float = 0.1

    _said_untimed = False

    def _terms(self, data: ArrayTrainset) -> list[str]:
        return [*super()._terms(data), *(self.time_terms if self._timed else ())]

    def _layout(self) -> dict[str, str]:
        timed = {
            "bin": "items bins",
            "drift": "users",
            "day": "slots",
            "factor_drift": "users factors",
            "day_factors": "factor_slots factors",
            "_day_keys": "slots int64",
            "_mean_days": "users float64",
            "_last_days": "users float64",
            "_first_day": "float64",
            "_last_day": "float64",
        }
        return super()._layout() | (timed if self._timed else {})

    def _train(self, data: ArrayTrainset, team: Team) -> None:
        self._timed = bool(self.time_terms) and data.table.times is not None
        if self.time_terms and not self._timed and not self._said_untimed:
            self._said_untimed = True
            warnings.warn(
                "The trainset has no timestamps, so TimeSVDpp fits with its time terms off. To "
                "supply them, load data that has a time column with surprise_mf.load_ratings.",
                stacklevel=1,  # one place, so that Python shows it once in a whole search
            )
        super()._train(data, team)

    def _bins_and_deviations(self, days: NDArray, mean_days: NDArray) -> tuple[NDArray, NDArray]:
        span = self._last_day - self._first_day + 1
        bins = ((days - self._first_day) * self.bin.shape[1] / span).astype(np.intc)
        gaps = (days - mean_days).astype(self.qi.dtype)
        return bins, np.copysign(np.abs(gaps) ** float(self.beta), gaps)

    def _start_time(self, data: ArrayTrainset, penalized: dict) -> Any:
        if not self._timed:
            return super()._start_time(data, penalized)
        rows, f = data.by_user, self.n_factors
        days, slots, self._day_keys = UserDays.of(data)
        counts, n_slots = rows.counts(), len(self._day_keys)
        self._first_day, self._last_day = float(days.min()), float(days.max())
        self._mean_days, self._last_days = np.full((2, data.n_users), self._last_day)
        active = counts > 0
        self._mean_days[active] = np.add.reduceat(days, rows.starts[:-1][active], dtype=float)
        self._mean_days[active] /= counts[active]
        self._last_days[active] = np.maximum.reduceat(days, rows.starts[:-1][active])

        n_daily = n_slots if "day_factors" in self.time_terms else 1
        needed = np.dtype(self.dtype).itemsize * (n_daily * (f + 16) + data.n_items * self.n_bins)
        require_memory(needed, "TimeSVDpp's time terms", 'Leave "day_factors" out of time_terms.')
        terms = {
            "bin": np.zeros((data.n_items, self.n_bins), self.dtype),
            "drift": np.zeros(data.n_users, self.dtype),
            "day": np.zeros(n_slots, self.dtype),
            "factor_drift": padded_zeros(data.n_users, f, self.dtype),
            "day_factors": padded_zeros(n_daily, f, self.dtype),
        }
        self.bin, self.drift, self.day = terms["bin"], terms["drift"], terms["day"]
        self.factor_drift, self.day_factors = (
            terms["factor_drift"][:, :f],
            terms["day_factors"][:, :f],
        )
        bins, deviations = self._bins_and_deviations(days, np.repeat(self._mean_days, counts))

        by_slot = np.bincount(slots).astype(np.int64)
        by_cell = np.bincount(
            rows.columns.astype(np.int64) * self.n_bins + bins, minlength=self.bin.size
        )
        visits = {"bin": by_cell, "drift": counts, "factor_drift": counts}
        for term in self.time_terms:
            times_stepped = visits.get(term, by_slot)
            penalized[term] = terms[term].reshape(len(times_stepped), -1), times_stepped
        return lambda steps: numeric(self.qi.dtype).TimeTerms(bins, slots, deviations, terms, steps)

    def _user_side(self, users: NDArray, times: NDArray) -> tuple[NDArray, NDArray]:
        vectors, biases = super()._user_side(users, times)
        if not self._timed:
            return vectors, biases
        latest = np.where(users < 0, self._last_day, self._last_days[users])
        days = np.where(np.isnan(times), latest, days_of(times)).clip(
            self._first_day, self._last_day
        )
        bins, deviations = self._bins_and_deviations(days, self._mean_days[users])
        slots = find_slots(self._day_keys, users, times)
        biases += known_rows(self.drift, users) * deviations + known_rows(self.day, slots)
        vectors += known_rows(self.factor_drift, users) * deviations[:, None]
        vectors += known_rows(self.day_factors, slots.clip(max=len(self.day_factors) - 1))
        # The items' bins are further factors, of which the time picks one.
        picked = bins[:, None] == np.arange(self.bin.shape[1])
        return np.hstack([vectors, picked]), biases

    def _item_side(self, items: NDArray | None = None) -> tuple[NDArray, NDArray]:
        vectors, biases = super()._item_side(items)
        if not self._timed:
            return vectors, biases
        return np.hstack(
            [vectors, self.bin if items is None else known_rows(self.bin, items)]
        ), biases

    def _fold(self, side: int, row: int, others: NDArray, ratings: NDArray) -> None:
        if self._timed and side == USERS:
            self._last_days[row] = self._last_day  # folded ratings count as the latest
        super()._fold(side, row, others, ratings)
