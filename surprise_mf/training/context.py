"""What every trainer is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from surprise.utils import get_rng

from ..checks import require_memory
from ..data.side_features import SideFeatures
from ..data.table import Table
from ..data.trainset import ArrayTrainset
from ..kernels import fill_random, padded_zeros
from ..kernels.threads import ThreadPool
from ..scoring.scorer import BIASES, VECTORS
from .start import Start


@dataclass(frozen=True)
class FitContext:
    """The ratings and the settings that all models share. Trainers add to the last two."""

    name: str  # the model's, for messages
    data: ArrayTrainset
    n_factors: int
    n_epochs: int
    dtype: np.dtype
    random_state: int | np.random.RandomState | None
    pool: ThreadPool
    verbose: bool = False
    feedback: Sequence[Table] = ()  # further kinds of implicit feedback
    features: tuple[SideFeatures | None, ...] = (None, None)  # for each side
    start: Start | None = None
    merges: bool = False
    report: dict[str, Any] = field(default_factory=lambda: {"chosen": {}})
    warnings: list[str] = field(default_factory=list)

    def choose(self, **settings: Any) -> None:
        """Records settings that training used, for `model.chosen`."""
        self.report["chosen"].update(settings)

    def without_repeats(self) -> "FitContext":
        """The same, with one rating for each pair: the mean of its ratings, at their last time."""
        data = self.data
        if data.by_user.has_repeats(data.n_items):
            data = data.with_table(data.table.one_per_pair("mean"))
        return replace(self, data=data, merges=True)

    def epochs(self) -> Iterable[int]:
        """The epochs' numbers, with a progress bar if one was asked for."""
        if not self.verbose:
            return range(self.n_epochs)
        from tqdm import tqdm

        return tqdm(range(self.n_epochs), self.name, unit="epoch")

    def require_memory(self, copies: float, matrices: int = 0) -> None:
        """Refuses a fit that has no room for so many copies of the factors, and square matrices."""
        data, f = self.data, self.n_factors
        numbers = copies * (data.n_users + data.n_items) * (f + 16) + matrices * f**2
        purpose = f"{self.name} on {data.n_users:,} users and {data.n_items:,} items"
        needed = self.dtype.itemsize * numbers + 16 * data.n_ratings
        require_memory(needed, purpose, "Lower n_factors.")

    def starting_rows(
        self, deviation: float, biased: bool = False, n_learned: int | None = None
    ) -> list[NDArray]:
        """Padded rows for alternating least squares: the factors, and then any bias.

        They are random, or an earlier model's. Factors past `n_learned` are zero on both sides,
        and so stay zero.
        """
        self.require_memory(1.5, matrices=20)
        f, rng = self.n_factors, get_rng(self.random_state)
        sides = [padded_zeros(len(ids), f + biased, self.dtype) for ids in self.data.ids]
        for rows, factors, bias in zip(sides, VECTORS, BIASES, strict=True):
            if self.start:
                self.start.fill(factors, rows[:, :f])
                if biased:
                    self.start.fill(bias, rows[:, f])
            else:
                fill_random(rows[:, :f], deviation, rng)
            rows[:, f if n_learned is None else n_learned : f] = 0
        return sides

    def core(self, pu: NDArray, qi: NDArray, biased: bool) -> dict[str, Any]:
        """The fields that every scorer has, with views of these padded rows, and zero biases."""
        return {
            "pu": pu[:, : self.n_factors],
            "qi": qi[:, : self.n_factors],
            "bu": np.zeros(len(pu), self.dtype),
            "bi": np.zeros(len(qi), self.dtype),
            "mean": self.data.global_mean,
            "spread": self.data.spread,
            "biased": bool(biased),
            "merges": self.merges,
        }
