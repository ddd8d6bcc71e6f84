"""The default settings on thinned, rescaled and repeated data."""

import warnings
from functools import cache

import numpy as np
import pytest
import surprise
from helpers import FACTOR_MODELS, RANKING_MODELS, estimates, quick, rmse, tastes, trainset_of
from numpy.testing import assert_allclose
from surprise.model_selection import GridSearchCV, cross_validate, train_test_split

import surprise_mf as mf

RATING_MODELS = [kind for kind in FACTOR_MODELS if kind.task == "ratings"]
LIST_MODELS = [kind for kind in FACTOR_MODELS if kind in RANKING_MODELS]


@cache
def case(count, low, high, copies=1):
    rows = mf.make_ratings(600, 400, 32_000, drift=0, noise=0.8).raw_ratings
    rows = [(u, i, low + (high - low) * (r - 1) / 4) for u, i, r, _ in rows]
    return trainset_of(rows[:count] * copies, (low, high)), rows[-2000:]


@pytest.mark.filterwarnings("error:.*diverged", "ignore:The trainset has no timestamps")
@pytest.mark.parametrize(
    "shape", [(30_000, 1, 100), (3000, -10, 10), (3000, 0, 0.1), (3000, 1, 100, 10)]
)
@pytest.mark.parametrize("kind", RATING_MODELS)
def test_rating_models_hold_on_any_scale_and_density(kind, shape):
    if kind in (mf.SVD, mf.SVDpp):  # they train on every copy of a row, as Surprise's do
        shape = shape[:3]
    trainset, testset = case(*shape)
    error = rmse(kind(random_state=0).fit(trainset), testset)
    baseline = rmse(surprise.BaselineOnly(verbose=False).fit(case(*shape[:3])[0]), testset)
    assert error < rmse(mf.SVD(0, 0).fit(trainset), testset)
    assert error < baseline * (1.04 if kind in (mf.MF, mf.SVD, mf.SVDpp) else 1.01)


@pytest.mark.parametrize("name", ["SVD", "SVDpp"])
@pytest.mark.parametrize(
    ("scale", "given"),
    [
        ((0, 1), {}),
        ((0, 10), {}),
        ((0, 12), {"lr_all": 0.005, "reg_all": 0.02, "init_std_dev": 0.1}),
    ],
)
def test_the_drop_in_promise(name, scale, given):
    trainset, testset = case(3000, *scale)
    stock, ours = (
        getattr(each, name)(5, random_state=0, **given).fit(trainset) for each in (surprise, mf)
    )
    assert_allclose(estimates(ours, testset), estimates(stock, testset), atol=1e-3)


def test_chosen_shows_what_was_derived_and_keeps_what_was_given():
    chosen = mf.MF(lr_all=1e-4).fit(case(3000, 1, 100)[0]).chosen
    assert chosen["lr_pu"] == 1e-4
    assert chosen["reg_pu"] == pytest.approx(
        0.07 * np.std([r for *_, r in case(3000, 1, 100)[0].all_ratings()]) / 1.12
    )


def test_copies_of_a_rating_are_one_opinion():
    (once, testset), (tenfold, _) = case(3000, 1, 5), case(3000, 1, 5, 10)
    a, b = (quick(mf.BayesianSVD, n_epochs=40).fit(each).test(testset) for each in (once, tenfold))
    assert_allclose([p.est for p in a], [p.est for p in b], atol=1e-3)
    assert 0.86 < np.mean([abs(p.est - p.r_ui) < 1.645 * p.details["std"] for p in b]) < 0.95


@pytest.mark.parametrize("size", [4, 6, 14])
def test_als_finds_two_camps_in_a_small_table(size):
    rows = [(u, i, 1 if (u + i) % 2 else 5) for u in range(size) for i in range(size + 2)]
    model = mf.ALS(random_state=0).fit(trainset_of(rows))
    assert model.predict(0, 0).est > 4 > 2 > model.predict(0, 1).est


@pytest.mark.parametrize("count", [3, 25])
@pytest.mark.parametrize("kind", LIST_MODELS)
def test_implicit_models_are_level_with_popularity_on_heavy_tailed_counts(kind, count):
    pairs, rng = tastes(0, 1500, 600, count + 2), np.random.default_rng(0)
    rows = [(*pair, float(np.ceil(rng.pareto(0.7)))) for pair in pairs]
    trainset, testset = mf.load_ratings(rows[3000:]).build_full_trainset(), rows[:3000]
    ours, popular = (
        mf.ranking_metrics(k(random_state=0).fit(trainset), testset)["ndcg"]
        for k in (kind, mf.MostPopular)
    )
    assert ours > (0.97 if count == 3 else 1.3) * popular


@pytest.mark.parametrize("kind", LIST_MODELS)
def test_implicit_models_are_level_with_popularity_where_choices_follow_no_taste(kind):
    trainset, testset = train_test_split(mf.make_ratings(700, 500), random_state=0)
    ours, popular = (
        mf.ranking_metrics(k(random_state=0).fit(trainset), testset)["ndcg"]
        for k in (kind, mf.MostPopular)
    )
    assert ours > 0.99 * popular


@pytest.mark.filterwarnings("ignore:The trainset has no timestamps")
@pytest.mark.parametrize("kind", RATING_MODELS)
def test_one_folded_rating_is_no_worse_than_none(kind):
    rows = case(30_000, 1, 5)[0].build_testset()
    model = kind(random_state=0).fit(trainset_of([row for row in rows if row[1] % 3]))
    testset = [row for row in rows if row[1] % 3 == 0]
    before = rmse(model, testset)
    for iid, pair in {i: (u, r) for u, i, r in testset}.items():
        model.fold_in_item(iid, [pair])
    assert rmse(model, testset) < before


@pytest.mark.parametrize("kind", LIST_MODELS)
def test_one_folded_item_is_no_worse_than_popularity(kind):
    rows = [(*pair, 1) for pair in tastes(1, 1200, 300, 40, 3)]
    model = kind(random_state=0).fit(
        mf.load_ratings([r for r in rows if r[0] >= 300]).build_full_trainset()
    )
    popular = mf.MostPopular().fit(model.trainset)
    for uid, iid in {u: i for u, i, _ in rows if u < 300}.items():
        model.fold_in(uid, [iid]), popular.fold_in(uid, [iid])
    ours, theirs = (
        mf.ranking_metrics(m, [r for r in rows if r[0] < 300])["ndcg"] for m in (model, popular)
    )
    assert ours >= theirs


@pytest.mark.parametrize("kind", RATING_MODELS)
def test_folding_in_moves_a_user_only_by_what_is_new(kind, split):
    model = kind(random_state=0).fit(split[0])
    (iid, rating), *_ = model.explain(3, 4).ratings.items()
    before = model.recommend(3)
    model.fold_in(3, [(iid, rating)])
    assert model.recommend(3) == before
    model.fold_in(3, [(iid, rating + (0.01 if rating < 5 else -0.01))])
    if kind is not mf.TimeSVDpp:  # whose user has also moved on to the last day
        assert dict(model.recommend(3)) == pytest.approx(dict(before), abs=0.01)


def test_divergence_gives_one_message_for_a_run(data):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cross_validate(quick(mf.SVD, lr_all=5), data, cv=4)
    assert len(caught) == 1
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        GridSearchCV(mf.SVD, {"lr_all": [3, 5, 9], "n_factors": [4]}, cv=2).fit(data)
    assert len(caught) == 1
