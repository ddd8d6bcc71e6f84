"""Lists for many users skip the items that cannot reach them, and yet are exact."""

import numpy as np
import pytest
from helpers import trainset_of

from surprise_mf import SVD


@pytest.mark.parametrize("size", [1e-15, 1, 1e6])
@pytest.mark.parametrize("bias", [0, 0.1, 30])
@pytest.mark.parametrize("n_factors", [0, 1, 9])
def test_long_tailed_items_give_the_lists_of_single_calls(n_factors, bias, size, instruction_set):
    rng, n_users, n_items = np.random.default_rng(0), 70, 900
    rows = [(i % n_users, i, 3) for i in range(n_items)]
    model = SVD(n_factors, 0, random_state=0).fit(trainset_of(rows))
    units = size * rng.lognormal(0, 2, n_factors)
    model.pu = rng.normal(size=(n_users, n_factors)) / units * (rng.random((n_users, 1)) > 0.1)
    model.qi = (rng.normal(size=(n_items, n_factors)) * rng.lognormal(0, 2, (n_items, 1))).round()
    model.qi, model.bi = model.qi * units, bias * rng.normal(size=n_items).round(1)
    for options in {"n": 7}, {"n": 60, "candidates": range(0, n_items, 3)}:
        found = model.recommend_all(**options)
        wanted = [pair for u in range(n_users) for pair in model.recommend(u, **options)]
        assert list(zip(found["item"], found["score"], strict=True)) == wanted
