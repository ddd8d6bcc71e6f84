"""BayesianSVD."""

from typing import Any

import numpy as np

from ..data.trainset import ArrayTrainset
from ..parameters import flag, implied
from ..scoring.scorer import Scorer
from ..training.bayesian import train_bayesian
from ..training.job import Job
from .base import Dtype, Model, Seed
from .registry import model


@model
class BayesianSVD(Model):
    """The most accurate rating model. It has nothing to tune, and says how sure it is.

        rating = mean + b_u + b_i + b_{u,day} + p_u . q_i + noise

    Predictions are averaged over Gibbs draws, in which the noise and every prior are drawn too.
    Each prediction's details["std"] is the standard deviation of a new rating around it.

    Args:
        n_factors: The length of the vectors. Default: 31.
        n_epochs: The number of sweeps, of which the first eighth are burn-in. Default: 150.
        implicit: Whether a user's prior follows which items they rated, and an item's prior who
            rated it. Default: True.
        day_bias: Whether a user has a bias for each day, if the data has times. Default: True.
        n_threads: The number of threads, which does not change the result. Default: every core.
        {shared}

    Example:
        >>> from surprise_mf import BayesianSVD, make_ratings
        >>> model = BayesianSVD().fit(make_ratings(300, 200).build_full_trainset())
        >>> doubt = model.predict(3, 4).details["std"]
    """

    checks = {"implicit": flag, "day_bias": flag}

    n_factors: int = 31
    n_epochs: int = implied(150)
    implicit: bool = True
    day_bias: bool = True
    random_state: Seed = None
    verbose: bool = False
    n_threads: int | None = None
    dtype: Dtype = np.float32

    @classmethod
    def ranges(cls, data: ArrayTrainset) -> dict[str, Any]:
        return {"n_factors": [7, 15, 31, 63], "implicit": [True, False]}

    def _train(self, job: Job) -> Scorer:
        return train_bayesian(job, implicit=self.implicit, day_bias=self.day_bias)
