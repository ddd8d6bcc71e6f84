"""MostPopular."""

import numpy as np

from ..scoring.scorer import Scorer
from ..training.baselines import train_popular
from ..training.context import FitContext
from .model import Model
from .parameters import Dtype, Seed
from .registry import model


@model
class MostPopular(Model):
    """Offers everyone the items with the most likes: the baseline that any list should beat.

        score = the number of users who like the item

    Args:
        n_threads: The number of threads for `recommend_all`. Default: every core.
        {shared}

    Example:
        >>> from surprise_mf import MostPopular, make_ratings
        >>> best = MostPopular().fit(make_ratings().build_full_trainset()).recommend(3)
    """

    task = "lists"
    biased = False
    n_factors = n_epochs = 0

    random_state: Seed = None
    verbose: bool = False
    n_threads: int | None = None
    dtype: Dtype = np.float32

    def _train(self, context: FitContext) -> Scorer:
        return train_popular(context)
