"""The Gibbs sampler against posteriors known in closed form, and BayesianSVD on planted data."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_gaussian, dense_rows, estimates, rmse, trainset_of
from numpy.testing import assert_allclose
from surprise.model_selection import train_test_split

from surprise_mf import ALS, BayesianSVD, load_ratings, make_ratings
from surprise_mf.kernels.least_squares.problems import biases_lifted
from surprise_mf.kernels.threads import ThreadPool
from surprise_mf.training.bayesian import gibbs


@pytest.mark.parametrize("n_ratings", [2, 30])
@pytest.mark.parametrize("side", [0, 1])
def test_a_row_is_drawn_from_its_gaussian(side, n_ratings, instruction_set):
    rng, f = np.random.default_rng(0), 10
    matrix = rng.normal(size=(1, n_ratings) if side == 0 else (n_ratings, 1))
    sampler = gibbs.Sampler(
        dense_rows(matrix), matrix.shape[1], None, f, False, np.random.RandomState(0), ThreadPool(1)
    )
    own, other = sampler.sides[side], sampler.sides[1 - side]
    other.rows[:, : f + 1], own.priors[:, : f + 1] = (
        rng.normal(size=(n_ratings, f + 1)),
        rng.normal(size=f + 1),
    )
    own.precisions, sampler.noise_precisions = (
        rng.uniform(1, 4, f + 1),
        rng.uniform(1, 4, len(matrix)),
    )
    design = np.column_stack([other.rows[:, :f], np.ones(n_ratings)])
    targets, weighted = matrix.ravel() - other.rows[:, f], design.T * sampler.noise_precisions
    draws = []
    with biases_lifted(other.rows, f) as biases:
        for _ in range(25_000):  # overshooting draws are far from independent
            sampler._draw_rows(side, sampler._problems(side, biases))
            draws.append(own.rows[0, : f + 1].copy())
    precision = weighted @ design + np.diag(own.precisions)
    assert_gaussian(
        draws[50:], precision, weighted @ targets + own.precisions * own.priors[0, : f + 1]
    )


def test_the_whole_chain_on_a_linear_model(monkeypatch):
    """With no factors and fixed precisions, all the other unknowns are jointly Gaussian."""
    monkeypatch.setattr(
        gibbs, "draw_precision", lambda rng, count, squares: np.full(np.shape(squares), 3.0)
    )
    monkeypatch.setattr(gibbs.Sampler, "_draw_noise", lambda self, squares: None)
    matrix = np.array([[1.0, -0.5, 0], [0, 2.0, 0.3], [-1.0, 0.7, 1.5]])
    rows, slots = dense_rows(matrix), np.array([0, 1, 2, 2, 3, 3, 4], np.intc)
    sampler = gibbs.Sampler(rows, 3, slots, 0, True, np.random.RandomState(0), ThreadPool(1))
    draws = []
    for _ in range(12_000):
        sampler.sweep()
        draws.append(np.concatenate([side.rows[:, 0] for side in sampler.sides] + [sampler.days]))

    prior = np.eye(11) / 3
    for block, rated in (slice(0, 3), matrix != 0), (slice(3, 6), matrix.T != 0):
        weights = rated / np.sqrt(rated.sum(axis=1, keepdims=True))
        prior[block, block] += (1 + weights @ weights.T) / 3
    design = np.hstack([np.eye(3)[rows.owners()], np.eye(3)[rows.columns], np.eye(5)[slots]])
    assert_gaussian(
        draws[100:], np.linalg.inv(prior) + 2 * design.T @ design, 2 * design.T @ rows.values
    )


@pytest.fixture(scope="module")
def planted():
    """Continuous ratings, whose noise has deviation 0.3 for even users and 0.6 for odd ones."""
    rng = np.random.default_rng(0)
    full = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 100)) / 2
    full += rng.normal(size=full.shape) * np.tile([0.3, 0.6], 100)[:, None]
    return train_test_split(load_ratings(full * (rng.random(full.shape) < 0.5)), random_state=0)


def test_intervals_cover_and_follow_each_users_noise(planted):
    model = BayesianSVD(8, random_state=0).fit(planted[0])
    frame = pd.DataFrame(
        [(p.uid % 2, abs(p.est - p.r_ui), p.details["std"]) for p in model.test(planted[1])]
    )
    assert 0.87 < (frame[1] < 1.645 * frame[2]).mean() < 0.93
    assert_allclose(frame.groupby(0)[2].mean(), [0.34, 0.6], atol=0.06)
    assert model.predict("nobody", 0).details["std"] > frame[2].mean()


def test_many_sweeps_keep_the_size_and_the_accuracy(planted):
    short, long = (BayesianSVD(4, n, random_state=0).fit(planted[0]) for n in (100, 900))
    assert long.pu.shape == short.pu.shape
    assert rmse(long, planted[1]) < rmse(short, planted[1]) + 0.002


def test_any_scale_gives_the_same_model(split):
    rows = split[0].build_testset()
    plain, moved = (
        BayesianSVD(4, 20, random_state=0, dtype="f8").fit(
            trainset_of([(u, i, a * r + b) for u, i, r in rows], (a + b, 5 * a + b))
        )
        for a, b in ((1, 0), (500, -2000))
    )
    assert_allclose(estimates(moved, split[1]), 500 * estimates(plain, split[1]) - 2000, atol=1e-4)


def test_day_biases_help():
    trainset, testset = train_test_split(make_ratings(150, 150, 12_000, drift=0.5), random_state=0)
    with_days, without = (
        rmse(BayesianSVD(7, 60, day_bias=on, random_state=0).fit(trainset), testset)
        for on in (True, False)
    )
    assert with_days < without - 0.03


def test_very_sparse_data():
    trainset, testset = train_test_split(make_ratings(3000, 2000, 7000), random_state=0)
    assert (
        rmse(BayesianSVD(n_epochs=80, random_state=0).fit(trainset), testset)
        < rmse(ALS(0).fit(trainset), testset) + 0.01
    )
