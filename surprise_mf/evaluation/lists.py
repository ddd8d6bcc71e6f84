"""Top-N lists for evaluation, from our models and from any other Surprise algorithm."""

from typing import Any

import numpy as np
import surprise
from numpy.typing import NDArray
from surprise import AlgoBase

from ..data.rows import Rows
from ..data.table import ITEMS, USERS
from ..data.trainset import ArrayTrainset
from ..models.base import NotFittedError
from ..models.model import Model
from ..scoring.top_n import best_of
from ..serving.ranking import Offer


class Ranker:
    """One state of a fitted algorithm. Users and items are inner ids, and -1 is unknown."""

    def __init__(self, algo: AlgoBase) -> None:
        if not hasattr(algo, "trainset"):
            raise NotFittedError(
                f"This {type(algo).__name__} is not fitted. Call fit(trainset) first."
            )
        self.algo, self.fitted = algo, None
        if isinstance(algo, Model) and not algo.has_own_code:
            self.fitted = algo.fitted
        self.data = self.fitted.data if self.fitted else ArrayTrainset.of(algo.trainset)
        self.is_implicit = getattr(algo, "task", "") == "lists"

    def seen(self, users: NDArray) -> Rows:
        """The items that each user has in training."""
        rows = self.data.histories(users)
        return rows.without_zeros() if self.is_implicit else rows

    def knows(self, users: NDArray, n_ratings: NDArray) -> NDArray:
        """Whether users with so many items in training get lists of their own."""
        return self.fitted.knows(users, n_ratings) if self.fitted else n_ratings > 0

    def lists_among(self, users: NDArray, k: int, items: NDArray) -> NDArray:
        """Each user's best k of items that have no ratings, and so are known only by features.

        Those that the model does not know follow in random order, as the best that it could do.
        """
        known, unknown = items[items < self.data.n_items], items[items >= self.data.n_items]
        rng, lists = np.random.default_rng(0), np.full((len(users), 0), -1)
        if self.fitted and len(known):
            offer = Offer(self.fitted, k, candidates=self.data.ids[ITEMS].take(known))
            lists = offer.for_users(users, self.algo.n_threads, [])[0]
        else:
            unknown = items
        turns = np.arange(min(k - lists.shape[1], len(unknown)))
        places = rng.integers(len(items), size=(len(users), 1)) + turns
        return np.hstack([lists, rng.permutation(unknown)[places % max(len(unknown), 1)]])

    @property
    def popularity(self) -> NDArray:
        """What an unknown user's items are ranked by."""
        if self.fitted:
            return self.fitted.popularity
        data = self.data
        return data.like_counts(data.like_above) if self.is_implicit else data.item_counts

    def scores(self, users: NDArray, items: NDArray) -> NDArray:
        """The score of each pair of a user and a known item."""
        known, scores = users >= 0, self.popularity[items].astype(float)
        if self.fitted:
            scores[known] = self.fitted.scores(users[known], items[known])
        else:
            pairs = zip(
                self.data.ids[USERS].take(users[known]),
                self.data.ids[ITEMS].take(items[known]),
                strict=True,
            )
            scores[known] = [self.algo.predict(*pair, clip=False).est for pair in pairs]
        return scores

    def lists(self, users: NDArray, k: int, include_seen: bool) -> NDArray:
        """Each user's best k items. A short row ends in -1."""
        if self.fitted:
            return Offer(self.fitted, k, include_seen).for_users(users, self.algo.n_threads, [])[0]
        items, seen = np.arange(self.data.n_items), self.seen(users)
        lists = np.full((len(users), min(k, len(items))), -1)
        for row, u in enumerate(users.tolist()):
            scores = _stock_factor_scores(self.algo, u) if u >= 0 else None
            scores = self.scores(np.full(len(items), u), items) if scores is None else scores
            best = best_of(scores, k, seen.row(row)[0][: 0 if include_seen else None])[0]
            lists[row, : len(best)] = best
        return lists


def _stock_factor_scores(algo: Any, u: int) -> NDArray | None:
    """All items' scores, up to a constant, if this is one of Surprise's own factor models."""
    if type(algo) is surprise.BaselineOnly:
        return algo.bi
    if type(algo) not in (surprise.SVD, surprise.SVDpp, surprise.NMF):
        return None
    vector = algo.pu[u]
    if type(algo) is surprise.SVDpp:
        rated = [j for j, _ in algo.trainset.ur[u]]
        vector = vector + algo.yj[rated].sum(axis=0) / np.sqrt(len(rated))
    return algo.qi @ vector + (algo.bi if getattr(algo, "biased", True) else 0)
