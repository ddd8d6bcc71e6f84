"""What every trainer is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.table import Table
from ..data.trainset import ArrayTrainset
from ..kernels.threads import Team
from ..limits import require_memory


@dataclass(frozen=True)
class Job:
    """The ratings, and the settings that all models share. A trainer may add to `report`."""

    name: str  # the model's, for messages
    data: ArrayTrainset
    n_factors: int
    n_epochs: int
    dtype: np.dtype
    random_state: int | np.random.RandomState | None
    team: Team
    verbose: bool = False
    feedback: Sequence[Table] = ()  # further kinds of implicit feedback
    report: dict[str, Any] = field(default_factory=dict)

    def epochs(self) -> Iterable[int]:
        """The epochs' numbers, with a progress bar if one was asked for."""
        if not self.verbose:
            return range(self.n_epochs)
        from tqdm import tqdm

        return tqdm(range(self.n_epochs), self.name, unit="epoch")

    def require_memory(self, copies: float, matrices: int = 0) -> None:
        """Refuses a job that has no room for so many copies of the factors, and square matrices."""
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
        }
