"""BayesianSVD."""

from collections.abc import Iterable
from dataclasses import field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..checks import flag
from ..data.trainset import ArrayTrainset
from ..scoring.scorer import Scorer
from ..serving import predicting
from ..training.bayesian.train import train_bayesian
from ..training.context import FitContext
from .featured import FeaturedModel
from .parameters import Dtype, Seed
from .registry import model

if TYPE_CHECKING:
    import pandas as pd


@model
class BayesianSVD(FeaturedModel):
    """The most accurate rating model. It has nothing to tune, and says how sure it is.

        rating = mean + b_u + b_i + b_{u,day} + p_u . q_i + noise

    Predictions are averaged over Gibbs draws, in which the noise and every prior are drawn too.
    Each prediction's details["std"] is the standard deviation of a new rating around it.
    Stars are taken as ordered classes: the sum above is then a latent value, and the estimate is
    the expected rating.

    Args:
        n_factors: The length of the vectors. Default: None, which is 31, or that of start_from.
        n_epochs: The number of sweeps, of which the first eighth are burn-in. Default: None, which
            is 150 or, with start_from, a sixth of that.
        implicit: Whether a user's prior follows which items they rated, and an item's prior who
            rated it. Default: True.
        day_bias: Whether a user has a bias for each day, if the data has times. Default: True.
        ordinal: Whether ratings are ordered classes, between cuts that are drawn for each user.
            Default: None, which takes them so if there are at most 12 different ones.
        n_threads: The number of threads, which does not change the result. Default: every core.
        {shared}

    Example:
        >>> from surprise_mf import BayesianSVD, make_ratings
        >>> model = BayesianSVD().fit(make_ratings(300, 200).build_full_trainset())
        >>> deviation = model.predict(3, 4).details["std"]
    """

    checks = {"implicit": flag, "day_bias": flag, "ordinal": flag}
    default_factors, default_epochs = 31, 150

    n_factors: int | None = None
    n_epochs: int | None = None
    implicit: bool = True
    day_bias: bool = True
    random_state: Seed = None
    verbose: bool = False
    n_threads: int | None = None
    dtype: Dtype = np.float32
    ordinal: bool | None = field(default=None, kw_only=True)

    @classmethod
    def ranges(cls, data: ArrayTrainset) -> dict[str, Any]:
        return {"n_factors": [7, 15, 31, 63], "implicit": [True, False]}

    def probabilities(
        self, users: Iterable, items: Iterable, *, timestamp: Any = None
    ) -> "pd.DataFrame":
        """The chance of each rating, in a row for each pair of users[k] and items[k].

        The columns are the ratings, so `.loc[:, 4:].sum(axis=1)` is the chance of 4 or more. The
        model must have taken its ratings as ordered classes.
        """
        return predicting.probabilities(self.fitted, users, items, timestamp)

    def _train(self, context: FitContext) -> Scorer:
        return train_bayesian(
            context, implicit=self.implicit, day_bias=self.day_bias, ordinal=self.ordinal
        )
