"""ALS and ALS1."""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..checks import one_of
from ..data.trainset import ArrayTrainset
from ..scoring.scorer import Scorer
from ..training.als.explicit import ALSSettings, default_penalties, train_als
from ..training.context import FitContext
from .featured import FeaturedModel
from .parameters import Dtype, Seed, given_or
from .registry import model


@dataclass(eq=False, repr=False)
class _ExplicitALS(FeaturedModel):
    shared_parameters: ClassVar[str] = """
        n_factors: The length of the vectors. Default: 31.
        n_epochs: How many times each side is solved. Default: None, which is 10 or, with
            start_from, a sixth of that.
        biased: Whether to use the mean and the biases. Default: True.
        reg_all: The penalty on a row's factors for each of its ratings. Default: None, which is
            0.035 times the standard deviation of the ratings.
        reg_row: The fixed penalty on a row's factors. Default: None, which is 8 times that
            deviation, or less on under a thousand ratings.
        reg_bias: The penalty on a bias. Default: 5.
        n_threads: The number of threads, which does not change the result. Default: every core.
    """
    checks = {"solver": one_of("cg", "cholesky")}
    solver = "coordinate"
    default_epochs = 10

    n_factors: int = 31
    n_epochs: int | None = None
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
        context = context.without_repeats()
        reg_all, reg_row = default_penalties(context.data)
        settings = ALSSettings(
            reg_all=given_or(self.reg_all, reg_all),
            reg_row=given_or(self.reg_row, reg_row),
            reg_bias=float(self.reg_bias),
        )
        context.choose(**asdict(settings))
        return train_als(context, settings, self.solver, self.biased)


@model
class ALS(_ExplicitALS):
    """Biases and factors by alternating least squares: quick, and its explanations add up.

        rating = mean + b_u + b_i + p_u . q_i

    It minimises the squared errors plus, for each user and each item with n ratings,
    (reg_all * n + reg_row) * |factors|^2 + reg_bias * bias^2. A repeated pair counts once, at its
    mean.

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
