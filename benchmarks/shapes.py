"""Every model's fit beside its fastest peer, over shapes of data and numbers of factors."""

from pathlib import Path
from typing import Any

import surprise_mf as mf

from . import peers
from .harness import BOOKS, LARGE, THREADS, Fold, avx2, best_time, duration, header, row

# users, items, ratings
SHAPES = {
    "10M ratings": (70_000, 10_000, 10_000_000),
    "1M users, 5 each": (1_000_000, 20_000, 5_000_000),
    "100 items": (100_000, 100, 2_000_000),
    "1M items": (50_000, 1_000_000, 5_000_000),
}
RANKING = mf.IALS, mf.IALS1, mf.RankALS, mf.NeighborIALS, mf.MostPopular


def every_model(n_factors: int, n_epochs: int) -> list[Any]:
    common = {"n_factors": n_factors, "n_epochs": n_epochs, "random_state": 0, "n_threads": THREADS}
    kinds = mf.MF, mf.SVD, mf.SVDpp, mf.TimeSVDpp, mf.ALS, mf.ALS1, *RANKING[:3]
    return [
        *(kind(**common) for kind in kinds),
        # myFM has one thread, and none of these terms.
        mf.BayesianSVD(implicit=False, day_bias=False, ordinal=False, **common | {"n_threads": 1}),
    ]


def fit_header(first: str) -> None:
    header(
        first,
        "model",
        "fit",
        "with AVX2",
        "RMSE or NDCG",
        "peer",
        "its fit",
        "its score",
        "ratio",
        "with AVX2",
    )


def fit_row(label: str, model: Any, fold: Fold, peer: peers.Peer | None, name: str = "") -> float:
    ranks = isinstance(model, RANKING)
    with avx2():
        narrow = best_time(lambda: model.fit(fold.trainset())).seconds
    wide = best_time(lambda: model.fit(fold.trainset())).seconds
    beside = ["", "", "", "", ""]
    if peer:
        beside = [
            peer.name,
            duration(peer.seconds),
            f"{peer.score:.4f}",
            *(f"{peer.seconds / t:.1f}×" for t in (wide, narrow)),
        ]
    row(
        label,
        name or type(model).__name__,
        duration(wide),
        duration(narrow),
        f"{peers.score(model, fold, ranks):.4f}",
        *beside,
    )
    return wide


def _fit_rows(label: str, fold: Fold, models: list[Any]) -> None:
    ones, peer = fold.as_ones(), None
    for model in models:
        data = ones if isinstance(model, RANKING) else fold
        if not isinstance(model, mf.ALS1 | mf.IALS1):  # these share the last model's peer
            peer = peers.fastest(model, data)
        fit_row(label, model, data, peer)


def every_shape(data: Path) -> None:
    fit_header("data")
    _fit_rows("book_ratings", Fold.first(data / BOOKS), every_model(50, 10))
    for label, shape in SHAPES.items():
        _fit_rows(label, Fold.generated(*shape), every_model(50, 4))


def every_size(data: Path) -> None:
    fit_header("factors")
    fold = Fold.first(data / LARGE)
    for n_factors in 3, 20, 50, 100, 256:
        _fit_rows(str(n_factors), fold, every_model(n_factors, 10 if n_factors < 256 else 4))
