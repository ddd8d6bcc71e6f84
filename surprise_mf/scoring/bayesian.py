"""The scorer of BayesianSVD."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.days import find_slot, find_slots
from ..data.trainset import ITEMS, USERS
from .fields import Axis, saved
from .patched import Array, at, known_rows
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

    @property
    def timed(self) -> bool:
        return self.day is not None

    def _day_biases(self, users: NDArray, times: NDArray | None) -> NDArray | None:
        if times is None or self.day is None or self.day_keys is None:
            return None
        return known_rows(self.day, find_slots(self.day_keys, users, times)).astype(float)

    def _day_bias(self, u: int, time: float) -> float:
        if time != time or self.day is None or self.day_keys is None:
            return 0.0
        return self.day.item(slot) if (slot := find_slot(self.day_keys, u, time)) >= 0 else 0.0

    def score(self, u: int, i: int, time: float) -> float:
        return self.factors.one(u, i, self._day_bias(u, time))

    def user_term(self, u: int, time: float) -> tuple[NDArray, float, None]:
        vector, level = self.factors.user_term(u)
        return vector, level + self._day_bias(u, time), None

    def scores(self, users: NDArray, items: NDArray, times: NDArray | None = None) -> NDArray:
        scores = np.empty(len(users))
        self.factors.many(users, items, self._day_biases(users, times), scores)
        return scores

    def user_terms(self, users: NDArray, times: NDArray | None = None) -> tuple[NDArray, NDArray]:
        vectors, levels = super().user_terms(users, times)
        day_biases = self._day_biases(users, times)
        return vectors, levels if day_biases is None else levels + day_biases

    def user_variances(self, users: Any) -> Any:
        """The users' noise and doubts."""
        # Multiplying by a truth value picks a term for arrays and for single pairs alike.
        variance = (at(self.user_noise, users) + at(self.user_doubts, users)) * (users >= 0)
        return variance + (self.noise + self.unknown_doubts.item(USERS)) * (users < 0)

    def item_variances(self, items: Any) -> Any:
        """The items' doubts."""
        variance = at(self.item_doubts, items) * (items >= 0)
        return variance + self.unknown_doubts.item(ITEMS) * (items < 0)

    def estimates(self, users: Any, items: Any, scores: Any) -> tuple[Any, dict[str, Any]]:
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
