"""Ranking measures, over the whole catalogue."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import surprise
from numpy.typing import NDArray
from surprise import AlgoBase

from ..data.dataset import as_testset
from ..data.table import Table
from ..data.trainset import USERS, ArrayTrainset
from ..models.base import Model
from ..models.state import NotFittedError
from ..parameters import integer, number, optional
from ..serving.ranking import Offer, best_of

RANKING_MEASURES = ("ndcg", "precision", "recall", "map", "mrr", "hit_rate", "coverage")


def _lists_by_prediction(algo: AlgoBase, data: ArrayTrainset, users: NDArray, k: int) -> NDArray:
    """Top-k lists from any Surprise algorithm, one user at a time."""
    lists = np.full((len(users), min(k, data.n_items)), -1)
    uids, iids = data.ids[0].raw, data.ids[1].raw
    for row, u in zip(lists, users.tolist(), strict=True):
        if u < 0:
            best = best_of(data.item_counts, k)[0]
        else:
            scores = _stock_factor_scores(algo, u)
            if scores is None:
                scores = np.array(
                    [algo.predict(uids[u], iid, clip=False).est for iid in iids], float
                )
            best = best_of(scores, k, data.history(USERS, u)[0])[0]
        row[: len(best)] = best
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


def ranking_metrics(
    algo: AlgoBase, testset: Iterable, k: int = 10, *, threshold: float | None = None
) -> dict[str, float]:
    """Scores each test user's top k, out of all items that they did not rate in training.

    Every test item is relevant or, with `threshold`, those rated at least that. Returns the means
    over users who have a relevant item; docs/evaluation.md defines them. Any fitted Surprise
    algorithm will do.
    """
    integer(1)("k", k)
    optional(number())("threshold", threshold)
    if not hasattr(algo, "trainset"):
        raise NotFittedError(f"This {type(algo).__name__} is not fitted. Call fit(trainset) first.")
    is_ours = isinstance(algo, Model) and not algo.has_own_code
    data = algo.fitted.data if is_ours else ArrayTrainset.of(algo.trainset)
    rows = [
        (u, i, 1, None) for u, i, r in as_testset(testset) if threshold is None or r >= threshold
    ]
    if not rows:
        raise ValueError("No test rating is relevant. Check the testset, or lower threshold.")
    test = Table.from_raw_ratings(rows)
    relevant = test.by_user(test.ratings).distinct(len(test.item_ids), "last")
    users, items = data.ids[0].find_all(test.user_ids.raw), data.ids[1].find_all(test.item_ids.raw)
    if is_ours:
        lists = Offer(algo.fitted, k).for_users(users, algo.n_threads)[0]
    else:
        lists = _lists_by_prediction(algo, data, users, k)

    stride = data.n_items + 1  # so that item -1 is nobody else's item
    pairs = relevant.owners().astype(np.int64) * stride + items[relevant.columns]
    hits = np.isin(np.arange(len(users), dtype=np.int64)[:, None] * stride + lists, pairs) & (
        lists >= 0
    )
    n_relevant, n_hits = relevant.counts(), hits.sum(axis=1)
    reachable, ranks = np.minimum(n_relevant, min(k, len(rows))), np.arange(1, hits.shape[1] + 1)
    ideal = np.cumsum(1 / np.log2(np.arange(reachable.max()) + 2))[reachable - 1]
    per_user = {
        "ndcg": (hits / np.log2(ranks + 1)).sum(axis=1) / ideal,
        "precision": n_hits / float(k),
        "recall": n_hits / n_relevant,
        "map": (hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / reachable,
        "mrr": (hits / ranks).max(axis=1),
        "hit_rate": n_hits > 0,
        "coverage": np.bincount(lists[lists >= 0], minlength=data.n_items) > 0,
    }
    return {name: float(np.mean(values)) for name, values in per_user.items()}
