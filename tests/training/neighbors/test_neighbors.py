"""NeighborIALS against a dense statement of its mathematics, and on the data that it is for."""

import tracemalloc

import numpy as np
import pytest
from helpers import quick, random_rows, tastes
from numpy.testing import assert_allclose
from surprise.model_selection import train_test_split

from surprise_mf import IALS, NeighborIALS, load_ratings, ranking_metrics

SETTINGS = {"mix": 0.3, "factor_share": 0.6, "reg_link": 2, "reg_popular": 0.5, "reg_l1": 0.2}
FACTORS = {"alpha": 2, "reg_row": 3, "solver": "cholesky", "dtype": "f8", "popularity": False}


def dense(trainset):
    likes = np.zeros((trainset.n_users, trainset.n_items))
    likes[trainset.table.users, trainset.table.items] = 1
    return likes


def plain_links(likes, factor_scores, n_neighbors):
    """Three passes of coordinate descent for each item, the most popular neighbor first."""
    counts = likes.sum(axis=1)
    weights = counts**-0.25 / np.average(counts**-0.25, weights=counts)
    products = likes.T @ (weights[:, None] * likes)
    popularity, links = np.diag(products), np.zeros_like(products)
    for i in range(len(links)):
        closeness = products[i] * (popularity + 5) ** -0.7 * (np.arange(len(links)) != i)
        near = [j for j in np.argsort(-closeness)[:n_neighbors] if closeness[j] > 0]
        for j in sorted(near, key=lambda j: -popularity[j]) * 3:
            left = (
                likes[:, i]
                - 0.6 * factor_scores[:, i]
                - likes @ links[:, i]
                + likes[:, j] * links[j, i]
            )
            wanted = max(0, (weights * likes[:, j]) @ left - 0.2) / (1.5 * popularity[j] + 2)
            if abs(wanted - links[j, i]) > 2e-4:
                links[j, i] = wanted
    return links


@pytest.mark.parametrize("n_neighbors", [9, 100])
def test_against_a_dense_reference(n_neighbors, instruction_set):
    rng = np.random.default_rng(0)
    rows = [(u, int(i)) for u in range(90) for i in rng.choice(40, 3 + u % 23, replace=False)]
    trainset = load_ratings(rows).build_full_trainset()
    factors = quick(IALS, **FACTORS).fit(trainset)
    model = quick(NeighborIALS, n_neighbors=n_neighbors, **SETTINGS, **FACTORS).fit(trainset)
    likes, factor_scores = dense(trainset), factors.pu @ factors.qi.T
    links = plain_links(likes, factor_scores, n_neighbors)
    users, items = np.divmod(np.arange(likes.size), likes.shape[1])
    found = model.predict_many(trainset.ids[0].take(users), trainset.ids[1].take(items))
    assert links.max() > 0.02
    assert_allclose(found, (0.3 * factor_scores + likes @ links).ravel(), atol=5e-5)

    uid, iid = trainset.to_raw_uid(30), trainset.to_raw_iid(7)
    why, of_factors = model.explain(uid, iid), dict(factors.explain(uid, iid).contributions)
    assert abs(why.remainder) < 1e-8
    for past, share in why.contributions:
        assert share == pytest.approx(
            0.3 * of_factors[past] + links[trainset.to_inner_iid(past), 7], abs=1e-5
        )


def test_a_folded_item_gets_the_links_that_training_would_give():
    trainset = load_ratings(tastes(0, 200, 40, 8, 4)).build_full_trainset()
    model = quick(NeighborIALS, n_epochs=60, **SETTINGS, **FACTORS).fit(trainset)
    before = model.predict_many(range(200), [5] * 200)
    fan = trainset.to_raw_uid(trainset.ir[trainset.to_inner_iid(5)][0][0])
    model.fold_in_item(5, [(fan, 1e-9)])
    assert_allclose(model.predict_many(range(200), [5] * 200), before, atol=0.01)
    model.fold_in_item("new", range(0, 200, 4))
    scores = dict(model.recommend(8, 99, include_seen=True))
    assert scores == {iid: model.predict(8, iid).est for iid in scores}
    assert (
        model.recommend_all(3, include_seen=True).query("user == 8")["item"].tolist()
        == list(scores)[:3]
    )


def test_links_find_pairs_that_factors_miss():
    rng = np.random.default_rng(0)
    rows = [
        (u, f"{series}{part}")
        for u in range(1500)
        for series in rng.choice(400, 5, False)
        for part in "abc"
    ]
    trainset, testset = train_test_split(load_ratings(rows), 0.2, random_state=0)
    joint, alone = (
        ranking_metrics(k(random_state=0).fit(trainset), testset)["ndcg"]
        for k in (NeighborIALS, IALS)
    )
    assert joint > 0.85 > 0.6 > alone


def test_a_low_rating_is_no_like():
    rows = [(u, i, 5 - k % 2) for k, (u, i) in enumerate(tastes(0))]
    rows += [(u, (u + 6) % 12 + 12 * k, 1) for u in range(400) for k in range(6)]
    model = NeighborIALS(random_state=0).fit(load_ratings(rows).build_full_trainset())
    assert 1 < model.chosen["like_above"] < 3
    group = list(range(0, 120, 12))
    liked, hated = (model.recommend_from([(i, rating) for i in group]) for rating in (5, 1))
    assert sum(i % 12 == 0 for i, _ in liked) >= 8 > 2 >= sum(i % 12 == 0 for i, _ in hated)
    assert model.recommend_from(group) == liked


def test_memory_is_not_quadratic_in_the_items_or_in_one_history():
    rows = [row[:2] for row in random_rows(0, 3000, 30_000, 60_000)] + [
        (-1, i) for i in range(30_000)
    ]
    trainset = load_ratings(rows).build_full_trainset()
    tracemalloc.start()
    quick(NeighborIALS, n_neighbors=20, mix=0.3).fit(trainset).recommend(-1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6
