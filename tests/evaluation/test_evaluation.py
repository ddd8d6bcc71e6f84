"""Ranking measures, tuning, and running both on a cluster."""

import joblib
import numpy as np
import pytest
import scipy.stats
import surprise
from helpers import quick, trainset_of
from surprise.model_selection import GridSearchCV, KFold, cross_validate

from surprise_mf import (
    ALS,
    IALS,
    SVD,
    TimeSplit,
    TimeSVDpp,
    cross_validate_ranking,
    ranking_metrics,
    tune,
)
from surprise_mf.kernels.threads import usable_threads


def plain_metrics(algo, trainset, testset, k, threshold):
    items, lists, values = list(trainset._raw2inner_id_items), [], []
    for uid in {u for u, _, r in testset if r >= threshold}:
        relevant = {i for u, i, r in testset if u == uid and r >= threshold}
        if uid in trainset._raw2inner_id_users:
            seen = {trainset.to_raw_iid(i) for i, _ in trainset.ur[trainset.to_inner_uid(uid)]}
            top = sorted(
                (i for i in items if i not in seen),
                key=lambda i: -algo.predict(uid, i, clip=False).est,
            )
        else:
            lowest = 3 if isinstance(algo, IALS) else 1  # the list models count only likes
            raters = {i: trainset.ir[trainset.to_inner_iid(i)] for i in items}
            top = sorted(items, key=lambda i: -sum(r >= lowest for _, r in raters[i]))
        lists += top[:k]
        ranks, most = [n for n, i in enumerate(top[:k], 1) if i in relevant], min(k, len(relevant))
        values.append(
            {
                "ndcg": sum(1 / np.log2(n + 1) for n in ranks)
                / sum(1 / np.log2(n + 2) for n in range(most)),
                "precision": len(ranks) / k,
                "recall": len(ranks) / len(relevant),
                "map": sum(hit / n for hit, n in enumerate(ranks, 1)) / most,
                "mrr": 1 / ranks[0] if ranks else 0,
                "hit_rate": bool(ranks),
            }
        )
    return {name: np.mean([v[name] for v in values]) for name in values[0]} | {
        "coverage": len(set(lists)) / len(items),
        "n_users": len(values),
    }


@pytest.mark.parametrize(("k", "threshold"), [(5, None), (500, 4)])
@pytest.mark.parametrize(
    "algo",
    [
        quick(IALS),
        quick(TimeSVDpp),
        surprise.SVD(3),
        surprise.SVDpp(3, 2),
        surprise.NMF(3),
        surprise.BaselineOnly(verbose=False),
        surprise.SlopeOne(),
    ],
    ids=lambda algo: type(algo).__name__,
)
def test_ranking_metrics_against_their_definitions(algo, split, k, threshold):
    testset = [*split[1][:80], split[1][0], ("nobody", 4, 5), (3, "nothing", 5)]
    found = ranking_metrics(
        algo.fit(split[0]), testset, k, threshold=threshold, unknown_users="include"
    )
    assert found.pop("n_unknown_users") == 1
    # The popular list has a few ties far down, which this statement breaks by their order.
    expected = plain_metrics(algo, split[0], testset, k, threshold or 0)
    assert found == pytest.approx(expected, abs=1e-4)


def test_ranking_metrics_errors(split):
    with pytest.raises(ValueError, match="not fitted"):
        ranking_metrics(surprise.SVD(), split[1])
    with pytest.raises(ValueError, match="lower threshold"):
        ranking_metrics(quick(SVD).fit(trainset_of([(1, 1, 1)])), split[1], threshold=9)


def test_cross_validate_ranking(data):
    cv = KFold(2, random_state=0)
    results = cross_validate_ranking(quick(IALS), data, ["NDCG", "rmse"], cv, k=5, n_jobs=2)
    by_hand = [ranking_metrics(quick(IALS).fit(a), b, 5)["ndcg"] for a, b in cv.split(data)]
    assert results["test_ndcg"].tolist() == by_hand
    assert (
        results["test_rmse"].tolist()
        == cross_validate(quick(IALS), data, cv=cv)["test_rmse"].tolist()
    )
    with pytest.raises(ValueError, match="'auc'"):
        cross_validate_ranking(quick(IALS), data, ["auc"])


@pytest.mark.filterwarnings("ignore:.*diverged")
@pytest.mark.factors
def test_built_in_ranges(kind, data):
    found = tune(kind, data, n_iter=3, cv=2, fixed={"n_epochs": 3})
    assert len(found.results) == 3
    assert {} in found.results["params"].tolist()
    assert found.best_params == found.results["params"][0]
    assert (found.best_estimator.trainset.n_ratings, found.best_estimator.n_epochs) == (3000, 3)


@pytest.mark.parametrize(("kind", "measure"), [(ALS, "rmse"), (IALS, "ndcg"), (IALS, "mrr")])
def test_tune_picks_the_better_end(kind, measure, data):
    fixed = {"popularity": False} if kind is IALS else {}  # which alone would do well here
    found = tune(kind, data, {"n_epochs": [0, 10]}, measure=measure, fixed=fixed)
    assert found.best_params == {"n_epochs": 10}


@pytest.mark.parametrize("cv", [2, TimeSplit(2)])
def test_the_search_never_sees_the_held_out_ratings(data, cv):
    fitted, tested = [], []

    class Spy(surprise.NormalPredictor):
        def __init__(self, knob=0):
            super().__init__()

        def fit(self, trainset):
            fitted.append({row[:2] for row in trainset.build_testset()})
            return super().fit(trainset)

        def test(self, testset):
            tested.append({row[:2] for row in testset})
            return super().test(testset)

    tune(Spy, data, {"knob": scipy.stats.uniform()}, n_iter=3, cv=cv)
    assert len(tested[-1]) == 600
    assert len(fitted) == 3 * 2 + 3
    assert not tested[-1] & set().union(*fitted[:-1], *tested[:-2])


def test_a_dask_cluster_gives_local_results(data):
    distributed = pytest.importorskip("distributed")
    cv, grid = KFold(2, random_state=0), {"n_factors": [2, 4], "n_epochs": [5], "random_state": [0]}

    def run(n_jobs):
        search = GridSearchCV(TimeSVDpp, grid, cv=cv, n_jobs=n_jobs)
        search.fit(data)
        return (
            cross_validate(quick(TimeSVDpp), data, cv=cv, n_jobs=n_jobs)["test_rmse"].tolist(),
            search.cv_results["mean_test_rmse"].tolist(),
            tune(TimeSVDpp, data, grid, cv=2, n_jobs=n_jobs).results["mean"].tolist(),
        )

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    threads = usable_threads(None)
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            remote = run(-1)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 3
    assert usable_threads(None) == threads
    assert remote == run(1)
    assert (
        remote[0]
        != cross_validate(quick(TimeSVDpp, time_terms=()), data, cv=cv)["test_rmse"].tolist()
    )


def test_tune_takes_surprises_option_grids(data):
    grid = {"bsl_options": {"method": ["als"], "reg_u": [5, 5000]}}
    found = tune(surprise.BaselineOnly, data, grid, fixed={"verbose": False}, cv=None)
    assert found.best_params == {"bsl_options": {"method": "als", "reg_u": 5}}
    with pytest.raises(ValueError, match="both searched and fixed"):
        tune(SVD, data, {"n_factors": [2]}, fixed={"n_factors": 3})
