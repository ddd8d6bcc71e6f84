"""iALS and iALS1."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..checks import number, one_of, positive
from ..data.trainset import ArrayTrainset
from ..data.values import implicit_weights
from ..scoring.scorer import Scorer
from ..training.als.ials import (
    IALSSettings,
    default_alpha,
    default_epsilon,
    default_reg_row,
    mean_size,
    observed,
    train_ials,
)
from ..training.context import FitContext
from .featured import FeaturedModel
from .parameters import Dtype, Seed, given_or
from .registry import model


@dataclass(eq=False, repr=False)
class ImplicitALS(FeaturedModel):
    """The parameters of the models whose factors minimise the iALS objective."""

    shared_parameters: ClassVar[str] = """
        n_factors: The length of the vectors. Default: None, which is 64, or 128 where the events
            spread over many thousands of items.
        n_epochs: How many times each side is solved. Default: None, which is 10 or, with
            start_from, a sixth of that.
        confidence: "log" makes c = 1 + alpha * log(1 + r / epsilon), and "linear" makes
            c = 1 + alpha * r. Default: "log".
        alpha: How quickly confidence grows with r. Default: None, which is more on sparser data.
        epsilon: The scale of r in the logarithm. Default: None, which makes the logarithm 1 for
            the median r.
        p0, c0: The target and the confidence of a pair that was not observed. Default: 0 and 1.
        reg_all: The penalty on a row's factors for each of its pairs. Default: 0.03.
        reg_row: The fixed penalty on a row's factors. Default: None, which grows with the mean
            confidence and with the number of pairs in a row.
        popularity: Whether the last factor holds each item's popularity instead of being learned.
            Its weight is fitted on held-out likes, for each length of history. A model
            with one factor leaves popularity out. Default: True.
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
    default_factors, default_epochs = 64, 10

    n_factors: int | None = None
    n_epochs: int | None = None
    confidence: str = "log"
    alpha: float | None = None
    epsilon: float | None = None
    p0: float = 0.0
    c0: float = 1.0
    reg_all: float = 0.03
    reg_row: float | None = None
    random_state: Seed = None
    verbose: bool = False
    n_threads: int | None = None
    dtype: Dtype = np.float32
    popularity: bool = field(default=True, kw_only=True)

    @classmethod
    def ranges(cls, data: ArrayTrainset) -> dict[str, Any]:
        from scipy.stats import loguniform

        return {
            "n_factors": [8, 16, 32, 64, 128],
            "alpha": loguniform(0.3, 10),
            "reg_all": loguniform(0.003, 0.3),
        }

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.confidence == "linear" and self.epsilon is not None:
            raise ValueError('epsilon has no effect with confidence="linear". Leave it as None.')

    def _settings(self, context: FitContext) -> tuple[IALSSettings, float]:
        """The parameters with none left as None, and the mean confidence that they give."""
        data, epsilon = context.data, None
        weights = observed(data)
        if self.confidence == "log":
            epsilon = given_or(self.epsilon, default_epsilon(weights))
            weights = implicit_weights(weights, data.n_items, 0, epsilon)
        alpha = given_or(self.alpha, default_alpha(weights, data.n_items))
        settings = IALSSettings(
            solver=self.solver,
            alpha=alpha,
            epsilon=epsilon,
            p0=float(self.p0),
            c0=float(self.c0),
            reg_all=float(self.reg_all),
            reg_row=given_or(self.reg_row, default_reg_row(weights, alpha)),
            popularity=bool(self.popularity) and context.n_factors > 1,
        )
        context.choose(alpha=alpha, epsilon=epsilon, reg_row=settings.reg_row)
        context.choose(confidence=self.confidence)
        return settings, 1 + alpha * mean_size(weights)

    def _train(self, context: FitContext) -> Scorer:
        return train_ials(context, self._settings(context)[0])


@model
class IALS(ImplicitALS):
    """Factors for clicks, plays and purchases (Hu, Koren and Volinsky 2008).

        score = p_u . q_i

    It minimises the sum of c * (p - score)^2 over all pairs of a user and an item, plus a penalty.
    A like has the target p = 1 and a dislike has p = 0, with a confidence c that grows with the
    size r of its value. Repeated pairs add up, and a value of 0 is unobserved.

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
