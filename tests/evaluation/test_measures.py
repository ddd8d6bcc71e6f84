"""Ties, repeats and FCP: no measure depends on the order of rows or ids."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import surprise
from helpers import quick, random_rows, tastes, trainset_of

from surprise_mf import ALS, IALS, MostPopular, compare, load_ratings, ranking_metrics, tune
from surprise_mf.evaluation.measures import Ties, concordant_share, list_measures


def plain_measures(hits, k):
    ranks, most = np.flatnonzero(hits[:k]) + 1, min(k, sum(hits))
    return {
        "ndcg": sum(1 / np.log2(ranks + 1)) / sum(1 / np.log2(np.arange(most) + 2)),
        "precision": len(ranks) / k,
        "recall": len(ranks) / sum(hits),
        "map": sum(hit / rank for hit, rank in enumerate(ranks, 1)) / most,
        "mrr": 1 / ranks[0] if len(ranks) else 0,
        "hit_rate": len(ranks) > 0,
    }


@pytest.mark.parametrize("seed", range(12))
def test_a_measure_is_its_mean_over_all_orders_of_the_ties(seed):
    rng = np.random.default_rng(seed)
    scores, hits, k = (
        -np.sort(rng.integers(3, size=6)),
        rng.permutation(6) <= seed % 4,
        seed % 5 + 1,
    )
    orders = [list(p) for p in permutations(range(6)) if (np.diff(scores[list(p)]) <= 0).all()]
    expected = pd.DataFrame(plain_measures(hits[order], k) for order in orders).mean()
    found = list_measures(Ties.of(scores[None], hits[None]), hits.sum(keepdims=True), k)
    assert {name: each.item() for name, each in found.items()} == pytest.approx(expected.to_dict())


@pytest.mark.parametrize("algo", [MostPopular(), surprise.BaselineOnly(verbose=False)])
def test_a_model_that_knows_nothing_scores_as_chance_does(algo):
    algo.fit(trainset_of([(k, k, 3) for k in range(201)]))
    for item in 1, 200:
        found = ranking_metrics(algo, [(0, item, 3)], 10)
        assert [found["hit_rate"], found["recall"]] == pytest.approx([10 / 200] * 2)
        assert found["coverage"] == pytest.approx(10 / 201)


def test_new_items_that_tie_score_alike_in_any_order_and_known_or_not():
    rows = [(u, i, 1) for u, i in tastes(0, 100, 120)]
    train, test = [r for r in rows if r[1] < 80], [r for r in rows if r[1] >= 80]
    table = pd.DataFrame({"kind": "film"}, range(120))
    found = [
        ranking_metrics(
            quick(IALS, item_features=each).fit(trainset_of(train)), test, candidates="new"
        )
        for each in (table, table[::-1], None)
    ]
    for name in "ndcg", "map", "mrr", "recall":
        assert [each[name] for each in found] == pytest.approx([found[0][name]] * 3)


@pytest.mark.parametrize("seed", range(5))
def test_fcp_against_its_definition(seed):
    users, estimates, ratings = np.transpose(random_rows(seed, 6, 4, 80))
    pairs = (users[:, None] == users) & (ratings[:, None] > ratings)
    expected = (pairs & (estimates[:, None] > estimates)).sum() / pairs.sum()
    assert concordant_share(users, ratings, estimates) == pytest.approx(expected)


def test_fcp_counts_pairs_and_not_users():
    users, ratings = np.repeat(np.arange(100), 2), np.tile([1, 2], 100)
    assert concordant_share(users, ratings, np.where(users, ratings, -ratings)) == 0.99
    with pytest.raises(ValueError, match="two different ratings"):
        concordant_share(users, users, ratings)


def test_repeats_do_not_leak_into_measures_of_error():
    noise = list({(u, i): (u, i, r) for u, i, r in random_rows(0, 40, 30, 600)}.values())
    data, loose = load_ratings(noise * 3), {"reg_all": 0.001, "reg_row": 0.1}
    assert compare([ALS(**loose)], data, ["rmse"], cv=3).results[0]["rmse"] > 1.3
    found = tune(ALS, data, {"n_factors": [20]}, fixed=loose)
    assert min(found.best_score, found.test_score) > 1.3
