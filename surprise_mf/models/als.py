"""ALS and ALS1."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..checks import implied, one_of
from ..data.trainset import ArrayTrainset
from ..scoring.scorer import Scorer
from ..training.als.explicit import train_als
from ..training.context import FitContext
from .base import Dtype, Seed
from .featured import FeaturedModel
from .registry import model


@dataclass(eq=False)
class _ExplicitALS(FeaturedModel):
    shared_parameters: ClassVar[str] = """
        n_factors: The length of the vectors. Default: 31.
        n_epochs: How many times each side is solved. Default: 10.
        biased: Whether to use the mean and the biases. Default: True.
        reg_all: The penalty on a row's factors for each of its ratings. Default: 0.035 times the
            standard deviation of the ratings.
        reg_row: The fixed penalty on a row's factors. Default: 8 times that deviation, or less
            on small data where that proves better.
        reg_bias: The penalty on a bias. Default: 5.
        n_threads: The number of threads, which does not change the result. Default: every core.
    """
    checks = {"solver": one_of("cg", "cholesky")}
    solver = "coordinate"

    n_factors: int = 31
    n_epochs: int = implied(10)
    biased: bool = True
    reg_all: float | None = None
    reg_row: float | None = None
    reg_bias: float = 5.0
    random_state: Seed = None
    verbose: bool = False
    n_threads: int | None = None
    dtype: Dtype = np.float32

    @classmethod
    def ranges(cls, data: ArrayTrainset) -> dict[str, Any]:
        from scipy.stats import loguniform

        return {
            "n_factors": [8, 16, 32, 64, 128],
            "reg_all": loguniform(0.01 * data.spread, 0.1 * data.spread),
            "reg_row": loguniform(2 * data.spread, 20 * data.spread),
            "reg_bias": loguniform(1, 20),
        }

    def _train(self, context: FitContext) -> Scorer:
        penalties = {"reg_all": self.reg_all, "reg_row": self.reg_row}
        return train_als(
            context, self.solver, biased=self.biased, reg_bias=self.reg_bias, **penalties
        )


@model
class ALS(_ExplicitALS):
    """Biases and factors by alternating least squares: quick, and its explanations add up.

        rating = mean + b_u + b_i + p_u . q_i

    It minimises the squared errors plus, for each user and each item with n ratings,
    (reg_all * n + reg_row) * |factors|^2 + reg_bias * bias^2.

    Args:
        solver: "cg" takes three conjugate-gradient steps for each row, and "cholesky" solves it
            exactly. Default: "cg".
        {shared}

    Example:
        >>> from surprise_mf import ALS, make_ratings
        >>> model = ALS().fit(make_ratings().build_full_trainset())
        >>> why = model.explain(3, 4)
    """

    solver: str = field(default="cg", kw_only=True)


@model
class ALS1(_ExplicitALS):
    """The model and objective of ALS, with one pass of coordinate descent for each row.

        rating = mean + b_u + b_i + p_u . q_i

    An epoch takes time linear in n_factors (Pilászy, Zibriczky and Tikk 2010).

    Args:
        {shared}

    Example:
        >>> from surprise_mf import ALS1, make_ratings
        >>> model = ALS1(n_factors=127).fit(make_ratings().build_full_trainset())
    """
