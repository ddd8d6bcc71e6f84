"""Other libraries, each set up as our model is. Their input is built before the clock starts."""

import contextlib
import copy
import io
import os
import subprocess
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import surprise

import surprise_mf as mf
from surprise_mf.data.values import chance_level

from .harness import THREADS, Fold, best_time, rmse


class Peer(NamedTuple):
    name: str
    seconds: float
    score: float
    model: Any


def score(model: Any, fold: Fold, ranks: bool) -> float:
    return mf.ranking_metrics(model, fold.testset)["ndcg"] if ranks else rmse(model, fold.testset)


def quietly(call: Callable[[], Any]) -> Any:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return call()


def _quietly(fit: Callable[[], Any]) -> tuple[float, Any]:
    return quietly(lambda: best_time(fit))


def used(ours: Any) -> SimpleNamespace:
    """Our model's parameters on five stars, with none left as None."""
    model = copy.copy(ours).fit(mf.make_ratings(60, 40).build_full_trainset())
    return SimpleNamespace(**vars(ours) | model.chosen | {"biased": ours.biased})


def stock(ours: Any, fold: Fold) -> Peer:
    names = "n_factors", "n_epochs", "lr_all", "reg_all"
    settings = {name: getattr(used(ours), name) for name in names}
    if isinstance(ours, mf.SVDpp):
        model = surprise.SVDpp(**settings, cache_ratings=True, random_state=0)
    else:
        model = surprise.SVD(**settings, biased=ours.biased, random_state=0)
    trainset = fold.stock
    return Peer(
        "Surprise", best_time(lambda: model.fit(trainset)).seconds, rmse(model, fold.testset), model
    )


def cornac(ours: Any, fold: Fold) -> Peer:
    from cornac.data import Dataset
    from cornac.models import MF

    ours, table = used(ours), fold.table
    columns = (
        table.users.astype(np.int64),
        table.items.astype(np.int64),
        table.ratings.astype(float),
    )
    data = Dataset(*fold.matrix.shape, table.user_ids.index, table.item_ids.index, columns)
    settings = {"learning_rate": ours.lr_all, "lambda_reg": ours.reg_all, "use_bias": ours.biased}
    seconds, model = _quietly(
        lambda: MF(k=ours.n_factors, max_iter=ours.n_epochs, num_threads=THREADS, **settings).fit(
            data
        )
    )
    biases = (model.u_biases, model.i_biases) if ours.biased else ()
    return Peer(
        "cornac",
        seconds,
        score(fold.model_of(model.u_factors, model.i_factors, *biases), fold, False),
        model,
    )


def libmf(ours: Any, fold: Fold) -> Peer:
    """LIBMF has no biases, and keeps a learning rate for each row."""
    engine, table = quietly(lambda: import_module("libmf.mf")), fold.table
    rows = np.column_stack([table.users, table.items, table.ratings]).astype(np.float32)
    settings = {"k": ours.n_factors, "nr_iters": used(ours).n_epochs, "nr_threads": ours.n_threads}
    model = engine.MF(nr_bins=20, lambda_p1=0, lambda_q1=0, quiet=True, **settings)
    model._options.lambda_p2 = model._options.lambda_q2 = 0.1
    seconds = best_time(lambda: model.fit(rows)).seconds
    factors = np.nan_to_num(model.p_factors()), np.nan_to_num(model.q_factors())
    return Peer("LIBMF", seconds, score(fold.model_of(*factors), fold, False), model)


def libmf_build() -> str:
    """Its package is scalar unless it is built with flags, as docs/benchmarks.md shows."""
    path = quietly(lambda: import_module("libmf.mf")).compiled_src
    code = subprocess.run(["objdump", "-d", path], capture_output=True, check=True).stdout
    return "built with AVX" if b"%ymm" in code else "built without AVX"


def cmfrec(ours: Any, fold: Fold) -> Peer:
    from cmfrec import CMF

    n_epochs = used(ours).n_epochs
    matrix, penalty = fold.matrix.tocoo(), 0.8 * chance_level(fold.trainset().by_user)
    settings = {
        "use_cg": True,
        "finalize_chol": False,
        "use_float": True,
        "precompute_for_predictions": False,
    }
    seconds, model = _quietly(
        lambda: CMF(
            k=ours.n_factors, niter=n_epochs, lambda_=penalty, nthreads=THREADS, **settings
        ).fit(matrix)
    )
    scored = fold.model_of(model.A_, model.B_, model.user_bias_, model.item_bias_)
    return Peer("cmfrec", seconds, score(scored, fold, False), model)


def ials_penalty(fold: Fold) -> float:
    # Near the peers' best on all-ones data at confidence 2: about 21 on ML-100K, 34 on ML-1M.
    return 1.3 * chance_level(fold.trainset().by_user)


