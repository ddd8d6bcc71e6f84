"""The holdout, and the blend that is fitted on it."""

import numpy as np
import pytest
from helpers import RANKING_MODELS, quick, random_rows, tastes
from numpy.testing import assert_allclose

from surprise_mf import IALS, MostPopular, NeighborIALS, load_ratings
from surprise_mf.kernels.threads import ThreadPool
from surprise_mf.training import holdout

BLENDED = [kind for kind in RANKING_MODELS if kind is not MostPopular]


@pytest.fixture(scope="module")
def trainset():
    return load_ratings(tastes(0, 600, 300, 20)).build_full_trainset()


@pytest.mark.parametrize("users", [None, np.array([2, 5, 11])])
def test_a_holdout_takes_its_share_of_pairs_with_all_their_repeats(users):
    rows = [(*row, 10**9 + k) for k, row in enumerate(random_rows(0, 20, 30, 900))]
    data = load_ratings(rows).build_full_trainset()
    rest, is_held = holdout.hold_out(data, 0.25, np.random.RandomState(0), users)
    pairs = np.array([30 * u + i for u, i, _ in data.all_ratings()])
    held, kept = set(pairs[is_held]), {30 * u + i for u, i, _ in rest.all_ratings()}
    open_to_it = set(pairs if users is None else pairs[np.isin(pairs // 30, users)])
    assert held <= open_to_it and len(held) == round(len(open_to_it) / 4)
    assert held.isdisjoint(kept) and held | kept == set(pairs)
    assert rest.timestamps.tolist() == data.timestamps[~is_held].tolist()


def test_the_weights_that_made_the_targets_are_found():
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(3, 4000, 30)) * np.array([1, 100, 0.1])[:, None, None]
    lengths = np.repeat([1, 100], 2000)
    truth = np.where(lengths == 1, [[1], [0], [20]], [[1], [0.01], [0]])
    scores = np.einsum("pck,pc->ck", parts, truth) + rng.normal(0, 0.3, (4000, 30))
    targets = 1.0 * (scores == scores.max(axis=1, keepdims=True))
    weights = holdout.fit_weights(parts, np.ones(targets.shape, bool), targets, lengths)
    in_deviations = weights / weights[:, :1] * [1, 100, 0.1]
    assert_allclose(in_deviations[[0, -1]], [[1, 0, 2], [1, 1, 0]], atol=0.15)


@pytest.mark.parametrize("kind", BLENDED)
def test_the_score_is_the_blend_that_chosen_shows(kind, trainset):
    """Against factors alone, which a visitor gets from the same problem, and counted likes."""
    model = quick(kind, dtype="f8").fit(trainset)
    blend, scorer = model.chosen["blend"], model.fitted.scorer
    assert blend["length"] == [1, 3, 10, 100]
    solver = scorer.unblended()
    for k, length in enumerate(blend["length"]):
        items = np.arange(length, dtype=np.intc)
        history = trainset.by_user._make([np.array([0, length]), items, np.ones(length)])
        expected = blend["mix"][k] * solver.qi @ solver.solve_users(history, ThreadPool(1))[0]
        expected += blend["popularity"][k] * np.log1p(trainset.item_counts)
        if kind is NeighborIALS:
            expected += (scorer.weights * (scorer.sources < length)).sum(axis=1)
        found = dict(model.recommend_from(trainset.ids[1].take(items), 999, include_seen=True))
        assert_allclose([found[iid] for iid in trainset.ids[1].raw], expected, atol=1e-6)


def test_a_given_mix_holds_at_every_length(trainset):
    assert_allclose(quick(NeighborIALS, mix=0.7).fit(trainset).chosen["blend"]["mix"], 0.7)


@pytest.mark.parametrize("kind", BLENDED)
def test_one_item_leads_to_its_own_group_and_not_to_the_bestsellers(kind, trainset):
    model = kind(random_state=0).fit(trainset)
    shares = [np.mean([j % 12 == i % 12 for j, _ in model.recommend_from([i])]) for i in range(60)]
    assert np.mean(shares) > 0.25  # it is a twelfth in the popular list


def test_a_refit_keeps_the_blend_unless_its_parameters_change(trainset):
    first = quick(NeighborIALS).fit(trainset)
    again, mixed = (quick(NeighborIALS, mix=m).fit(trainset, start_from=first) for m in (None, 3))
    assert again.chosen["blend"] == first.chosen["blend"]
    assert_allclose(mixed.chosen["blend"]["mix"], 3)


def test_without_popularity_nothing_is_held_out(trainset, monkeypatch):
    monkeypatch.delattr(holdout, "hold_out")
    for model in quick(IALS, popularity=False), quick(NeighborIALS, popularity=False, mix=0.5):
        assert model.fit(trainset).chosen["blend"]["popularity"] == [0] * 4


def test_a_refit_fits_the_weights_that_the_old_model_did_not(trainset):
    given = quick(NeighborIALS, mix=0).fit(trainset)
    assert quick(NeighborIALS).fit(trainset, start_from=given).chosen["mix"] > 0.01
    tiny = quick(IALS).fit(load_ratings([(0, 0), (1, 1), (2, 1)]).build_full_trainset())
    assert tiny.chosen["blend"]["fitted"] == []
    assert quick(IALS).fit(trainset, start_from=tiny).chosen["blend"]["fitted"] == ["popularity"]


@pytest.mark.parametrize("kind", BLENDED)
def test_a_single_factor_is_learned(kind, trainset):
    model = quick(kind, n_factors=1).fit(trainset)
    assert not model.chosen["popularity"] and model.pu.std() > 1e-3


def test_a_continued_model_fits_its_blend_again_once_the_data_has_grown():
    rows, model, sizes = tastes(0), None, []
    for size in 8000, 8500, 9000, 9500:
        trainset = load_ratings(rows[:size]).build_full_trainset()
        model = IALS(8, random_state=0).fit(trainset, start_from=model)
        sizes.append(model.chosen["blend"]["n_ratings"])
    assert sizes == [8000, 8000, 9000, 9000]
