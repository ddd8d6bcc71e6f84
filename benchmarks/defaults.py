"""The default settings on every data set: thinned, rescaled and with rows repeated."""

import dataclasses
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

import surprise_mf as mf
from surprise_mf.data.table import Table, as_triples
from surprise_mf.data.trainset import ArrayTrainset
from surprise_mf.evaluation.baselines import BiasBaseline
from surprise_mf.models.registry import MODELS

from .harness import BOOKS, HALF, HISTORY, LARGE, SMALL, gowalla, header, rmse, row

# How far above the bias baseline a model may be. The others must only beat the mean.
_ALLOWED = {"TimeSVDpp": 1.01, "ALS": 1.01, "ALS1": 1.01, "BayesianSVD": 1.01, "MF": 1.04}
_SCALES = None, (0, 1), (1, 100), (-10, 10)


def _split(table: Table, share: float, copies: float = 1) -> tuple[ArrayTrainset, list]:
    """Four fifths of a random share of the rows to train on, repeated, and the rest to test on."""
    rows = np.random.default_rng(0).permutation(len(table))[: int(share * len(table))]
    test, train = np.split(rows, [len(rows) // 5])
    trained = table.select(np.resize(train, int(copies * len(train)))).renumbered()
    scale = float(table.ratings.min()), float(table.ratings.max())
    return ArrayTrainset(trained, scale), as_triples(table.select(test).to_raw_ratings())


def _moved(table: Table, scale: tuple | None) -> Table:
    if scale is None:
        return table
    ends = table.ratings.min(), table.ratings.max()
    return dataclasses.replace(table, ratings=np.interp(table.ratings, ends, scale))


def _table(path: Path) -> Table:
    return mf.load_ratings(path).build_full_trainset().table


def _marked(value: float, holds: bool, digits: int = 3) -> str:
    return f"{value:.{digits}f}" + ("" if holds else " **miss**")


def ratings(data: Path) -> None:
    kinds = {name: kind for name, kind in MODELS.items() if kind.task == "ratings"}
    print("RMSE as a multiple of the bias baseline's.\n")
    header("data", "share", "scale", "copies", "the mean", *kinds)
    for name, share in product((BOOKS, SMALL, HALF, LARGE), (1, 0.1)):
        table = _table(data / name)
        for scale, copies in [*product(_SCALES, [1]), (None, 1.25), ((1, 100), 2), (None, 10)]:
            if copies * share * len(table) > 2e6:
                continue
            trainset, testset = _split(_moved(table, scale), share, copies)
            mean, baseline = (rmse(BiasBaseline(n).fit(trainset), testset) for n in (0, 10))
            cells = []
            for model, kind in kinds.items():
                error = rmse(kind(random_state=0).fit(trainset), testset)
                holds = error < mean and error <= baseline * _ALLOWED.get(model, np.inf)
                cells.append(_marked(error / baseline, holds))
            row(name, share, scale or "own", copies, f"{mean / baseline:.3f}", *cells)


def _implicit_cases(data: Path) -> Iterator[tuple[str, ArrayTrainset, list]]:
    for name, share in product((BOOKS, HISTORY, SMALL, LARGE), (1, 0.1)):
        table = _table(data / name)
        counts = np.ceil(np.random.default_rng(0).pareto(0.7, len(table))).clip(max=1e9)
        yield f"{name}, {share}", *_split(table, share)
        yield "the same as counts", *_split(dataclasses.replace(table, ratings=counts), share)
        yield "the same, rows twice", *_split(table, share, 2)
    yield "Gowalla", *gowalla(data)


def lists(data: Path) -> None:
    kinds = mf.IALS, mf.IALS1, mf.RankALS, mf.NeighborIALS
    print("NDCG@10. A model misses if a paired test puts it below MostPopular.\n")
    header("data and share", "MostPopular", *(kind.__name__ for kind in kinds))
    for label, trainset, testset in _implicit_cases(data):
        popular, *others = (
            mf.ranking_metrics(kind(random_state=0).fit(trainset), testset, per_user=True)["ndcg"]
            for kind in (mf.MostPopular, *kinds)
        )
        holds = [(each - popular).mean() >= -2 * (each - popular).sem() for each in others]
        cells = (_marked(each.mean(), ok, 4) for each, ok in zip(others, holds, strict=True))
        row(label, f"{popular.mean():.4f}", *cells)
