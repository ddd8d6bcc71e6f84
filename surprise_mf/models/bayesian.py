"""BayesianSVD."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from surprise.utils import get_rng

from ..data.days import UserDays, find_slots
from ..data.trainset import ITEMS, USERS, ArrayTrainset
from ..kernels.threads import Team
from .base import Dtype, Seed, known_rows
from .gibbs import Sampler
from .population import PopulationPrior
from .posterior import Posterior


@dataclass(eq=False)
class BayesianSVD(PopulationPrior):
    """r = mean + b_u + b_i + b_{u,day} + p_u . q_i + noise, averaged over Gibbs draws.

    The noise and every prior are drawn as well, so there is nothing to tune. With `implicit`, a
    user's prior mean follows what they rated, and an item's who rated it. `day_bias` applies when
    the data has times. `n_epochs` counts sweeps. Predictions carry details["std"], the deviation of
    a new rating around the estimate.
    """

    n_factors: int = 31
    n_epochs: int = 150
    implicit: bool = True
    day_bias: bool = True
    random_state: Seed = None
    verbose: bool = False
    n_threads: int | None = None
    dtype: Dtype = np.float32

    def _layout(self) -> dict[str, str]:
        layout = super()._layout() | {
            "_noise": "float64",
            "_user_noise": "users float64",
            # What a row's uncertainty adds to the variance of its scores; then an unknown row's.
            "_user_doubts": "users float64",
            "_item_doubts": "items float64",
            "_unknown_doubts": "sides float64",
        }
        return layout | ({"day": "slots", "_day_keys": "slots int64"} if self._timed else {})

    def _values_needed(self, data: ArrayTrainset) -> float:
        return 12 * super()._values_needed(data)

    def _train(self, data: ArrayTrainset, team: Team) -> None:
        self._timed = bool(self.day_bias) and data.table.times is not None
        slots = None
        if self._timed:
            _, slots, self._day_keys = UserDays.of(data)
        # The sampler sees standardised ratings, so its priors suit any scale.
        spread, rows = self._spread, data.by_user
        rows = rows._replace(values=(rows.values - np.float64(self._mean)) / spread).astype(
            self.dtype
        )
        rng = get_rng(self.random_state)
        sampler = Sampler(rows, data.n_items, slots, self.n_factors, self.implicit, rng, team)
        posterior = None
        for sweep in self._epochs():
            if sweep == self.n_epochs // 8:  # the end of the burn-in
                posterior = Posterior(sampler)
            sampler.sweep()
            if posterior:
                posterior.add()
        if not posterior:
            raise ValueError("n_epochs must be at least 1: BayesianSVD averages over its sweeps.")

        count = posterior.count
        self.pu, self.qi = (factors * spread**0.5 for factors in posterior.finish())
        self.bu, self.bi = (sums * (spread / count) for sums in posterior.bias_sums)
        self.day = posterior.day_sums * (spread / count)
        self._user_noise = posterior.noise_sums * (spread**2 / count)
        self._noise = float(self._user_noise.mean())
        rows_doubts, unknown_doubts = zip(*map(posterior.doubts, (USERS, ITEMS)), strict=True)
        self._user_doubts, self._item_doubts = (doubts * spread**2 for doubts in rows_doubts)
        self._unknown_doubts = np.array(unknown_doubts) * spread**2
        self._describe_rows()

    def _user_side(self, users: NDArray, times: NDArray) -> tuple[NDArray, NDArray]:
        vectors, biases = super()._user_side(users, times)
        if self._timed:
            biases += known_rows(self.day, find_slots(self._day_keys, users, times))
        return vectors, biases

    def _present(self, users: Any, items: Any, scores: Any) -> tuple[Any, dict[str, Any]]:
        of_user = self._user_noise[users] + self._user_doubts[users]
        of_user = np.where(users < 0, self._noise + self._unknown_doubts[USERS], of_user)
        of_item = np.where(items < 0, self._unknown_doubts[ITEMS], self._item_doubts[items])
        return scores, {"std": np.sqrt(of_user + of_item)}

    def _noise_variance(self) -> float:
        return self._noise

    def _fold(self, side: int, row: int, others: NDArray, ratings: NDArray) -> None:
        super()._fold(side, row, others, ratings)
        if side == USERS and not self._user_noise[row]:
            self._user_noise[row] = self._noise
        # As if each rating measured the row's effect on a score with the noise of all its unknowns.
        prior, noise = self._unknown_doubts[side], self._noise * np.sqrt(self.qi.shape[1] + 1)
        doubts = self._user_doubts if side == USERS else self._item_doubts
        doubts[row] = prior * noise / (noise + len(others) * prior)
