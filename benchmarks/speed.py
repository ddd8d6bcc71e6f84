"""Every speed target in one table, on the AVX2 kernels."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import surprise

import surprise_mf as mf

from . import peers
from .harness import (
    BOOKS,
    HALF,
    HISTORY,
    LARGE,
    SMALL,
    THREADS,
    Fold,
    avx2,
    best_time,
    duration,
    gowalla,
    header,
    rmse,
    row,
)

# users, items, ratings
_GENERATED = {"dense": (1000, 600, 422_000), "sparse": (200_000, 30_000, 1_500_000)}
_EVENTS = HISTORY, "Gowalla"  # which have no ratings to predict


def _versus(call: str, data: str, ours: float, peer: str, theirs: float, target: float) -> None:
    ratio = f"{theirs / ours:.2f}×" + " **miss**" * (theirs < target * ours)
    row(call, data, duration(ours), peer, duration(theirs), ratio, f"{target:.2g}×")


def _fit(model: Any, fold: Fold) -> float:
    return best_time(lambda: model.fit(fold.trainset())).seconds


def _each(call: Callable, arguments: list) -> float:
    return best_time(lambda: [call(*each) for each in arguments], len(arguments)).seconds


def _descent(label: str, fold: Fold) -> None:
    stock = peers.stock(mf.SVD(), fold).seconds if label in ("dense", LARGE) else 0
    for n_threads, targets in (1, (3.5, 20)), (THREADS, (4, 36)):
        model = mf.SVD(random_state=0, n_threads=n_threads)
        call = f"`SVD.fit`, {n_threads} thread(s)"
        ours = _fit(model, fold)
        _versus(call, label, ours, "LIBMF", peers.libmf(model, fold).seconds, targets[0])
        if stock:
            _versus(call, label, ours, "Surprise", stock, targets[1])


def _least_squares(label: str, fold: Fold) -> None:
    ones = fold.as_ones()
    for call, model, target in [
        ("`IALS.fit`", mf.IALS(64, popularity=False), 3),
        ("`IALS.fit`, with its holdout", mf.IALS(64), 2),
        ("`IALS.fit`, Cholesky", mf.IALS(64, solver="cholesky", popularity=False), 3),
        ("`IALS1.fit`", mf.IALS1(64, popularity=False), 2.5),
        ("`IALS1.fit`, 256 factors", mf.IALS1(256, 4, popularity=False), 2.5),
        ("`ALS1.fit`", mf.ALS1(64), 2.5),
        ("`ALS1.fit`, 256 factors", mf.ALS1(256, 4), 2.5),
    ]:
        model.n_threads, ranks = THREADS, model.task == "lists"
        if not ranks and label in _EVENTS:
            continue
        if ranks:  # as for the peer, the penalty is given and nothing is fitted on a holdout
            model.reg_row = peers.ials_penalty(ones)
        peer = peers.irspack(model, ones) if ranks else peers.cmfrec(model, fold)
        _versus(call, label, _fit(model, ones if ranks else fold), peer.name, peer.seconds, target)


def _threads(label: str, fold: Fold) -> None:
    for kind in mf.SVDpp, mf.TimeSVDpp:
        one, two = (kind(random_state=0, n_threads=n) for n in (1, THREADS))
        alone, together = _fit(one, fold), _fit(two, fold)
        errors = "RMSE {:.4f}, {:.4f}".format(*(rmse(m, fold.testset) for m in (two, one)))
        _versus(f"`{kind.__name__}.fit`", f"{label}; {errors}", together, "one thread", alone, 1.6)


def _single_calls(label: str, fold: Fold) -> None:
    rows, ones = fold.table.select(np.arange(2000)).to_raw_ratings(), fold.as_ones()
    pairs = [each[:3] for each in rows]
    for stock, kinds in [
        (surprise.SVD(50, 1), (mf.SVD, mf.ALS, mf.IALS, mf.BayesianSVD, mf.NeighborIALS)),
        (surprise.SVDpp(20, 0), (mf.SVDpp, mf.TimeSVDpp)),
    ]:
        theirs = _each(stock.fit(fold.stock).predict, pairs[: 2000 if stock.n_epochs else 200])
        for kind in kinds:
            model = kind(stock.n_factors, 2).fit(fold.trainset())
            ours, name = _each(model.predict, pairs), f"`{kind.__name__}"
            _versus(f"{name}.predict`", label, ours, f"Surprise {type(stock).__name__}", theirs, 1)
            if model.fitted.scorer.timed:
                users = [each[:1] for each in rows[:300]]
                timed = _each(partial(model.recommend, timestamp=rows[0][3]), users)
                plain = _each(model.recommend, users)
                _versus(f"{name}.recommend`, timed", label, timed, "untimed", plain, 1 / 1.3)

    model = mf.IALS(64, 2).fit(ones.trainset())
    peer, matrix = peers.implicit(model, ones).model, ones.matrix
    with TemporaryDirectory() as folder:
        ours_at, theirs_at = Path(folder, "ours.smf"), str(Path(folder, "theirs.npz"))
        times = peers.implicit_storage(peer, ones, theirs_at)
        for call, ours, theirs in zip(
            ("`save`", "`load`"), (model.save, mf.load), times, strict=True
        ):
            _versus(call, label, best_time(partial(ours, ours_at)).seconds, "implicit", theirs, 1)
    iids = fold.table.item_ids.raw[:50]
    new = type(matrix)(np.arange(matrix.shape[1]) < 50, dtype="f4")
    ours = _each(lambda: model.fold_in(f"new {len(model.fitted.scorer.pu)}", iids), [()] * 200)
    theirs = _each(lambda: peer.partial_fit_users([len(peer.user_factors)], new), [()] * 200)
    _versus("`fold_in`", label, ours, "implicit", theirs, 1)


def _start_up() -> None:
    cached = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as an installed package is
    with TemporaryDirectory() as folder:
        mf.IALS().fit(mf.make_ratings().build_full_trainset()).save(path := Path(folder, "m"))
        for label, *argv in (
            ("import surprise", "-c", "import surprise"),
            ("import surprise_mf", "-c", "import surprise_mf"),
            ("surprise-mf --help", "-m", "surprise_mf", "--help"),
            ("surprise-mf recommend MODEL USER", "-m", "surprise_mf", "recommend", path, "3"),
        ):
            run = partial(
                subprocess.run, [sys.executable, *argv], check=True, capture_output=True, env=cached
            )
            print(f"- `{label}` takes {duration(best_time(run).seconds)}.")


def every_target(data: Path) -> None:
    sets = {name: Fold.first(data / name) for name in (LARGE, SMALL, BOOKS, HALF, HISTORY)}
    sets |= {label: Fold.generated(*shape) for label, shape in _GENERATED.items()}
    sets["Gowalla"] = Fold(*gowalla(data))
    header("call", "data", "ours", "peer", "its time", "ratio", "target")
    with avx2():
        for section, labels in [
            (_descent, (LARGE, SMALL, BOOKS, *_GENERATED)),
            (_least_squares, (LARGE, SMALL, BOOKS, *_GENERATED, *_EVENTS)),
            (_threads, (HALF, SMALL, "sparse")),
            (_single_calls, (SMALL, "Gowalla")),
        ]:
            for label in labels:
                section(label, sets[label])
        print(f"\nThis LIBMF is {peers.libmf_build()}.\n")
        _start_up()
