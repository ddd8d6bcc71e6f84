import numpy as np
import pandas as pd
import surprise
from numpy.testing import assert_allclose

import surprise_mf
from surprise_mf.data.rows import Rows

EXPORTS = [getattr(surprise_mf, name) for name in surprise_mf.__all__]
MODELS = [x for x in EXPORTS if isinstance(x, type) and issubclass(x, surprise.AlgoBase)]
WITHOUT_FACTORS = surprise_mf.MostPopular, surprise_mf.Trending
FACTOR_MODELS = [kind for kind in MODELS if kind not in WITHOUT_FACTORS]
RANKING_MODELS = tuple(kind for kind in MODELS if kind.task == "lists" and not kind.needs_order)
ALS_FAMILY = surprise_mf.ALS, surprise_mf.ALS1, *RANKING_MODELS


def quick(kind, **parameters):
    """A small model. One without factors has no sizes to set."""
    sizes = {"n_factors": 6, "n_epochs": 8} | parameters
    if issubclass(kind, WITHOUT_FACTORS):
        sizes = {
            name: value for name, value in sizes.items() if name not in ("n_factors", "n_epochs")
        }
    return kind(**{"random_state": 0} | sizes)


def stock_dataset(rows, scale=(1, 5)):
    frame = pd.DataFrame([row[:3] for row in rows], columns=list("uir"), dtype=object)
    return surprise.Dataset.load_from_df(frame, surprise.Reader(rating_scale=scale))


def trainset_of(rows, scale=(1, 5)):
    return stock_dataset(rows, scale).build_full_trainset()


def random_rows(seed, n_users, n_items, count, values=(1, 2, 3, 4, 5)):
    """Pairs may repeat."""
    rng = np.random.default_rng(seed)
    columns = rng.integers(n_users, size=count), rng.integers(n_items, size=count)
    return list(zip(*(c.tolist() for c in (*columns, rng.choice(values, count))), strict=True))


def estimates(algo, testset):
    return np.array([prediction.est for prediction in algo.test(testset)])


def rmse(algo, testset):
    return surprise.accuracy.rmse(algo.test(testset), verbose=False)


def tastes(seed, n_users=400, n_items=300, count=25, groups=12):
    """(user, item) likes, mostly in one of several groups of items, and skewed to popular ones."""
    rng = np.random.default_rng(seed)
    popularity, rows = rng.lognormal(0, 1, n_items), []
    for user in range(n_users):
        chances = popularity * np.where(np.arange(n_items) % groups == user % groups, 15, 1)
        rows += [(user, int(i)) for i in rng.choice(n_items, count, False, chances / chances.sum())]
    return [rows[k] for k in rng.permutation(len(rows))]


def assert_gaussian(draws, precision, rhs):
    covariance = np.linalg.inv(precision)
    deviations = np.sqrt(np.diag(covariance))
    assert_allclose((np.mean(draws, axis=0) - covariance @ rhs) / deviations, 0, atol=0.12)
    assert_allclose(
        (np.cov(np.transpose(draws)) - covariance) / np.outer(deviations, deviations), 0, atol=0.12
    )


def dense_rows(matrix):
    users, items = np.nonzero(matrix)
    starts = np.searchsorted(users, np.arange(len(matrix) + 1)).astype(np.int64)
    return Rows(starts, items.astype(np.intc), matrix[users, items].astype(float))
