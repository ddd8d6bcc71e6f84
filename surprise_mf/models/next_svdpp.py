"""NextSVDpp."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ..checks import is_number, positive, requiring
from ..data.trainset import ArrayTrainset
from ..scoring.scorer import Scorer
from ..training.context import FitContext
from ..training.sequence.network import NetworkSettings
from ..training.sequence.next_svdpp import train_next_svdpp
from .model import Model
from .parameters import Dtype, Seed, given_or
from .registry import model

_BUDGET = 8e6  # events that training passes over, as far as the limits on epochs allow
_FEWEST_EPOCHS, _MOST_EPOCHS = 4, 24


@model
class NextSVDpp(Model):
    """What a user wants next, from the order of their events.

        score = network(SVD++'s sum of the y_j, at four rates of forgetting) . q_i
                + links from the user's items + popularity + trend + repeats

    The links lead to what tends to come after an item, before it, or beside it in any order. The
    weight of each part is fitted on the latest events, and `chosen["blend"]` shows it. The data
    needs times, or `ordered=True`. Dislikes are left out of a history.

    Args:
        n_factors: The length of the vectors. Default: None, which is 64, or that of start_from.
        n_epochs: The number of passes over the events. Default: None, which is from 24 on small
            data to 4 on large or, with start_from, a sixth of that.
        lr_all: Adam's learning rate, which falls to 0 over the later half of the epochs.
            Default: 0.01.
        reg_all: The weight decay of the items' vectors. Default: 0.3.
        dropout: The share of the network's inputs that each step leaves out. Default: None, which
            is from 0.5 where an item has few events to 0.1 where it has many.
        half_life: In days, for the trend, as in Trending. Default: None.
        n_threads: The number of threads, of which the network uses up to four. It does not change
            the result. Default: every core.
        {shared}

    Example:
        >>> from surprise_mf import NextSVDpp, load_ratings
        >>> visits = [["tea", "jam", "bun"], ["tea", "jam"], ["egg", "tea", "jam", "bun"]]
        >>> data = load_ratings(visits, layout="baskets", ordered=True)
        >>> best = NextSVDpp().fit(data.build_full_trainset()).recommend_from(["egg", "tea"])
    """

    task, needs_order = "lists", True
    checks = {
        "dropout": requiring(
            "from 0 to 0.99", lambda share: is_number(share) and 0 <= share <= 0.99
        ),
        "half_life": positive,
    }
    biased = False

    n_factors: int | None = None
    n_epochs: int | None = None
    lr_all: float = 0.01
    reg_all: float = 0.3
    dropout: float | None = None
    half_life: float | None = None
    random_state: Seed = None
    verbose: bool = False
    n_threads: int | None = None
    dtype: Dtype = np.float32

    @classmethod
    def ranges(cls, data: ArrayTrainset) -> dict[str, Any]:
        from scipy.stats import loguniform

        return {
            "n_factors": [32, 64, 128],
            "lr_all": loguniform(0.003, 0.02),
            "reg_all": loguniform(0.05, 1),
            "dropout": [0.1, 0.3, 0.5],
        }

    def _usual_sizes(self, data: ArrayTrainset) -> tuple[int, int]:
        return 64, int(np.clip(round(_BUDGET / data.n_ratings), _FEWEST_EPOCHS, _MOST_EPOCHS))

    def _train(self, context: FitContext) -> Scorer:
        per_item = context.data.n_ratings / context.data.n_items
        dropout = given_or(self.dropout, np.clip(0.75 - 0.1 * np.log(per_item), 0.1, 0.5))
        settings = NetworkSettings(float(self.lr_all), float(self.reg_all), dropout)
        context.choose(**asdict(settings))
        return train_next_svdpp(context, settings, self.half_life)
