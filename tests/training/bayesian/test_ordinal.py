"""The ordered probit against a naive sampler, and its probabilities on planted data."""

import numpy as np
import pytest
from helpers import estimates, quick, rmse, trainset_of
from numpy.testing import assert_allclose
from scipy.stats import kstest, norm, truncnorm
from surprise.model_selection import train_test_split

from surprise_mf import BayesianSVD, load_ratings
from surprise_mf.data.rows import Rows
from surprise_mf.kernels.threads import ThreadPool
from surprise_mf.training.bayesian.ordinal import Ordinal


def one_user(classes, scores, n_levels, dtype=float):
    """The user's Ordinal, and a function that redraws it around fixed scores."""
    count = len(classes)
    rows = Rows(
        np.array([0, count]), np.arange(count, dtype=np.intc)[::-1].copy(), np.zeros(count, dtype)
    )
    ordinal = Ordinal((rows, rows.transpose(count)), np.uint8(classes), n_levels, None)
    ordinal._draw_prior, rng = lambda rng: None, np.random.default_rng(0)

    def draw(precision):
        ordinal.errors[:] = ordinal.latents[0] - scores
        ordinal.draw(np.array([precision]), np.zeros(0, dtype), rng, ThreadPool(1))

    return ordinal, draw


@pytest.mark.parametrize("score", [-4.0, 0.3, 3.0])
def test_latent_values_are_truncated_normal(score, instruction_set):
    classes = np.arange(9000) % 3
    ordinal, draw = one_user(classes, score, 3, np.float32)
    draw(1.0)
    assert (ordinal.latents[1][::-1] == ordinal.latents[0]).all()
    for c in range(3):
        law = truncnorm(*(ordinal.cuts[0, c : c + 2] - score), loc=score)
        assert kstest(ordinal.latents[0][classes == c], law.cdf).statistic < 0.035


def test_cuts_follow_the_posterior_of_a_naive_sampler():
    rng = np.random.default_rng(1)
    scores = rng.normal(size=30)
    classes = np.digitize(scores + rng.normal(0, 0.7, 30), [-1.2, 0.4, 0.8])
    ordinal, draw = one_user(classes, scores, 4)
    ordinal.precisions[:], ours = 6, []
    for _ in range(12_000):
        draw(2.0)
        ours.append(ordinal.cuts[0, 1:-1].copy())

    # Importance sampling from the prior.
    cuts = rng.normal(ordinal.usual[1:-1], 6**-0.5, (40_000, 3))
    cuts = cuts[(np.diff(cuts) > 0).all(axis=1)]
    edges = np.pad(cuts, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
    high, low = (norm.cdf((edges[:, classes + k] - scores) * 2**0.5) for k in (1, 0))
    weights = (high - low).prod(axis=1)
    assert_allclose(np.mean(ours, axis=0), np.average(cuts, 0, weights), atol=0.03)
    assert_allclose(np.cov(np.transpose(ours)), np.cov(cuts.T, aweights=weights), atol=0.008)


@pytest.fixture(scope="module")
def stars():
    """Unevenly spaced classes, in which every other user is slow to give the top one."""
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 150)) / 2 + rng.normal(
        0, 0.5, (300, 150)
    )
    top = np.tile([0.6, 1.6], 150)[:, None]
    full = 1.0 + (latent > -1.8) + (latent > -1.5) + (latent > 0) + (latent > top)
    trainset, testset = train_test_split(
        load_ratings(full * (rng.random(full.shape) < 0.6)), random_state=0
    )
    return BayesianSVD(7, 100, random_state=0).fit(trainset), testset


def test_classes_beat_measurements(stars):
    model, testset = stars
    plain = BayesianSVD(7, 100, ordinal=False, random_state=0).fit(model.trainset)
    assert (model.chosen["ordinal"], plain.chosen["ordinal"]) == (True, False)
    assert rmse(model, testset) < 0.993 * rmse(plain, testset)
    with pytest.raises(ValueError, match="ordinal=True"):
        plain.probabilities([0], [0])


def test_probabilities_are_calibrated(stars):
    model, testset = stars
    users, items, ratings = map(np.array, zip(*testset, strict=True))
    table = model.probabilities(users, items)
    assert list(table) == [1, 2, 3, 4, 5]
    assert_allclose(table.sum(axis=1), 1)
    assert_allclose(table @ table.columns, estimates(model, testset), atol=0.05)
    assert_allclose(table.mean(), [np.mean(ratings == k) for k in table], atol=0.015)
    chances = table.loc[:, 4:].sum(axis=1)
    for part in np.array_split(np.argsort(chances.to_numpy()), 6):
        assert chances[part].mean() == pytest.approx(np.mean(ratings[part] >= 4), abs=0.04)
    std = [prediction.details["std"] for prediction in model.test(testset)]
    assert_allclose(
        std, np.sqrt(table @ table.columns**2 - (table @ table.columns) ** 2), atol=1e-6
    )


@pytest.mark.parametrize(("count", "is_ordinal"), [(1, False), (2, True), (12, True), (13, False)])
def test_few_different_ratings_are_classes(count, is_ordinal):
    rows = [(u, i, (u * i + u) % count + 1) for u in range(20) for i in range(15)]
    model = quick(BayesianSVD).fit(trainset_of(rows, (1, count)))
    assert model.chosen["ordinal"] is is_ordinal
    assert 1 <= model.predict("nobody", 3).est <= count


def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match="from 2 to 101"):
        quick(BayesianSVD, ordinal=True).fit(trainset_of([(k, k, k / 40) for k in range(40, 200)]))


def test_each_user_keeps_their_cuts_when_another_is_forgotten(split):
    model = quick(BayesianSVD, n_epochs=30).fit(split[0])
    model.fold_in("new", [(4, 5)])
    before = model.probabilities([7, "new"], [4, 9])
    model.forget(split[0].to_raw_uid(0))
    assert model.probabilities([7, "new"], [4, 9]).equals(before)


@pytest.mark.parametrize("ordinal", [None, True])
def test_repeats_between_two_classes_keep_their_mean(ordinal):
    rows = [(u, i, r) for u in range(40) for i in range(30) for r in (3, 4)]
    model = BayesianSVD(2, 40, ordinal=ordinal, random_state=0).fit(trainset_of(rows))
    assert estimates(model, rows).mean() == pytest.approx(3.5, abs=0.05)
