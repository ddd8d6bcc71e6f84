"""Measures how far sharing a rare feature, such as an author, ties two items together."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.rows import Rows
from ...data.side_features import SideFeatures

_RARE = 1500  # items with a feature, at most. The factors have room for the commoner ones.
_SHARE = 0.03  # of the weight that is used. Trained links are shrunk too, and compete with these.
_SHRINKAGE = 100  # pairs of likes that a feature needs before its own weight counts half


def rare_feature_fields(table: SideFeatures, likes: Rows, n_items: int) -> dict[str, NDArray]:
    """The fields of NeighborScorer for an item's features, given each user's distinct likes.

    A feature's weight regresses liking one of its items on how many of the others a user likes.
    """
    from scipy.sparse import csr_array

    groups, is_liked = table.encoding.groups, likes.support(n_items) > 0
    own = table.only(is_liked)
    sizes = own.support(len(groups))
    own = own.where((sizes <= min(_RARE, is_liked.sum() // 4))[own.columns])

    def as_matrix(rows: Rows, width: int) -> Any:
        ones = np.ones(len(rows.columns))
        return csr_array((ones, rows.columns, rows.starts), (rows.n_rows, width))

    liked = (as_matrix(likes, n_items) @ as_matrix(own, len(groups))).tocoo()
    count, size, by_chance = liked.data, sizes[liked.col], likes.counts() / is_liked.sum()
    pairs = count * (count - 1 - (size - 1) * by_chance[liked.row])
    squares = count * (count - 1) ** 2 + (size - count) * count**2
    pairs, squares = (np.bincount(liked.col, each, len(groups)) for each in (pairs, squares))
    # Features of one block and of about one size share what they show.
    kinds = groups * 32 + np.log2(np.maximum(sizes, 2)).astype(int)
    usual = (np.bincount(kinds, pairs) / (np.bincount(kinds, squares) + _SHRINKAGE))[kinds]
    weights = _SHARE * (pairs + _SHRINKAGE * usual) / (squares + _SHRINKAGE)
    members = own.where(weights[own.columns] > 0).transpose(len(groups))
    features = members.owners()
    fields = {"rare_features": features, "rare_items": members.columns}
    return fields | {"rare_weights": weights[features].astype(np.float32)} if len(features) else {}
