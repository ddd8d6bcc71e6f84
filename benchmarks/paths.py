"""Every call other than fit, and every command-line verb."""

import subprocess
import sys
from collections.abc import Callable
from copy import copy
from functools import partial
from importlib.util import find_spec
from itertools import starmap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import surprise

import surprise_mf as mf

from . import peers
from .harness import BOOKS, LARGE, Fold, best_time, duration, header, row
from .shapes import SHAPES, every_model
from .targets import time_fold_in

CALLS = (
    *("test", "predict", "predict_many", "recommend", "recommend_from", "recommend_all"),
    *("similar_items", "similar_users", "explain", "vectors", "fold_in", "fold_in_item", "forget"),
    *("save", "load"),
)
SOME = 50  # calls behind the time of one
BATCH = 2000  # users, at most, in recommend_all


def _known_pairs(fold: Fold) -> list[tuple]:
    return [row[:2] for row in fold.table.select(np.arange(SOME)).to_raw_ratings()]


def _predicting(model: Any, fold: Fold) -> dict[str, float]:
    pairs = _known_pairs(fold) * 20
    return {
        "test": best_time(partial(model.test, fold.testset)).seconds,
        "predict": best_time(lambda: [model.predict(*pair) for pair in pairs], len(pairs)).seconds,
    }


def _ours(model: Any, fold: Fold, path: Path) -> dict[str, float]:
    pairs, (uids, iids) = _known_pairs(fold), (ids.raw for ids in model.fitted.data.ids)
    columns = list(zip(*fold.testset, strict=True))[:2]
    repeated: dict[str, Callable] = {
        "recommend": lambda uid, _: model.recommend(uid),
        "recommend_from": lambda *_: model.recommend_from(iids[:50]),
        "similar_items": lambda _, iid: model.similar_items(iid),
        "similar_users": lambda uid, _: model.similar_users(uid),
        "explain": model.explain,
        "fold_in_item": lambda *_: copy(model).fold_in_item("new", uids[:50]),
    }
    once: dict[str, Callable] = {
        "predict_many": partial(model.predict_many, *columns),
        "recommend_all": partial(model.recommend_all, users=uids[:BATCH]),
        "vectors": model.vectors,
        "forget": lambda: copy(model).forget(uids[0]),
        "save": partial(model.save, path),
        "load": partial(mf.load, path),
    }
    times = _predicting(model, fold) | {k: best_time(call).seconds for k, call in once.items()}
    for name, call in repeated.items():
        times[name] = best_time(lambda call=call: list(starmap(call, pairs)), SOME).seconds
    return times | {"fold_in": time_fold_in(model, iids[:50])}


def _stock(fold: Fold, path: Path) -> dict[str, float]:
    model = surprise.SVD(50, 1).fit(fold.stock)
    return _predicting(model, fold) | {
        "save": best_time(partial(surprise.dump.dump, path, algo=model)).seconds,
        "load": best_time(partial(surprise.dump.load, path)).seconds,
    }


def _implicit(fold: Fold, path: Path) -> dict[str, float]:
    model, seen = peers.implicit(mf.IALS(50, 1), fold).model, fold.matrix
    pairs = list(
        zip(fold.table.users[:SOME].tolist(), fold.table.items[:SOME].tolist(), strict=True)
    )
    rows, users = {u: seen[u] for u, _ in pairs}, np.arange(min(BATCH, seen.shape[0]))
    new, batch = type(seen)(np.arange(seen.shape[1]) < 50, dtype=np.float32), seen[users]
    return {
        "recommend": best_time(
            lambda: [model.recommend(u, rows[u]) for u, _ in pairs], SOME
        ).seconds,
        "recommend_all": best_time(partial(model.recommend, users, batch)).seconds,
        "explain": best_time(lambda: [model.explain(u, seen, i) for u, i in pairs], SOME).seconds,
        "save": best_time(partial(model.save, str(path))).seconds,
        "load": best_time(partial(type(model).load, str(path))).seconds,
        "fold_in": best_time(
            lambda: [model.partial_fit_users([len(model.user_factors)], new) for _ in range(SOME)],
            SOME,
        ).seconds,
    }


def every_call(data: Path) -> None:
    header("data", "model", *CALLS)
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.npz")
        for label in BOOKS, LARGE, *SHAPES:
            fold = Fold.generated(*SHAPES[label]) if label in SHAPES else Fold.first(data / label)
            timings = {}
            for model in every_model(50, 1):
                if label not in SHAPES or type(model) in (mf.SVD, mf.IALS):
                    timings[type(model).__name__] = _ours(model.fit(fold.trainset()), fold, path)
            if find_spec("implicit"):
                timings["*implicit*"] = _implicit(fold.as_ones(), path)
            if label not in SHAPES:
                timings["*Surprise SVD*"] = _stock(fold, path)
            for name, times in timings.items():
                row(
                    label, name, *(duration(times[call]) if call in times else "" for call in CALLS)
                )


def commands(data: Path) -> None:
    header("command, with start-up", BOOKS, LARGE)
    with TemporaryDirectory() as folder:
        for command in (
            "--help",
            "compare FILE",
            "tune FILE",
            "fit FILE -o model",
            "recommend model 1",
            "recommend model --csv",
            "recommend model --from 1 2",
            "similar model 1",
            "explain model 1 1",
            "predict model FILE --csv",
            "fit FILE --start-from model -o model",
        ):
            times = []
            for name in BOOKS, LARGE:
                words = {"FILE": (data / name).resolve(), "model": Path(folder, name)}
                argv = [
                    sys.executable,
                    "-m",
                    "surprise_mf",
                    *(words.get(word, word) for word in command.split()),
                ]
                times.append(
                    best_time(
                        partial(subprocess.run, argv, check=True, capture_output=True)
                    ).seconds
                )
            row(f"`{command}`", *map(duration, times))
