"""Trending."""

import numpy as np

from ..checks import positive
from ..scoring.scorer import Scorer
from ..training.context import FitContext
from ..training.sequence.trending import train_trending
from .model import Model
from .parameters import Dtype, Seed
from .registry import model


@model
class Trending(Model):
    """Offers everyone what is popular now: the baseline that a list should beat on data with times.

        score = the sum, over the item's likes, of 0.5 ** (the like's age / half_life)

    Ages count back from the latest event in the data.

    Args:
        half_life: In days. With `ordered=True`, a row counts as one second. Default: None, which
            takes the one that best predicts the latest twentieth of the likes.
        n_threads: The number of threads for `recommend_all`. Default: every core.
        {shared}

    Example:
        >>> from surprise_mf import Trending, make_ratings
        >>> model = Trending().fit(make_ratings().build_full_trainset())
        >>> best, days = model.recommend("anyone"), model.chosen["half_life"]
    """

    task, needs_order = "lists", True
    checks = {"half_life": positive}
    biased = False
    n_factors = n_epochs = 0

    half_life: float | None = None
    random_state: Seed = None
    verbose: bool = False
    n_threads: int | None = None
    dtype: Dtype = np.float32

    def _train(self, context: FitContext) -> Scorer:
        return train_trending(context, self.half_life)
