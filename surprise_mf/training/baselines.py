"""The baselines: biases alone, and popularity alone."""

import numpy as np
from numpy.typing import NDArray

from ..data.trainset import ArrayTrainset
from ..scoring.implicit import ImplicitScorer
from ..scoring.scorer import Scorer
from .als.ials import observed
from .context import FitContext


def shrunk_biases(data: ArrayTrainset, n_epochs: int) -> tuple[NDArray, NDArray]:
    """The biases of Surprise's BaselineOnly, with its default penalties."""
    users, items = data.table.users.astype(np.intp), data.table.items.astype(np.intp)
    centred = data.table.ratings - np.float64(data.global_mean)
    bu, bi = np.zeros(data.n_users), np.zeros(data.n_items)
    for _ in range(n_epochs):
        bi = np.bincount(items, centred - bu[users], len(bi)) / (10 + data.item_counts)
        bu = np.bincount(users, centred - bi[items], len(bu)) / (15 + data.by_user.counts())
    return bu, bi


def train_popular(context: FitContext) -> Scorer:
    """A scorer whose item biases are the numbers of likes."""
    data = context.data
    observed(data)  # which refuses data that has only zeros
    pu, qi = (np.zeros((len(ids), 0), context.dtype) for ids in data.ids)
    scorer = ImplicitScorer(**context.core(pu, qi, False), **ImplicitScorer.plain_fields(data))
    return scorer.changed(bi=scorer.popularity(data).astype(context.dtype)).calibrated(data)
