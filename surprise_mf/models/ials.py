"""iALS and iALS1."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..checks import Implied, implied, number, one_of, positive
from ..data.trainset import ArrayTrainset
from ..scoring.scorer import Scorer
from ..training.als.ials import Confidence, train_ials
from ..training.context import FitContext
from .base import Dtype, Seed
from .featured import FeaturedModel
from .registry import model


@dataclass(eq=False)
class ImplicitALS(FeaturedModel):
    """The parameters of the models whose factors minimise the iALS objective."""

    shared_parameters: ClassVar[str] = """
        n_factors: The length of the vectors. Default: 64, or 128 where the likes spread over many
            thousands of items.
        n_epochs: How many times each side is solved. Default: 10, or 8 in NeighborIALS.
        confidence: "linear" makes c = 1 + alpha * r, and "log" makes c = 1 + alpha * log(1 + r /
            epsilon). Default: "linear", or "log" for counts and hours unless alpha is given.
        alpha: How quickly confidence grows with r. Default: more on sparser data.
        epsilon: The scale of r in the logarithm. Default: 1.
        p0, c0: The target and the confidence of a pair that was not observed. Default: 0 and 1.
        reg_all: The penalty on a row's factors for each of its pairs. Default: 0.03.
        reg_row: The fixed penalty on a row's factors. Default: derived from the data's density.
            If you give it, the last factor is learned too instead of holding popularity.
        n_threads: The number of threads, which does not change the result. Default: every core.
    """
    task = "lists"
    checks = {
        "solver": one_of("cg", "cholesky"),
        "confidence": one_of("linear", "log"),
        "alpha": number(0),
        "epsilon": positive,
        "p0": number(),
        "c0": number(0),
    }
    biased = False
    solver = "coordinate"

    n_factors: int = implied(64)
    n_epochs: int = implied(10)
    confidence: str = implied("linear")
    alpha: float | None = None
    epsilon: float = 1.0
    p0: float = 0.0
    c0: float = 1.0
    reg_all: float = 0.03
    reg_row: float | None = None
    random_state: Seed = None
    verbose: bool = False
    n_threads: int | None = None
    dtype: Dtype = np.float32

    @classmethod
    def ranges(cls, data: ArrayTrainset) -> dict[str, Any]:
        from scipy.stats import loguniform

        size = float(np.abs(data.by_user.values).mean()) or 1.0
        return {
            "n_factors": [8, 16, 32, 64, 128],
            "alpha": loguniform(0.3 / size, 10 / size),
            "reg_all": loguniform(0.003, 0.3),
        }

    def _confidence(self) -> Confidence:
        epsilon: float | None = self.epsilon if self.confidence == "log" else 0
        if isinstance(self.confidence, Implied):
            epsilon = None
        return Confidence(
            self.solver, self.alpha, epsilon, self.p0, self.c0, self.reg_all, self.reg_row
        )

    def _train(self, context: FitContext) -> Scorer:
        return train_ials(context, self._confidence())


@model
class IALS(ImplicitALS):
    """Factors for clicks, plays and purchases (Hu, Koren and Volinsky 2008).

        score = p_u . q_i

    It minimises the sum of c * (p - score)^2 over all pairs of a user and an item, plus a penalty.
    An observed pair with value r has the target p = 1, and a confidence c that grows with r.
    Repeated pairs add up, 0 means unobserved, and a negative value has p = 0.

    Args:
        solver: "cg" takes three conjugate-gradient steps for each row, and "cholesky" solves it
            exactly. Default: "cg".
        {shared}

    Example:
        >>> from surprise_mf import IALS, make_ratings
        >>> model = IALS().fit(make_ratings().build_full_trainset())
        >>> best = model.recommend(3, n=5)
    """

    solver: str = field(default="cg", kw_only=True)


@model
class IALS1(ImplicitALS):
    """The model and objective of IALS, with one pass of coordinate descent for each row.

        score = p_u . q_i

    Args:
        {shared}

    Example:
        >>> from surprise_mf import IALS1, make_ratings
        >>> best = IALS1().fit(make_ratings().build_full_trainset()).recommend(3)
    """
