"""Threads, and time and memory up to 100 million ratings. Peak memory needs Linux."""

import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

import surprise_mf as mf

from .harness import Fold, best_time, duration, header, row
from .shapes import SHAPES
from .targets import time_fold_in


def _fit_time(model: Any, fold: Fold) -> float:
    return best_time(lambda: model.fit(fold.trainset())).seconds


def threads(data: Path) -> None:
    header("10M ratings", "one thread", "two", "ratio")
    fold = Fold.generated(*SHAPES["10M ratings"])
    for kind in mf.MF, mf.SVD, mf.ALS, mf.ALS1, mf.IALS, mf.IALS1, mf.RankALS, mf.BayesianSVD:
        settings = {"n_epochs": 30} if kind is mf.BayesianSVD else {}
        one, two = (_fit_time(kind(n_threads=n, **settings), fold) for n in (1, 2))
        row(kind.__name__, duration(one), duration(two), f"{one / two:.2f}×")


def _memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _in_new_process(call: Callable, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(call, *arguments).result()


def _write(path: Path, n_users: int, n_items: int, n_ratings: int) -> None:
    """Skewed pairs in random order, a few of them repeated, rated by biases and noise."""
    rng = np.random.default_rng(0)
    weights = [rng.lognormal(0, sigma, n) for sigma, n in ((0.8, n_users), (1.2, n_items))]
    schema = pa.schema(dict.fromkeys(["user", "item", "rating"], pa.int64()))
    with csv.CSVWriter(str(path), schema) as writer:
        for _ in range(n_ratings // 10**6):
            users, items = (
                rng.permutation(np.repeat(np.arange(len(w)), rng.multinomial(10**6, w / w.sum())))
                for w in weights
            )
            ratings = (users % 2 + items % 3 + rng.normal(2, 0.8, 10**6)).round().clip(1, 5)
            writer.write(pa.table([users, items, ratings.astype(int)], schema=schema))


def _load_and_fit(path: Path, kind: type, n_threads: int) -> tuple:
    start = time.perf_counter()
    data = mf.load_ratings(path)
    trainset, loaded = data.build_full_trainset(), time.perf_counter()
    model = kind(n_threads=n_threads).fit(trainset)
    fitted = time.perf_counter()
    peak = _memory("VmHWM") - model.pu.nbytes - model.qi.nbytes
    fold_in = time_fold_in(model, data.build_full_trainset().table.item_ids.raw[:50])
    return loaded - start, fitted - loaded, peak, fold_in


def _top_ten() -> tuple[float, int]:
    model = mf.IALS(64, 1).fit(mf.make_ratings(200_000, 50_000, 6_000_000).build_full_trainset())
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = _memory("VmRSS")
    return best_time(partial(model.recommend_all, 10)).seconds, _memory("VmHWM") - before


def _fit_neighbors(path: Path) -> tuple[float, int]:
    trainset, start = mf.load_ratings(path, rating=False).build_full_trainset(), time.perf_counter()
    mf.NeighborIALS(random_state=0).fit(trainset)
    return time.perf_counter() - start, _memory("VmHWM")


def large_catalogue(data: Path) -> None:
    with TemporaryDirectory() as folder:
        _write(path := Path(folder, "events.csv"), 400_000, 200_000, 20_000_000)
        with path.open("a") as file:
            file.writelines(f"0,{item},1\n" for item in range(100_000))
        seconds, peak = _in_new_process(_fit_neighbors, path)
    print(
        "NeighborIALS on 20 million events, 200,000 items and one user with 100,000: "
        f"{duration(seconds)}, and {peak / 2**30:.2f} GiB at the peak."
    )


def hundred_million(data: Path) -> None:
    header(
        "ratings",
        "model",
        "threads",
        "load",
        "fit",
        "fit per rating",
        "peak bytes per rating",
        "`fold_in`",
    )
    with TemporaryDirectory() as folder:
        path = Path(folder, "ratings.csv")
        for shape in SHAPES["10M ratings"], (480_000, 17_770, 100_000_000):
            _write(path, *shape)
            for kind, n_threads in (mf.SVD, 1), (mf.SVD, 2), (mf.IALS, 2):
                load, fit, peak, fold_in = _in_new_process(_load_and_fit, path, kind, n_threads)
                per_rating = f"{fit / shape[2] * 1e9:.0f} ns", f"{peak / shape[2]:.1f}"
                row(
                    f"{shape[2] // 10**6}M",
                    kind.__name__,
                    n_threads,
                    duration(load),
                    duration(fit),
                    *per_rating,
                    duration(fold_in),
                )
    seconds, extra = _in_new_process(_top_ten)
    print(
        f"\nTop 10 for 200,000 users of 50,000 items: {duration(seconds)}, "
        f"{extra / 1e6:.0f} MB above the model."
    )
