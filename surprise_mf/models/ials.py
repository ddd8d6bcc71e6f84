"""iALS and iALS1."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..data.trainset import ArrayTrainset
from ..parameters import number, one_of, positive
from ..scoring.scorer import Scorer
from ..training.ials import train_ials
from ..training.job import Job
from .base import Dtype, Model, Seed
from .registry import model


@dataclass(eq=False)
class _ImplicitALS(Model):
    shared_parameters: ClassVar[str] = """
        n_factors: The length of the vectors. Default: 64.
        n_epochs: How many times each side is solved. Default: 10.
        confidence: "linear" makes c = 1 + alpha * r, and "log" makes c = 1 + alpha * log(1 + r /
            epsilon). Default: "linear".
        alpha: How quickly confidence grows with r. Default: what makes the mean c equal 2.
        epsilon: The scale of r in the logarithm. Default: 1.
        p0, c0: The target and the confidence of a pair that was not observed. Default: 0 and 1.
        reg_all: The penalty on a row's factors for each of its pairs. Default: 0.03.
        reg_row: The fixed penalty on a row's factors. Default: derived from the data's density.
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

    n_factors: int = 64
    n_epochs: int = 10
    confidence: str = "linear"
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

    def _train(self, job: Job) -> Scorer:
        return train_ials(
            job,
            self.solver,
            alpha=self.alpha,
            epsilon=self.epsilon if self.confidence == "log" else 0,
            p0=self.p0,
            c0=self.c0,
            reg_all=self.reg_all,
            reg_row=self.reg_row,
        )


@model
class IALS(_ImplicitALS):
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
class IALS1(_ImplicitALS):
    """The model and objective of IALS, with one pass of coordinate descent for each row.

        score = p_u . q_i

    Args:
        {shared}

    Example:
        >>> from surprise_mf import IALS1, make_ratings
        >>> best = IALS1().fit(make_ratings().build_full_trainset()).recommend(3)
    """