def implicit(ours: Any, fold: Fold) -> Peer:
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    matrix, penalty, n_epochs = 2 * fold.matrix, ials_penalty(fold), used(ours).n_epochs

    def fit() -> Any:
        model = AlternatingLeastSquares(
            ours.n_factors,
            penalty,
            iterations=n_epochs,
            use_cg=ours.solver != "cholesky",
            num_threads=THREADS,
            random_state=0,
        )
        model.fit(matrix, show_progress=False)
        return model

    with threadpool_limits(1, "blas"):
        seconds, model = _quietly(fit)
    return Peer(
        "implicit",
        seconds,
        score(fold.model_of(model.user_factors, model.item_factors), fold, True),
        model,
    )


def implicit_storage(model: Any, fold: Fold, path: str) -> tuple[float, float]:
    """The times to save and to load what our file holds: the factors, ratings and ids, flushed."""
    ids = [np.array(side.raw) for side in (fold.table.user_ids, fold.table.item_ids)]
    paths = path, f"{path}.ratings.npz", f"{path}.ids.npz"

    def save() -> None:
        model.save(paths[0])
        scipy.sparse.save_npz(paths[1], fold.matrix, compressed=False)
        np.savez(paths[2], *ids)
        for each in paths:
            with open(each, "r+b") as file:
                os.fsync(file.fileno())

    def load() -> tuple:
        lists = [side.tolist() for side in np.load(paths[2]).values()]
        indexes = [dict(zip(raw, range(len(raw)), strict=True)) for raw in lists]
        return type(model).load(paths[0]), scipy.sparse.load_npz(paths[1]), indexes

    return best_time(save).seconds, best_time(load).seconds


def irspack(ours: Any, fold: Fold) -> Peer:
    from irspack import IALSRecommender

    settings = {"alpha0": 1.0, "reg": ials_penalty(fold), "nu": 0.0, "n_threads": THREADS}
    settings["loss_type"] = "ORIGINAL"  # the objective that implicit and we minimise
    settings["solver_type"] = "CHOLESKY" if ours.solver == "cholesky" else "CG"
    matrix, n_epochs = fold.matrix, used(ours).n_epochs
    seconds, model = _quietly(
        lambda: IALSRecommender(matrix, ours.n_factors, train_epochs=n_epochs, **settings).learn()
    )
    return Peer(
        "irspack",
        seconds,
        score(fold.model_of(model.get_user_embedding(), model.get_item_embedding()), fold, True),
        model,
    )


def myfm(ours: Any, fold: Fold) -> Peer:
    from myfm import MyFMRegressor

    n_users, n_items = fold.matrix.shape

    def one_hot(users: np.ndarray, items: np.ndarray) -> Any:
        columns = np.column_stack([users.clip(0), items.clip(0) + n_users]).ravel()
        known = np.column_stack([users >= 0, items >= 0]).ravel().astype(float)
        return scipy.sparse.csr_matrix(
            (known, columns, np.arange(0, len(columns) + 1, 2)), (len(users), n_users + n_items)
        )

    design, kept = one_hot(fold.table.users, fold.table.items), ours.n_epochs - ours.n_epochs // 8
    settings = {"n_iter": ours.n_epochs, "n_kept_samples": kept, "group_shapes": [n_users, n_items]}
    seconds, model = _quietly(
        lambda: MyFMRegressor(ours.n_factors).fit(design, fold.table.ratings, **settings)
    )
    uids, iids, truth = zip(*fold.testset, strict=True)
    estimates = model.predict(
        one_hot(fold.table.user_ids.find_all(uids), fold.table.item_ids.find_all(iids))
    )
    return Peer(
        "myFM", seconds, np.sqrt(np.mean((estimates.clip(*fold.scale) - truth) ** 2)), model
    )


def fastest(ours: Any, fold: Fold) -> Peer | None:
    """Of the installed peers that have this model."""
    peers = {
        "MF": [cornac],
        "SVD": [cornac],
        "ALS": [cmfrec],
        "ALS1": [cmfrec],
        "IALS": [irspack, implicit],
        "IALS1": [irspack, implicit],
        "BayesianSVD": [myfm] if len(fold.table) * ours.n_factors < 5e7 else [],  # else minutes
    }.get(type(ours).__name__, [])
    runs = [peer(ours, fold) for peer in peers if find_spec(peer.__name__)]
    if not runs and type(ours) in (mf.MF, mf.SVD, mf.SVDpp):
        # Stock takes minutes beyond this, and its SVD++ is quadratic in a user's ratings.
        per_rating = np.square(np.diff(fold.matrix.indptr), dtype=float).sum() / len(fold.table)
        if len(fold.table) * (per_rating if type(ours) is mf.SVDpp else 30) < 5e7:
            runs = [stock(ours, fold)]
    return min(runs, key=lambda peer: peer.seconds, default=None)
