"""Features: accuracy on warm and on new items beside tuned peers, and what they cost."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from surprise.model_selection import PredefinedKFold

import surprise_mf as mf
from surprise_mf.data.dataset import ArrayDataset
from surprise_mf.data.side_features import SideFeatures

from . import peers
from .harness import BOOKS, LARGE, SMALL, THREADS, Fold, best_time, folds, header, rmse, row


def _features(data: Path) -> dict[str, tuple[str, dict]]:
    def read(name: str, **options: Any) -> pd.DataFrame:
        return pd.read_csv(data / name, index_col=0, **options)

    films = {
        f"{side}_features": read(f"ml-100k/u.{side}", sep="|", header=None, encoding="latin-1")
        for side in ("user", "item")
    }
    books = read("book_info.dat", sep="\t")
    return {
        "ML-100K": (SMALL, films),
        "books, as published": (BOOKS, {"item_features": books}),
        # A reader's books share an author four times as often once the ids are moved by one.
        "books, ids aligned": (BOOKS, {"item_features": books.set_axis(books.index + 1)}),
    }


def _noise_like(frame: pd.DataFrame) -> pd.DataFrame:
    rng, count = np.random.default_rng(0), len(frame)
    columns = {"number": rng.normal(size=count), "flag": rng.integers(2, size=count)}
    columns |= {
        f"one of {n}": pd.Categorical(rng.integers(n, size=count)) for n in (20, count // 3)
    }
    return pd.DataFrame(columns | {"tags": rng.integers(50, size=(count, 3)).tolist()}, frame.index)


def warm(data: Path) -> None:
    sets, files = _features(data), (data / "ml-100k/u1.base", data / "ml-100k/u1.test")
    u1 = list(PredefinedKFold().split(mf.load_ratings(files)))
    header("data", "model", "without", "with noise", "with features", "time with them")
    for label, (name, frames) in [("ML-100K u1", sets["ML-100K"]), *sets.items()]:
        noise = {side: _noise_like(frame) for side, frame in frames.items()}
        for kind in (mf.BayesianSVD, mf.ALS, mf.IALS, mf.NeighborIALS)[: 1 if "u1" in label else 4]:
            ranks = kind.task == "lists"
            splits = folds(data / name, 1, rating=False) if ranks else folds(data / name)
            splits = [Fold(*split) for split in (u1 if "u1" in label else splits)]
            models = [kind(random_state=0, **each) for each in ({}, noise, frames)]
            scores = (
                np.mean([peers.score(model.fit(f.trainset()), f, ranks) for f in splits])
                for model in models
            )
            plain, full = (
                best_time(lambda m=m, f=splits[0]: m.fit(f.trainset())).seconds for m in models[::2]
            )
            row(label, kind.__name__, *(f"{s:.4f}" for s in scores), f"{full / plain:.2f}×")
    trainset, testset = folds(data / LARGE, 1)[0]
    error = rmse(mf.BayesianSVD(random_state=0).fit(trainset), testset)
    print(f"\nBayesianSVD has RMSE {error:.4f} on the first fold of ML-1M, which has no features.")


class _Cold:
    """A fifth of the items held out whole. Peers get the features as we encode them."""

    def __init__(self, data: Any, frames: dict) -> None:
        self.fold = Fold(*next(mf.ColdSplit(n_splits=1, random_state=0).split(data)))
        self.frames, table = frames, self.fold.table
        described = SideFeatures.of("items", frames["item_features"], table.item_ids)
        self.groups, rows = described.encoding.groups[1:], described.rows
        shape = len(described.ids), len(self.groups) + 1
        self.features = scipy.sparse.csr_matrix(rows[::-1], shape)[:, 1:]
        self.warm = self.features[: len(table.item_ids)]
        uids, iids, truth = zip(*self.fold.testset, strict=True)
        users, items = table.user_ids.find_all(uids), described.ids.find_all(iids)
        self.kept = (users >= 0) & (items >= 0)
        self.users, self.items = users[self.kept], items[self.kept]
        self.truth = np.array(truth)[self.kept]
        self.testset = [each for each, ok in zip(self.fold.testset, self.kept, strict=True) if ok]
        self.new = np.unique(self.items)

    def rmse(self, estimates: np.ndarray) -> float:
        return float(np.sqrt(np.mean((estimates.clip(*self.fold.scale) - self.truth) ** 2)))

    def ndcg(self, scores: np.ndarray) -> float:
        """For a score of each user for each new item."""
        hits = np.zeros(scores.shape, bool)
        hits[self.users, np.searchsorted(self.new, self.items)] = True
        best, counts = np.argsort(-scores, axis=1, kind="stable")[:, :10], hits.sum(axis=1)
        discounts = 1 / np.log2(np.arange(10) + 2)
        gains = np.take_along_axis(hits, best, 1) @ discounts
        return float(np.mean((gains / discounts.cumsum()[np.minimum(counts, 10) - 1])[counts > 0]))


def _cmfrec(cold: _Cold, penalty: float, weight: float) -> float:
    from cmfrec import CMF

    model = CMF(k=32, lambda_=penalty, w_item=weight, nthreads=THREADS, NA_as_zero_item=True)
    model.fit(cold.fold.matrix.tocoo(), I=cold.warm.tocoo())
    items = np.array([model.item_factors_cold(I=cold.features[i].toarray()[0]) for i in cold.new])
    dots = (model.A_[cold.users] * items[np.searchsorted(cold.new, cold.items)]).sum(axis=1)
    return cold.rmse(model.glob_mean_ + model.user_bias_[cold.users] + dots)


def _myfm_fit(cold: _Cold, rank: int, n_sweeps: int = 150) -> Callable[[], np.ndarray]:
    from myfm import MyFMRegressor, RelationBlock

    table, n_users = cold.fold.table, cold.fold.matrix.shape[0]
    users = scipy.sparse.identity(n_users, format="csr")
    own = scipy.sparse.eye(cold.features.shape[0], len(table.item_ids))
    items = scipy.sparse.hstack([own, cold.features], format="csr")
    shapes = [n_users, len(table.item_ids), *np.bincount(cold.groups)[1:]]

    def blocks(u: np.ndarray, i: np.ndarray) -> list:
        return [RelationBlock(u, users), RelationBlock(i, items)]

    settings = {"n_iter": n_sweeps, "n_kept_samples": n_sweeps * 7 // 8, "group_shapes": shapes}
    model = MyFMRegressor(rank).fit(
        None, table.ratings, blocks(table.users, table.items), **settings
    )
    return lambda: model.predict(None, blocks(cold.users, cold.items))


def _myfm(cold: _Cold, rank: int) -> float:
    return cold.rmse(_myfm_fit(cold, rank)())


def _lightfm(cold: _Cold, rank: int, n_epochs: int) -> float:
    from lightfm import LightFM

    model = LightFM(rank, loss="warp", item_alpha=1e-6, random_state=0)
    model.fit(cold.fold.matrix, item_features=cold.warm, epochs=n_epochs)
    biases, items = model.get_item_representations(cold.features[cold.new])
    return cold.ndcg(model.user_embeddings @ items.T + biases)


def _cosine(cold: _Cold, rarity: float, power: float) -> float:
    counts = np.asarray((cold.features != 0).sum(axis=0)).ravel()
    items = cold.features.multiply(np.log((cold.features.shape[0] + 1) / (counts + 1)) ** rarity)
    items = items.multiply(1 / (np.sqrt(items.power(2).sum(axis=1)) + 1e-12)).tocsr()
    cosines = (items[: cold.warm.shape[0]] @ items[cold.new].T).toarray().clip(0)
    return cold.ndcg(cold.fold.matrix @ cosines**power)


def _tuned(peer: Callable, grid: list[tuple], cold: _Cold, choose: Callable) -> str:
    """The score of the setting that does best on a fifth of the training items."""
    inner = _Cold(ArrayDataset(cold.fold.table, cold.fold.scale), cold.frames)
    best = choose(grid, key=lambda settings: peers.quietly(partial(peer, inner, *settings)))
    return f"{peers.quietly(partial(peer, cold, *best)):.4f}"


def new_items(data: Path) -> None:
    header("RMSE on new items", "ALS, no features", "ALS", "BayesianSVD", "cmfrec", "myFM")
    for label, (name, frames) in _features(data).items():
        cold, items = _Cold(mf.load_ratings(data / name), frames), frames["item_features"]
        models = (
            mf.ALS(random_state=0),
            *(kind(item_features=items, random_state=0) for kind in (mf.ALS, mf.BayesianSVD)),
        )
        row(
            label,
            *(f"{rmse(model.fit(cold.fold.trainset()), cold.testset):.4f}" for model in models),
            _tuned(_cmfrec, [(p, w) for p in (10, 30) for w in (0.3, 3, 30)], cold, min),
            _tuned(_myfm, [(4,), (16,)], cold, min),
        )
    print()
    header("NDCG@10 among new items", "IALS", "NeighborIALS", "LightFM", "cosine")
    for label, (name, frames) in _features(data).items():
        cold = _Cold(mf.load_ratings(data / name, rating=False), frames)
        models = (
            kind(item_features=frames["item_features"], random_state=0).fit(cold.fold.trainset())
            for kind in (mf.IALS, mf.NeighborIALS)
        )
        row(
            label,
            *(
                f"{mf.ranking_metrics(m, cold.testset, candidates='new')['ndcg']:.4f}"
                for m in models
            ),
            _tuned(_lightfm, [(f, n) for f in (32, 128) for n in (10, 30)], cold, max),
            _tuned(_cosine, [(r, p) for r in (0, 1) for p in (1, 2, 4)], cold, max),
        )
    cold = _Cold(mf.load_ratings(data / SMALL), frames := _features(data)["ML-100K"][1])
    model = mf.BayesianSVD(
        31, 100, False, False, n_threads=1, ordinal=False, item_features=frames["item_features"]
    )
    ours = best_time(lambda: model.fit(cold.fold.trainset())).seconds
    theirs = peers.quietly(partial(best_time, partial(_myfm_fit, cold, 31, 100))).seconds
    print(f"\nThe same model, on one thread each, fits {theirs / ours:.1f}× as fast as in myFM.")
