"""User and item biases alone."""

import numpy as np
from numpy.typing import NDArray

from ..data.trainset import ArrayTrainset


def shrunk_biases(data: ArrayTrainset, n_epochs: int) -> tuple[NDArray, NDArray]:
    """The biases of Surprise's BaselineOnly, with its default penalties."""
    users, items = data.table.users.astype(np.intp), data.table.items.astype(np.intp)
    centred = data.table.ratings - np.float64(data.global_mean)
    bu, bi = np.zeros(data.n_users), np.zeros(data.n_items)
    for _ in range(n_epochs):
        bi = np.bincount(items, centred - bu[users], len(bi)) / (10 + data.item_counts)
        bu = np.bincount(users, centred - bi[items], len(bu)) / (15 + data.by_user.counts())
    return bu, bi
