"""NeighborIALS beside tuned peers, the published splits, and serving on Gowalla."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from surprise.model_selection import PredefinedKFold, train_test_split

import surprise_mf as mf
from surprise_mf.data.dataset import ArrayDataset

from . import peers
from .harness import (
    BOOKS,
    HALF,
    HISTORY,
    LARGE,
    SMALL,
    THREADS,
    Fold,
    best_time,
    duration,
    gowalla,
    header,
    rmse,
    row,
)


def _test_matrix(fold: Fold) -> scipy.sparse.csr_matrix:
    """Items that are not in training take further columns, so that they count as missed."""
    uids, iids, _ = zip(*fold.testset, strict=True)
    users, items = fold.table.user_ids.find_all(uids), fold.table.item_ids.find_all(iids)
    items[items < 0] = fold.matrix.shape[1] + np.arange(np.sum(items < 0))
    known, shape = users >= 0, (fold.matrix.shape[0], max(items.max() + 1, fold.matrix.shape[1]))
    return scipy.sparse.csr_matrix((np.ones(known.sum()), (users[known], items[known])), shape)


class _Ease:
    """EASE (Steck 2019), by inverting the smaller of the user and the item matrix."""

    def __init__(self, matrix: scipy.sparse.csr_matrix, reg: float) -> None:
        self.likes, self.reg = matrix.toarray().astype(np.float32), reg

    def learn(self) -> "_Ease":
        x = self.likes if len(self.likes) < self.likes.shape[1] else self.likes.T
        solved = np.linalg.inv(x @ x.T + self.reg * np.eye(len(x), dtype=np.float32)) @ x
        solved = solved if x is self.likes else solved.T
        self.scores = self.likes - self.reg * solved / (1 - (self.likes * solved).sum(axis=0))
        return self

    def get_score_remove_seen(self, users: np.ndarray) -> np.ndarray:
        return np.where(self.likes[users] > 0, -np.inf, self.scores[users])


def _ndcg_of_peer(peer: Any, fold: Fold) -> float:
    truth = _test_matrix(fold)
    counts, discounts, gains = np.diff(truth.indptr), 1 / np.log2(np.arange(10) + 2), []
    for users in np.array_split(np.flatnonzero(counts), 20):
        scores = peer.get_score_remove_seen(users)
        best = np.argpartition(-scores, 10)[:, :10]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
        hits = truth[users[:, None], best].toarray()
        gains += list(hits @ discounts / discounts.cumsum()[np.minimum(counts[users], 10) - 1])
    return float(np.mean(gains))


def _tuned(make: Callable, grid: list[dict], fold: Fold) -> float:
    """The test score of the setting that does best on a fifth of the training pairs."""
    inner = Fold(*train_test_split(ArrayDataset(fold.table, fold.scale), 0.2, random_state=0))

    def score(split: Fold, settings: dict) -> float:
        return _ndcg_of_peer(peers.quietly(make(split.matrix, **settings).learn), split)

    return score(fold, max(grid, key=partial(score, inner)))


def against_tuned_peers(data: Path) -> None:
    import irspack

    ials = partial(
        irspack.IALSRecommender, alpha0=1.0, nu=0.0, loss_type="ORIGINAL", train_epochs=10
    )
    grids = {
        "iALS": (ials, [{"n_components": f, "reg": r} for f in (64, 256) for r in (10, 20, 35)]),
        "RP3beta": (
            irspack.RP3betaRecommender,
            [{"beta": b, "top_k": k} for b in (0.2, 0.4, 0.6) for k in (50, 300)],
        ),
        "SLIM": (irspack.SLIMRecommender, [{"alpha": a} for a in (0.01, 0.03, 0.1)]),
        "EASE": (_Ease, [{"reg": r} for r in (100, 400, 1200)]),
    }
    header("NDCG@10", "MostPopular", "IALS", "NeighborIALS", *grids)
    for name in SMALL, LARGE, BOOKS, HISTORY:
        fold = Fold.first(data / name, rating=False)
        kinds = mf.MostPopular, mf.IALS, mf.NeighborIALS
        scores = [
            peers.score(kind(random_state=0).fit(fold.trainset()), fold, True) for kind in kinds
        ]
        scores += [_tuned(*each, fold) for each in grids.values()]
        row(name, *(f"{score:.4f}" for score in scores))


def _visitor_ndcg(lists_for: Callable, visits: list[tuple[list, set]]) -> float:
    discounts, gains = 1 / np.log2(np.arange(10) + 2), []
    for history, targets in visits:
        hits = [iid in targets for iid, _ in lists_for(history)]
        gains.append(hits @ discounts[: len(hits)] / discounts[: len(targets)].sum())
    return float(np.mean(gains))


def _list_folds(data: Path) -> Iterator[tuple[str, Fold]]:
    for name in SMALL, HALF, LARGE, BOOKS, HISTORY:
        yield name, Fold.first(data / name, rating=False)
    yield "Gowalla", Fold(*gowalla(data))
    for name in "next/beauty.txt", "next/diginetica.train.txt":
        yield name, Fold.first(data / name, layout="lists", duplicates="last")


def visitors(data: Path) -> None:
    """A test user shows a few of their training items, and their test items are the targets."""
    header("NDCG@10", "items shown", "NeighborIALS", "the popular list", "`similar_items`")
    for name, fold in _list_folds(data):
        trainset, rng, targets = fold.trainset(), np.random.default_rng(0), defaultdict(set)
        model, (user_ids, item_ids) = mf.NeighborIALS(random_state=0).fit(trainset), trainset.ids
        for uid, iid, _ in fold.testset:
            targets[user_ids.find(uid)].add(iid)
        users = np.resize(rng.permutation(sorted(targets.keys() - {-1})), 10_000).tolist()
        popular = partial(model.recommend, None)
        calls = model.recommend_from, lambda h, f=popular: f(exclude=h), model.similar_items
        for length in 1, 3, None:
            shown = (rng.permutation(trainset.by_user.row(u)[0])[:length] for u in users)
            visits = list(zip(map(item_ids.take, shown), map(targets.get, users), strict=True))
            row(name, length or "all", *(f"{_visitor_ndcg(call, visits):.4f}" for call in calls))


def neighbor_speed(data: Path) -> None:
    from irspack import SLIMRecommender

    header(
        "data", "SLIM", "default fit", "ratio", "no holdout", "ratio", "`recommend_all` over IALS's"
    )
    for name in LARGE, HISTORY:
        fold = Fold.first(data / name, rating=False)
        slim = best_time(SLIMRecommender(fold.matrix, n_threads=THREADS).learn).seconds
        cells = []
        for settings in {}, {"mix": 0.4, "popularity": False}:
            model = mf.NeighborIALS(random_state=0, n_threads=THREADS, **settings)
            seconds = best_time(lambda m=model, f=fold: m.fit(f.trainset())).seconds
            cells += [duration(seconds), f"{slim / seconds:.1f}×"]
        models = model, mf.IALS(n_threads=THREADS).fit(fold.trainset())
        joint, alone = (best_time(each.recommend_all).seconds for each in models)
        row(name, duration(slim), *cells, f"{joint / alone:.2f}")


def published(data: Path) -> None:
    header("published split", "model", "result", "fit")
    files = data / "ml-100k/u1.base", data / "ml-100k/u1.test"
    trainset, testset = next(PredefinedKFold().split(mf.load_ratings(files)))
    seconds, model = best_time(partial(mf.BayesianSVD(random_state=0).fit, trainset))
    row("ML-100K u1", "BayesianSVD", f"RMSE {rmse(model, testset):.4f}", duration(seconds))
    trainset, testset = gowalla(data)
    for kind in mf.MostPopular, mf.RankALS, mf.IALS, mf.NeighborIALS:
        seconds, model = best_time(partial(kind(random_state=0).fit, trainset))
        found = mf.ranking_metrics(model, testset, 20)
        result = "recall@20 {recall:.4f}, NDCG@20 {ndcg:.4f}".format(**found)
        row("Gowalla", kind.__name__, result, duration(seconds))


def on_gowalla(data: Path) -> None:
    from irspack import Evaluator, IALSRecommender

    fold, model = Fold(*gowalla(data)), mf.IALS(64, 4, n_threads=THREADS)
    model.fit(fold.trainset())
    peer, users = peers.implicit(model, fold).model, range(0, 29_000, 100)
    (uids, iids), rows = (ids.raw for ids in model.trainset.ids), {u: fold.matrix[u] for u in users}
    histories = {u: [iids[i] for i in rows[u].indices] for u in users}
    header("call", "ours", "peer", "ratio")
    for label, ours, theirs in [
        ("`recommend`", lambda u: model.recommend(uids[u]), lambda u: peer.recommend(u, rows[u])),
        (
            "`recommend_from`",
            lambda u: model.recommend_from(histories[u]),
            lambda u: peer.recommend(u, rows[u], recalculate_user=True),
        ),
        ("`similar_items`", lambda u: model.similar_items(iids[u]), peer.similar_items),
    ]:
        a, b = (
            best_time(lambda f=f: list(map(f, users)), len(users)).seconds for f in (ours, theirs)
        )
        row(f"{label}, against implicit", duration(a), duration(b), f"{b / a:.1f}×")

    other = IALSRecommender(fold.matrix, 64, train_epochs=1, n_threads=THREADS).learn()
    evaluator = Evaluator(_test_matrix(fold), cutoff=20, n_threads=THREADS)
    ours = best_time(partial(mf.ranking_metrics, model, fold.testset, 20)).seconds
    for label, call in (
        ("irspack's evaluator", partial(peers.quietly, partial(evaluator.get_score, other))),
        ("our `recommend_all`", partial(model.recommend_all, 20)),
    ):
        theirs = best_time(call).seconds
        row(
            f"`ranking_metrics`, against {label}",
            duration(ours),
            duration(theirs),
            f"{theirs / ours:.2f}×",
        )
    pairs = np.random.default_rng(0).integers(29_000, size=(2, 10**7))
    rate = 10 / best_time(partial(model.predict_many, *pairs)).seconds
    print(f"\n`predict_many` scores {rate:.0f} million random pairs a second.")
