"""Top-N lists for evaluation, from our models and from any other Surprise algorithm."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import surprise
from numpy.typing import NDArray
from surprise import AlgoBase

from ..data.rows import Rows, among
from ..data.table import ITEMS, USERS
from ..data.trainset import ArrayTrainset
from ..models.base import NotFittedError
from ..models.model import Model
from ..serving.ranking import Offer

# Some places in the list of users, and for each a row of items and of scores. Short rows end in -1.
Lists = Iterator[tuple[NDArray, NDArray, NDArray]]
_MOST_CELLS = 2**21  # in the lists that are held at once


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

    def ask_at(self, users: NDArray, times: NDArray) -> None:
        """Has each known user ask at the time of their first test event."""
        if self.fitted and self.fitted.scorer.ordered:
            firsts = np.full(self.data.n_users + 1, np.nan)
            np.fmin.at(firsts, users, times)
            users = np.flatnonzero(np.isfinite(firsts[:-1]))
            scorer = self.fitted.scorer.as_of(self.data, users, firsts[users])
            self.fitted = self.fitted._replace(scorer=scorer)

    def seen(self, users: NDArray) -> Rows:
        """The items that each user has in training."""
        rows = self.data.histories(users)
        return rows.without_zeros() if self.is_implicit else rows

    def knows(self, users: NDArray, n_ratings: NDArray) -> NDArray:
        """Whether users with so many items in training get lists of their own."""
        return self.fitted.knows(users, n_ratings) if self.fitted else n_ratings > 0

    def lists(self, users: NDArray, k: int, items: NDArray | None, include_seen: bool) -> Lists:
        """Each user's best k of these known items, or of all, and the items tied with the last."""
        if not self.fitted:
            yield from self._lists_by_predicting(users, k, items, include_seen)
            return
        candidates = None if items is None else self.data.ids[ITEMS].take(items)
        rows, length = np.arange(len(users)), k + 1
        while len(rows):  # those whose tie may go on are asked again, for longer lists
            offer, unfinished = Offer(self.fitted, length, include_seen, candidates), []
            for part in np.array_split(rows, min(len(rows), len(rows) * length // _MOST_CELLS + 1)):
                best, scores = offer.for_users(users[part], self.algo.n_threads, [])
                goes_on = np.zeros(len(part), bool)
                if best.shape[1] == length:
                    goes_on = (best[:, -1] >= 0) & (scores[:, -1] == scores[:, k - 1])
                unfinished.append(part[goes_on])
                yield part[~goes_on], best[~goes_on], scores[~goes_on]
            rows, length = np.concatenate(unfinished), 8 * length

    def _lists_by_predicting(
        self, users: NDArray, k: int, items: NDArray | None, include_seen: bool
    ) -> Lists:
        everything, seen = np.arange(self.data.n_items), self.seen(users)
        for row, u in enumerate(users.tolist()):
            offered = everything if items is None else items
            if not include_seen:
                offered = offered[~among(offered, np.sort(seen.row(row)[0]))]
            scores = _stock_factor_scores(self.algo, u) if u >= 0 else None
            scores = (
                self.scores(np.full(len(offered), u), offered)
                if scores is None
                else scores[offered]
            )
            lowest = np.partition(scores, -k)[-k] if len(scores) > k else -np.inf
            best = np.flatnonzero(scores >= lowest)
            best = best[np.argsort(-scores[best])]
            yield np.array([row]), offered[best][None], scores[best][None]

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
