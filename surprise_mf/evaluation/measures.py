"""The measures themselves. Where scores are equal, each is its mean over all orders of the tie."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.rows import pair_keys


class Ties(NamedTuple):
    """For each user and rank: the run of equal scores that it lies in.

    `places` counts the rank's place in the run from 0. An item that ties with none is a run of one.
    """

    places: NDArray
    sizes: NDArray
    n_hits: NDArray

    @classmethod
    def of(cls, scores: NDArray, is_hit: NDArray) -> "Ties":
        """The runs in rows of descending scores."""
        starts_run = np.ones(scores.shape, bool)
        starts_run[:, 1:] = scores[:, 1:] != scores[:, :-1]
        runs = starts_run.cumsum().reshape(scores.shape) - 1
        ranks = np.arange(scores.shape[1])
        places = ranks - np.maximum.accumulate(ranks * starts_run, axis=1)
        sizes, n_hits = np.bincount(runs.ravel()), np.bincount(runs.ravel(), is_hit.ravel())
        return cls(places, sizes[runs], n_hits[runs])

    def chances_within(self, k: int) -> NDArray:
        """The chance that each item is among the first k."""
        firsts = np.arange(self.places.shape[1]) - self.places
        return ((k - firsts) / self.sizes).clip(0, 1)


def list_measures(ties: Ties, n_targets: NDArray, k: int) -> dict[str, NDArray]:
    """Each measure of the first k ranks, for each user (McSherry and Najork 2008)."""
    places, sizes, n_hits = (each[:, :k] for each in ties)
    hits, ranks = n_hits / sizes, np.arange(1, places.shape[1] + 1)
    reachable = np.minimum(n_targets, min(k, n_targets.max()))
    discounts = 1 / np.log2(np.arange(max(len(ranks), reachable.max())) + 2)
    # Given a hit at a rank: the hits of earlier runs, and those before it in its own run.
    earlier = hits.cumsum(axis=1) - hits * (places + 1)
    earlier += places * (n_hits - 1) / np.maximum(sizes - 1, 1)
    none_yet = np.cumprod(1 - np.minimum(n_hits / np.maximum(sizes - places, 1), 1), axis=1)
    first_hits = -np.diff(none_yet, axis=1, prepend=1)
    return {
        "ndcg": (hits * discounts[: len(ranks)]).sum(axis=1) / discounts.cumsum()[reachable - 1],
        "precision": hits.sum(axis=1) / float(k),
        "recall": hits.sum(axis=1) / n_targets,
        "map": (hits * (earlier + 1) / ranks).sum(axis=1) / reachable,
        "mrr": (first_hits / ranks).sum(axis=1),
        "hit_rate": 1 - none_yet[:, -1],
    }


def concordant_share(users: NDArray, ratings: NDArray, estimates: NDArray) -> float:
    """FCP: of all pairs that one user rated differently, the share estimated in the same order.

    Equal estimates count against the model (Koren and Sill 2011).
    """
    from scipy.stats import kendalltau

    def n_pairs(counts: NDArray) -> int:
        return int((counts * (counts - 1) // 2).sum())

    levels = np.unique(ratings, return_inverse=True)[1]
    alike = np.unique(pair_keys(users, levels), return_counts=True)[1]
    n_comparable = n_pairs(np.bincount(users)) - n_pairs(alike)
    if not n_comparable:
        raise ValueError("fcp needs a user with two different ratings in the testset.")
    # These two orders differ in exactly the discordant pairs, which Kendall's tau counts quickly.
    by_rating, by_estimate = (estimates, ratings, users), (-ratings, estimates, users)
    tau = kendalltau(*(np.lexsort(keys).argsort() for keys in (by_rating, by_estimate))).statistic
    return 1 - round((1 - tau) / 2 * n_pairs(np.array([len(users)]))) / n_comparable
