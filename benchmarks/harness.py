"""Timing, folds and tables."""

import dataclasses
import gc
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import surprise
from surprise.model_selection import KFold, PredefinedKFold

import surprise_mf as mf
from surprise_mf.data.table import as_triples
from surprise_mf.data.trainset import ArrayTrainset
from surprise_mf.kernels import numeric
from surprise_mf.kernels.cpu import instruction_sets

THREADS = 2
BOOKS, SMALL, LARGE, HALF = "book_ratings.dat", "ml-100k.data", "ml-1m.tsv", "ml-1m-half.dat"
HISTORY = "book_history.dat"


class Timed(NamedTuple):
    seconds: float
    result: Any


def best_time(call: Callable[[], Any], each: int = 1) -> Timed:
    """The best of three runs, or of as many as start within five seconds. `each` divides it."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 5:
        result = None
        gc.collect()
        time.sleep(0.15)  # BLAS and OpenMP threads spin for a while after a peer's call
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return Timed(min(times) / each, result)


@contextmanager
def avx2() -> Iterator[None]:
    """Our AVX2 kernels, where the CPU has them."""
    os.environ["SURPRISE_MF_ISA"] = instruction_sets()[:2][-1]
    numeric.cache_clear()
    yield
    del os.environ["SURPRISE_MF_ISA"]
    numeric.cache_clear()


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def row(*cells: Any) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    row(*cells)
    print("|" + "---|" * len(cells))


def folds(path: Path, count: int = 5, **options: Any) -> list[tuple]:
    return list(islice(KFold(5, random_state=0).split(mf.load_ratings(path, **options)), count))


def gowalla(data: Path) -> tuple[ArrayTrainset, list]:
    files = data / "gowalla/train.txt", data / "gowalla/test.txt"
    return next(PredefinedKFold().split(mf.load_ratings(files, layout="lists")))


def stock_data(path: Path) -> surprise.Dataset:
    books = path.name == BOOKS
    reader = surprise.Reader(rating_scale=(1, 10 if books else 5), skip_lines=int(books))
    return surprise.Dataset.load_from_file(path, reader)


def rmse(algo: surprise.AlgoBase, testset: list) -> float:
    return surprise.accuracy.rmse(algo.test(testset), verbose=False)


class Fold:
    """One split, in the form that each library takes."""

    def __init__(self, trainset: ArrayTrainset, testset: list) -> None:
        self.table, self.scale, self.testset = trainset.table, trainset.rating_scale, testset

    @classmethod
    def first(cls, path: Path, **options: Any) -> "Fold":
        return cls(*folds(path, 1, **options)[0])

    @classmethod
    def generated(cls, *shape: int) -> "Fold":
        """Tests on 2,000 ratings, which make_ratings has in random order."""
        table = mf.make_ratings(*shape).build_full_trainset().table
        testset = as_triples(table.select(np.arange(2000)).to_raw_ratings())
        return cls(
            ArrayTrainset(table.select(np.arange(2000, len(table))).renumbered(), (1, 5)), testset
        )

    def trainset(self) -> ArrayTrainset:
        """A fresh one, so that a timed fit includes sorting the ratings."""
        return ArrayTrainset(self.table, self.scale)

    def as_ones(self) -> "Fold":
        table = dataclasses.replace(self.table, ratings=np.ones_like(self.table.ratings))
        return Fold(ArrayTrainset(table, (1, 1)), self.testset)

    @cached_property
    def stock(self) -> surprise.Trainset:
        data = surprise.Dataset(surprise.Reader(rating_scale=self.scale))
        return data.construct_trainset(self.table.to_raw_ratings())

    @cached_property
    def matrix(self) -> scipy.sparse.csr_matrix:
        return scipy.sparse.csr_matrix((self.table.ratings, (self.table.users, self.table.items)))

    def model_of(self, pu: Any, qi: Any, bu: Any = None, bi: Any = None) -> mf.SVD:
        """A peer's factors in one of our models, so that the same code scores both."""
        model = mf.SVD(1, 0, biased=bu is not None).fit(self.trainset())
        model.pu, model.qi = (np.ascontiguousarray(side, np.float32) for side in (pu, qi))
        if bu is not None:
            model.bu, model.bi = np.float32(bu), np.float32(bi)
        return model
