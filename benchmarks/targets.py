"""The figures that the project holds itself to."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import surprise
from surprise.model_selection import KFold, cross_validate, train_test_split

import surprise_mf as mf
from surprise_mf.data.trainset import ArrayTrainset
from surprise_mf.models.registry import MODELS

from . import peers
from .harness import (
    BOOKS,
    HALF,
    LARGE,
    SMALL,
    THREADS,
    Fold,
    avx2,
    best_time,
    duration,
    folds,
    header,
    rmse,
    row,
    stock_data,
)
from .shapes import RANKING, fit_header, fit_row

QUICK_SVD = {
    "n_factors": 32,
    "n_epochs": 10,
    "lr_all": 0.05,
    "lr_bu": 0.01,
    "lr_bi": 0.01,
    "lr_decay": 0.83,
    "reg_all": 0.04,
    "init_std_dev": 0.03,
}

_ORDER_BLIND = {name: kind for name, kind in MODELS.items() if not kind.needs_order}


def accuracy(data: Path) -> None:
    rated = [folds(data / name) for name in (BOOKS, SMALL, LARGE)]
    ones = [folds(data / name, 1, rating=False) for name in (BOOKS, SMALL, LARGE)]

    def mean(model: Any, splits: list, ranks: bool = False) -> str:
        scores = [peers.score(model.fit(split[0]), Fold(*split), ranks) for split in splits]
        return f"{np.mean(scores):.4f}"

    header("model", "RMSE books", "ML-100K", "ML-1M", "NDCG@10 books", "ML-100K", "ML-1M")
    for name, kind in _ORDER_BLIND.items():
        model = kind(random_state=0)
        ranked = [mean(model, splits, True) if kind in RANKING else "" for splits in ones]
        row(name, *(mean(model, splits) for splits in rated), *ranked)
    row("the training mean", *(mean(mf.SVD(0, 0), splits) for splits in rated), "", "", "")

    print()
    header("RMSE", "without", "with")
    half, history = folds(data / HALF), mf.load_ratings(data / "book_history.dat")
    row(
        "TimeSVDpp on ml-1m-half: times",
        *(mean(mf.TimeSVDpp(random_state=0, **kw), half) for kw in ({"time_terms": ()}, {})),
    )
    for kind in mf.SVDpp, mf.TimeSVDpp:
        row(
            f"{kind.__name__} on books: book_history",
            *(mean(kind(random_state=0, feedback=f), rated[0]) for f in (None, [history])),
        )
    predictions = [p for a, b in rated[1] for p in mf.BayesianSVD(random_state=0).fit(a).test(b)]
    covered = np.mean([abs(p.est - p.r_ui) <= 1.645 * p.details["std"] for p in predictions])
    print(f"\nBayesianSVD's 90% intervals cover {covered:.1%} of ML-100K's test ratings.")


def _versus(
    label: str, ours: Any, theirs: float, target: str, note: Any = "", each: int = 1
) -> None:
    with avx2():
        narrow = best_time(ours, each).seconds
    wide, result = best_time(ours, each)
    ratios = (f"{theirs / seconds:.1f}×" for seconds in (wide, narrow))
    row(label, duration(wide), duration(theirs), *ratios, target, note(result) if note else "")


def against_surprise(data: Path) -> None:
    header("call", "ours", "Surprise", "ratio", "with AVX2", "target", "accuracy")
    _fits_and_tests(data)
    _from_the_file(data)


def _fits_and_tests(data: Path) -> None:
    large, small = Fold.first(data / LARGE), Fold.first(data / SMALL)

    def scored(fold: Fold, peer: peers.Peer) -> Any:
        return lambda model: f"RMSE {rmse(model, fold.testset):.4f} against {peer.score:.4f}"

    svd, svdpp = peers.stock(mf.SVD(), large), peers.stock(mf.SVDpp(), small)
    for label, fit, target in [
        ("`SVD().fit`, ML-1M", lambda: mf.SVD(random_state=0).fit(large.stock), "25×"),
        (
            "the same, two threads",
            lambda: mf.SVD(random_state=0, n_threads=2).fit(large.stock),
            "50×",
        ),
        (
            "the quick `SVD` setting",
            lambda: mf.SVD(**QUICK_SVD, random_state=0, n_threads=2).fit(large.trainset()),
            "110×, RMSE 0.850",
        ),
        (
            "`BayesianSVD().fit`, ML-1M",
            lambda: mf.BayesianSVD(random_state=0).fit(large.stock),
            "1×, RMSE 0.830",
        ),
    ]:
        _versus(label, fit, svd.seconds, target, scored(large, svd))
    _versus(
        "`SVDpp().fit`, ML-100K",
        lambda: mf.SVDpp(random_state=0).fit(small.stock),
        svdpp.seconds,
        "150×",
        scored(small, svdpp),
    )
    for kind, fold, peer, target in (mf.SVD, large, svd, "4×"), (mf.SVDpp, small, svdpp, "50×"):
        model, testset = kind().fit(fold.stock), fold.testset
        theirs = best_time(partial(peer.model.test, testset)).seconds
        _versus(f"`{kind.__name__}.test`", partial(model.test, testset), theirs, target)

    trainset, testset = train_test_split(stock_data(data / BOOKS), test_size=0.25, random_state=0)
    case = {"n_factors": 3, "n_epochs": 60, "lr_all": 0.005, "reg_all": 0.2, "random_state": 0}
    theirs = best_time(lambda: surprise.SVD(biased=False, **case).fit(trainset)).seconds
    _versus(
        "`MF`, 3 factors, books",
        lambda: mf.MF(init_mean=0, **case).fit(trainset),
        theirs,
        "20×, MAE 1.4324",
        lambda model: f"MAE {surprise.accuracy.mae(model.test(testset), False):.4f}",
    )


def _from_the_file(data: Path) -> None:
    _versus(
        "`load_ratings`, ML-1M",
        lambda: mf.load_ratings(data / LARGE),
        best_time(lambda: stock_data(data / LARGE)).seconds,
        "3×",
    )
    cv = KFold(5, random_state=0)
    theirs = best_time(
        lambda: cross_validate(surprise.SVD(), stock_data(data / LARGE), cv=cv)
    ).seconds
    _versus(
        "load and `cross_validate`, ML-1M",
        lambda: cross_validate(mf.SVD(), mf.load_ratings(data / LARGE), cv=cv),
        theirs,
        "8×",
    )


def against_peers(data: Path) -> None:
    fit_header("target")
    rated, common = Fold.first(data / LARGE), {"random_state": 0, "n_threads": THREADS}
    ones, times = rated.as_ones(), {}
    for name, model, target in [
        ("SVD, 100 factors, 20 epochs", mf.SVD(**common), "2×"),
        ("IALS", mf.IALS(64, **common), "3×"),
        ("IALS, Cholesky", mf.IALS(64, solver="cholesky", **common), "2×"),
        ("IALS1", mf.IALS1(64, **common), "2×"),
        ("RankALS", mf.RankALS(64, **common), ""),
        ("ALS", mf.ALS(64, **common), "3×"),
        ("ALS1", mf.ALS1(64, **common), "3×"),
        ("ALS1, 256 factors", mf.ALS1(256, **common), "2×"),
        (
            "BayesianSVD, plain, rank 32, 200 sweeps, one thread",
            mf.BayesianSVD(32, 200, implicit=False, ordinal=False, random_state=0, n_threads=1),
            "10×",
        ),
    ]:
        fold = ones if isinstance(model, RANKING) else rated
        times[name] = fit_row(target, model, fold, peers.fastest(model, fold), name)
    half = Fold.first(data / HALF)
    for kind in mf.SVDpp, mf.TimeSVDpp:
        times[kind.__name__] = best_time(partial(kind(n_epochs=40).fit, half.trainset())).seconds
    print()
    header("ours against ours", "ratio of times", "at most")
    for slow, fast, limit in (
        ("ALS1, 256 factors", "ALS1", 5),
        ("RankALS", "IALS, Cholesky", 2),
        ("TimeSVDpp", "SVDpp", 2),
    ):
        row(f"{slow} / {fast}", f"{times[slow] / times[fast]:.2f}", limit)


def serving(data: Path) -> None:
    rated = Fold.first(data / LARGE)
    ones = rated.as_ones()
    if find_spec("implicit"):
        header("call", "ours", "implicit", "ratio", "with AVX2", "target", "")
        model = mf.IALS(64, n_threads=THREADS).fit(ones.trainset())
        peer = peers.implicit(model, ones).model
        seen = ones.matrix
        uids = ones.table.user_ids.raw[:500]
        theirs = best_time(lambda: peer.recommend(np.arange(seen.shape[0]), seen)).seconds
        _versus("`recommend_all(10)`", model.recommend_all, theirs, "2×")
        rows = [seen[u] for u in range(500)]
        theirs = best_time(lambda: [peer.recommend(u, rows[u]) for u in range(500)], 500).seconds
        _versus(
            "`recommend`", lambda: [model.recommend(uid) for uid in uids], theirs, "1×", each=500
        )
        print()

    header(
        "model",
        "`fold_in` of 50",
        "refit / `fold_in`",
        "folded users",
        "after a refit",
        "median remainder",
    )
    for name, kind in _ORDER_BLIND.items():
        if kind is mf.MostPopular:
            continue
        fold, ranks = (ones, True) if kind in RANKING else (rated, False)
        table = fold.table
        refit_time, refit = best_time(partial(kind(random_state=0).fit, fold.trainset()))
        model = kind(random_state=0).fit(
            ArrayTrainset(table.select(table.users % 10 > 0).renumbered(), fold.scale)
        )
        by_user, newcomers = table.by_user(table.ratings), range(0, len(table.user_ids), 10)
        for u in newcomers:
            model.fold_in(
                table.user_ids.raw[u],
                [(table.item_ids.raw[i], r) for i, r in zip(*by_user.row(u), strict=True)],
            )
        theirs = Fold(
            fold.trainset(), [r for r in fold.testset if table.user_ids.find(r[0]) % 10 == 0]
        )
        scores = (f"{peers.score(each, theirs, ranks):.4f}" for each in (model, refit))
        seconds = time_fold_in(model, table.item_ids.raw[:50])
        whys = [
            refit.explain(uid, refit.recommend(uid, 1)[0][0]) for uid in table.user_ids.raw[:300]
        ]
        remainder = (
            f"{np.median([abs(w.remainder / w.score) for w in whys]):.2%}"
            if whys[0].additive
            else ""
        )
        row(name, duration(seconds), f"{refit_time / seconds:.0f}×", *scores, remainder)


def time_fold_in(model: Any, iids: list, count: int = 100) -> float:
    ratings = [(iid, model.trainset.rating_scale[1]) for iid in iids]
    return best_time(
        lambda: [model.fold_in(f"new {model.trainset.n_users}", ratings) for _ in range(count)],
        count,
    ).seconds
