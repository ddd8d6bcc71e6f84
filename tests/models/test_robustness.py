"""Odd shapes, limits, signals, forks, threads and leaks."""

import gc
import multiprocessing
import platform
import shutil
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import quick, random_rows, trainset_of
from numpy.testing import assert_array_equal

import surprise_mf
from surprise_mf import IALS, SVD, load_ratings, make_ratings
from surprise_mf.data.rows import Rows
from surprise_mf.kernels import numeric
from surprise_mf.kernels.threads import ThreadPool, usable_threads


@pytest.mark.filterwarnings("ignore:.*diverged")
@pytest.mark.parametrize("seed", range(12))
def test_random_shapes(kind, seed, instruction_set):
    rng = np.random.default_rng(seed)
    n_users, n_items, count, n_factors = (2 ** rng.uniform(0, [7, 7, 10, 7.2])).astype(int).tolist()
    frame = pd.DataFrame(random_rows(seed, n_users, n_items, count))
    frame[3] = 10**9 + rng.integers(10**6, size=count)
    trainset = load_ratings(frame).build_full_trainset()
    options = {"n_threads": seed % 3 + 1, "dtype": ["f4", "f8"][seed % 2]}
    if kind.__name__ in ("ALS", "IALS") and seed % 4 > 1:
        options["solver"] = "cholesky"
    model = quick(kind, n_factors=n_factors, n_epochs=2, **options).fit(trainset)
    model.fold_in("new", [(frame[1][0], frame[2][0])])
    lists = model.recommend_all(5, include_seen=True)
    assert len(lists) == (trainset.n_users + 1) * min(5, trainset.n_items)
    assert np.isfinite(lists["score"]).all()
    assert lists["score"].tolist()[-1] == model.recommend("new", 5, include_seen=True)[-1][1]


@pytest.mark.factors
def test_a_model_too_large_for_memory_is_refused(kind, split, monkeypatch):
    import psutil

    trainset = load_ratings(pd.DataFrame({"user": range(50_000), "item": 0})).build_full_trainset()
    monkeypatch.setattr(psutil, "virtual_memory", lambda: type("Memory", (), {"available": 2**28}))
    with pytest.raises(MemoryError, match="Lower n_factors"):
        kind(n_factors=4096).fit(trainset)


@pytest.mark.parametrize("item", [-1, 99, 2**40, "x"])
def test_a_tampered_trainset_is_refused(item):
    trainset = trainset_of([(1, 1, 3), (2, 2, 4)])
    trainset.ur[0].append((item, 3.0))
    with pytest.raises(ValueError, match="trainset"):
        SVD().fit(trainset)


def test_tampered_factors_are_refused(split):
    for name, change in ("qi", np.s_[:-5]), ("qi", np.s_[:, :2]), ("bi", np.s_[:3]):
        model = quick(SVD).fit(split[0])
        setattr(model, name, getattr(model, name)[change])
        with pytest.raises(ValueError, match="factors differ|one row per item"):
            model.recommend_all()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.factors
def test_ctrl_c_stops_a_refit_and_keeps_the_old_model(kind):
    trainset = make_ratings(2000, 1000, 80_000).build_full_trainset()
    model, threads = quick(kind, n_epochs=1, n_threads=2).fit(trainset), threading.active_count()
    before, model.n_epochs = model.recommend(3), 10**9
    timer = threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        model.fit(trainset)
    signal.signal(signal.SIGINT, previous)
    timer.join()
    assert threading.active_count() <= threads
    assert model.recommend(3) == before


def test_a_failing_task_releases_those_that_wait():
    def task(index):
        if index:
            pool.wait_for(index - 1)
        raise KeyError(index)

    with ThreadPool(3) as pool, pytest.raises(KeyError, match="0"):
        pool.map(task, [(k,) for k in range(9)])


def threaded_factors():
    return quick(IALS, n_threads=2).fit(make_ratings().build_full_trainset()).qi


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fit_after_fork():
    in_parent = threaded_factors()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(threaded_factors).get(60), in_parent)


def test_serving_from_several_threads(model, split):
    def answers(row):
        return model.predict(*row), model.recommend(row[0]), model.test([row])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answers, split[1][:200])) == list(map(answers, split[1][:200]))


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_share_the_cores(backend):
    count = joblib.cpu_count()
    shares = joblib.Parallel(count, backend)(joblib.delayed(usable_threads)(None) for _ in range(2))
    assert shares == [1, 1]


def test_fits_leak_nothing(kind):
    trainset = make_ratings(30, 20).build_full_trainset()
    testset, model, sizes = trainset.build_testset(), quick(kind, n_epochs=1), []
    tracemalloc.start()
    for _ in range(3):
        for _ in range(30):
            model.fit(trainset).test(testset)
            model.recommend(3)
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] - sizes[1] < 30 * 500


def test_kernels_restore_denormals(split):
    assert (
        not SVD(n_epochs=200, reg_all=100).fit(split[0]).qi.any() or "x86" not in platform.machine()
    )
    assert np.float32(1e-38) / np.float32(10) > 0


def test_top_n_memory_is_not_users_times_items():
    model = quick(SVD, n_epochs=0).fit(make_ratings(20_000, 20_000, 100_000).build_full_trainset())
    tracemalloc.start()
    model.recommend_all(10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


def test_merging_repeats_in_parts():
    rng = np.random.default_rng(0)
    rows = Rows(
        np.arange(0, 9_000_001, 3000),
        rng.integers(50, size=9_000_000, dtype=np.intc),
        np.ones(9_000_000),
    )
    merged = rows.distinct(50, "sum")
    columns, totals = merged.row(2999)
    assert_array_equal(totals, np.bincount(rows.row(2999)[0])[columns])
    assert merged.values.sum() == 9_000_000


def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("SURPRISE_MF_ISA", "mmx")
    with pytest.raises(ValueError, match="this CPU runs only"):
        numeric.__wrapped__("float32")


def test_an_unbuilt_checkout_says_how_to_build(tmp_path):
    shutil.copytree(
        Path(surprise_mf.__file__).parent,
        tmp_path / "unbuilt",
        ignore=shutil.ignore_patterns("*.so", "*.pyd"),
    )
    done = subprocess.run(
        [sys.executable, "-c", "import unbuilt"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "pip install -e ." in done.stderr.splitlines()[-1]
