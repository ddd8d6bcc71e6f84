"""RankALS."""

from typing import Any

import numpy as np

from ..checks import Implied, implied, one_of
from ..data.trainset import ArrayTrainset
from ..scoring.scorer import Scorer
from ..training.als.rank_als import train_rank_als
from ..training.context import FitContext
from ..training.least_squares import chance_level
from .base import Dtype, Model, Seed
from .registry import model


@model
class RankALS(Model):
    """Factors that learn the order of items, by least squares (Takács and Tikk 2012).

        score = p_u . q_i

    Over each user u, each item i of theirs and every item j, it minimises the sum of
    s_j * ((score_ui - score_uj) - (r_ui - r_uj))^2, plus a penalty. r is 0 where a pair was not
    observed, and repeated pairs are averaged.

    Args:
        n_factors: The length of the vectors. Default: 32, or 64 where the likes spread over many
            thousands of items.
        n_epochs: How many times each side is solved. Default: 10.
        item_weights: The weights s, which sum to 1. They are "uniform", or follow each item's
            number of users with "support". By default, unless reg_row is given, they lie between
            the two, r grows with them, and counts or hours are read as 1.
        reg_all: The penalty on a row's factors for each of its pairs. Default: 0.012, or
            0.02 if item_weights or reg_row is given.
        reg_row: The fixed penalty on a row's factors. Default: derived from the data's density.
        n_threads: The number of threads, which does not change the result. Default: every core.
        {shared}

    Example:
        >>> from surprise_mf import RankALS, make_ratings
        >>> best = RankALS().fit(make_ratings().build_full_trainset()).recommend(3)
    """

    task = "lists"
    checks = {"item_weights": one_of("uniform", "support")}
    biased = False

    n_factors: int = implied(32)
    n_epochs: int = implied(10)
    item_weights: str = implied("uniform")
    reg_all: float = implied(0.02)
    reg_row: float | None = None
    random_state: Seed = None
    verbose: bool = False
    n_threads: int | None = None
    dtype: Dtype = np.float32

    @classmethod
    def ranges(cls, data: ArrayTrainset) -> dict[str, Any]:
        from scipy.stats import loguniform

        size = float(np.abs(data.by_user.values).mean()) or 1.0
        level = size * chance_level(data.by_user)
        return {
            "n_factors": [8, 16, 32, 64, 128],
            "item_weights": ["uniform", "support"],
            "reg_all": loguniform(0.003, 0.3),
            "reg_row": loguniform(0.1 * level, level),
        }

    def _train(self, context: FitContext) -> Scorer:
        is_automatic = isinstance(self.item_weights, Implied) and self.reg_row is None
        reg_all = 0.012 if is_automatic and isinstance(self.reg_all, Implied) else self.reg_all
        power = None if is_automatic else float(self.item_weights == "support")
        return train_rank_als(context, power=power, reg_all=reg_all, reg_row=self.reg_row)
