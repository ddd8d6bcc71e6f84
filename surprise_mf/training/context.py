"""What every trainer is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import require_memory
from ..data.side_features import SideFeatures
from ..data.table import Table
from ..data.trainset import ArrayTrainset
from ..kernels.threads import ThreadPool
from .start import Start


@dataclass(frozen=True)
class FitContext:
    """The ratings and the settings that all models share. Trainers add to `report` and `notes`."""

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
    has_default_rank: bool = False
    merges: bool = False
    report: dict[str, Any] = field(default_factory=lambda: {"chosen": {}})
    notes: list[str] = field(default_factory=list)  # warnings for the user

    def choose(self, **settings: Any) -> None:
        """Records settings that training used, for `model.chosen`."""
        self.report["chosen"].update(settings)

    def without_repeats(self) -> "FitContext":
        """The context with one rating for each pair: the mean of its ratings, at their last time."""
        data = self.data
        if not data.by_user.has_repeats(data.n_items):
            return replace(self, merges=True)
        self.choose(merges_repeats=True)
        return replace(
            self,
            data=ArrayTrainset(data.table.one_per_pair("mean"), data.rating_scale),
            merges=True,
        )

    def aside(self, data: ArrayTrainset) -> "FitContext":
        """A quiet trial on other ratings, whose report goes nowhere."""
        return replace(self, data=data, verbose=False, start=None, report={"chosen": {}}, notes=[])

    def epochs(self) -> Iterable[int]:
        """The epochs' numbers, with a progress bar if one was asked for."""
        if not self.verbose:
            return range(self.n_epochs)
        from tqdm import tqdm

        return tqdm(range(self.n_epochs), self.name, unit="epoch")

    def require_memory(self, copies: float, matrices: int = 0) -> None:
        """Refuses a context that has no room for so many copies of the factors, and square matrices."""
        data, f = self.data, self.n_factors
        numbers = copies * (data.n_users + data.n_items) * (f + 16) + matrices * f**2
        purpose = f"{self.name} on {data.n_users:,} users and {data.n_items:,} items"
        needed = self.dtype.itemsize * numbers + 16 * data.n_ratings
        require_memory(needed, purpose, "Lower n_factors.")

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
