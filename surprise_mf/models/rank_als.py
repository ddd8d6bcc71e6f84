"""RankALS."""

from dataclasses import asdict, field
from typing import Any

import numpy as np

from ..checks import one_of
from ..data.trainset import ArrayTrainset
from ..data.values import chance_level
from ..scoring.scorer import Scorer
from ..training.als.rank_als import (
    POWERS,
    RankALSSettings,
    default_pairwise_reg_row,
    train_rank_als,
)
from ..training.context import FitContext
from .model import Model
from .parameters import Dtype, Seed, given_or
from .registry import model


@model
class RankALS(Model):
    """Factors that learn the order of items, by least squares (Takács and Tikk 2012).

        score = p_u . q_i

    Over each user u, each item i of theirs and every item j, it minimises the sum of
    s_j * ((score_ui - score_uj) - (r_ui - r_uj))^2, plus a penalty. r is 0 where a pair was not
    observed. It is 1 for an event or an amount, and for a rating its distance above the line
    between likes and dislikes.

    Args:
        n_factors: The length of the vectors. Default: None, which is 32, or 64 where the events
            spread over many thousands of items.
        n_epochs: How many times each side is solved. Default: None, which is 10 or, with
            start_from, a sixth of that.
        item_weights: The weights s, which sum to 1. The paper's are "uniform", or "support" to
            follow each item's number of users. With "damped" they grow slowly with that number, and
            r is scaled by s and by 1 / sqrt(the user's number of items). Default: "damped".
        reg_all: The penalty on a row's factors for each of its pairs. Default: 0.012.
        reg_row: The fixed penalty on a row's factors. Default: None, which grows with the number
            of pairs in a row.
        popularity: Whether the last factor holds each item's popularity instead of being learned.
            Its weight is fitted on held-out likes, for each length of history. A model
            with one factor leaves popularity out. Default: True.
        n_threads: The number of threads, which does not change the result. Default: every core.
        {shared}

    Example:
        >>> from surprise_mf import RankALS, make_ratings
        >>> best = RankALS().fit(make_ratings().build_full_trainset()).recommend(3)
    """

    task = "lists"
    checks = {"item_weights": one_of(*POWERS)}
    biased = False
    default_factors, default_epochs = 32, 10

    n_factors: int | None = None
    n_epochs: int | None = None
    item_weights: str = "damped"
    reg_all: float = 0.012
    reg_row: float | None = None
    random_state: Seed = None
    verbose: bool = False
    n_threads: int | None = None
    dtype: Dtype = np.float32
    popularity: bool = field(default=True, kw_only=True)

    @classmethod
    def ranges(cls, data: ArrayTrainset) -> dict[str, Any]:
        from scipy.stats import loguniform

        level = chance_level(data.by_user)
        return {
            "n_factors": [8, 16, 32, 64, 128],
            "item_weights": list(POWERS),
            "reg_all": loguniform(0.003, 0.3),
            "reg_row": loguniform(0.1 * level, level),
        }

    def _train(self, context: FitContext) -> Scorer:
        reg_row = given_or(self.reg_row, default_pairwise_reg_row(context.data, self.item_weights))
        settings = RankALSSettings(
            self.item_weights,
            float(self.reg_all),
            reg_row,
            bool(self.popularity) and context.n_factors > 1,
        )
        context.choose(**asdict(settings))
        return train_rank_als(context, settings)
