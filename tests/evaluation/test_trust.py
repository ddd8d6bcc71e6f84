"""Ranking measures against trec_eval, and the cases in which a figure could mislead."""

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
import scipy.stats
import surprise
from helpers import RANKING_MODELS, estimates, quick, random_rows, trainset_of
from surprise import model_selection as selection

from surprise_mf import (
    ALS,
    IALS,
    SVD,
    LeaveLastOut,
    MostPopular,
    Trending,
    compare,
    cross_validate_ranking,
    load_ratings,
    make_ratings,
    ranking_metrics,
    tune,
)
from surprise_mf.evaluation.baselines import BiasBaseline


@pytest.mark.parametrize("seed", range(8))
def test_every_measure_agrees_with_trec_eval(seed):
    rng = np.random.default_rng(seed)
    train, test = random_rows(seed, 30, 40, 300), random_rows(seed + 99, 35, 45, 400)
    model, cutoffs = quick(IALS).fit(trainset_of(train)), [1, int(rng.integers(2, 9)), 20]
    seen, truth = {row[:2] for row in train}, {}
    for u, i, r in test:
        if r >= 2 and (u, i) not in seen and u < 30:
            truth.setdefault(str(u), {})[str(i)] = 1
    found = ranking_metrics(model, test, cutoffs, threshold=2, per_user=True)
    means = ranking_metrics(model, test, cutoffs, threshold=2)
    assert sorted(map(str, found.index)) == sorted(truth)
    for k in cutoffs:
        names = {"ndcg": f"ndcg_cut_{k}", "precision": f"P_{k}", "recall": f"recall_{k}"}
        names |= {"map": f"map_cut_{k}", "mrr": "recip_rank", "hit_rate": f"success_{k}"}
        run = {u: {str(i): score for i, score in model.recommend(u, k)} for u in truth}
        theirs = pytrec_eval.RelevanceEvaluator(truth, set(names.values())).evaluate(run)
        for u, values in theirs.items():
            # trec_eval divides by all targets, although no more than k can be found.
            values[names["map"]] *= len(truth[u]) / min(k, len(truth[u]))
        for ours, name in names.items():
            wanted = [theirs[str(u)][name] for u in found.index]
            assert found[f"{ours}@{k}"].tolist() == pytest.approx(wanted, abs=1e-6)
            assert means[f"{ours}@{k}"] == pytest.approx(np.mean(wanted), abs=1e-6)


def test_a_model_gets_no_credit_for_unknown_users(split):
    model = quick(SVD, n_epochs=0).fit(split[0])
    popular = model.recommend("nobody", 1)[0][0]
    testset = split[1] + [(f"stranger {k}", popular, 5) for k in range(500)]
    found = ranking_metrics(model, testset)
    assert found == ranking_metrics(model, split[1]) | {"n_unknown_users": 500}
    whole = ranking_metrics(model, testset, unknown_users="include")
    assert whole["n_users"] == found["n_users"] + 500
    assert whole["ndcg"] == pytest.approx(
        (found["ndcg"] * found["n_users"] + 500) / whole["n_users"]
    )
    with pytest.raises(ValueError, match="knows none of the test users"):
        ranking_metrics(model, testset[-5:])


def test_a_pair_in_training_is_no_target(split):
    model, trained = quick(IALS).fit(split[0]), split[0].build_testset()
    assert ranking_metrics(model, split[1] + trained) == ranking_metrics(model, split[1])
    with pytest.raises(ValueError, match="also in training.*include_seen"):
        ranking_metrics(model, trained)
    assert ranking_metrics(model, trained, include_seen=True)["precision"] > 0.5


@pytest.mark.parametrize("cv", [selection.KFold(3, 0), selection.LeaveOneOut(2, 0)])
def test_repeats_are_merged_before_a_random_split(cv):
    log = [(u, 5 * (u % 6) + i) for u, i, _ in random_rows(0, 40, 5, 1500)]
    repeated, merged = (
        cross_validate_ranking(quick(IALS), load_ratings(log, duplicates=how), cv=cv)["test_recall"]
        for how in ("keep", "sum")
    )
    assert repeated == pytest.approx(merged)
    assert repeated.mean() > 0.9


@pytest.mark.parametrize("kind", RANKING_MODELS)
def test_a_zero_is_unobserved(kind, data):
    rows = [(u, i, 1) for u, i, *_ in data.raw_ratings]
    train, test = rows[:2400], rows[2400:]
    zeros = [(u, i, 0) for u in range(120) for i in {i for _, i, _ in train}]
    plain = quick(kind).fit(trainset_of(train, (0, 1)))
    padded = quick(kind).fit(trainset_of(train + zeros, (0, 1)))
    assert ranking_metrics(padded, test + zeros) == ranking_metrics(plain, test)
    assert padded.recommend_all().equals(plain.recommend_all())
    assert padded.explain(3, 4) == plain.explain(3, 4)
    assert padded.test(test) == plain.test(test)
    with_zeros, without = (
        cross_validate_ranking(quick(kind), load_ratings(each), cv=selection.KFold(2, 0))[
            "test_ndcg"
        ]
        for each in (train + zeros, train)
    )
    assert with_zeros.tolist() == without.tolist()

    idle = quick(kind).fit(trainset_of([*train, ("idle", 4, 0), (3, 4, -2)], (-2, 1)))
    assert idle.recommend("idle") == idle.recommend("nobody")
    assert idle.recommend_all(users=["idle"])["item"].tolist() == list(
        dict(idle.recommend("nobody"))
    )
    assert ranking_metrics(idle, [*test, ("idle", 5, 1)])["n_unknown_users"] == 1
    assert 4 not in dict(idle.recommend(3, 999))
    assert ranking_metrics(idle, [*test, (3, "other", -1)]) == ranking_metrics(idle, test)


def test_most_popular_counts_users():
    rows = [
        ("a", "x", 9),
        ("a", "x", 9),
        ("a", "y", 1),
        ("b", "y", 1),
        ("b", "z", -1),
        ("c", "w", 1),
    ]
    model = MostPopular().fit(trainset_of(rows, (-1, 9)))
    assert model.recommend("nobody") == [("y", 2), ("x", 1), ("w", 1), ("z", 0)]
    assert model.recommend("c") == [("y", 2), ("x", 1), ("z", 0)]


@pytest.mark.parametrize("algo", [quick(IALS), surprise.SVD(3, random_state=0)])
def test_candidate_lists(algo, split):
    algo.fit(split[0])
    known = list(split[0]._raw2inner_id_items)
    latest = {u: i for u, i, _ in split[1] if i in known}
    seen, rng = {row[:2] for row in split[0].build_testset()}, np.random.default_rng(0)
    sampled = {u: rng.choice(known, 30, replace=False).tolist() for u in latest}

    def score(u, i):
        prediction = algo.predict(u, i, clip=False)
        return prediction.details.get("score", prediction.est)

    ranks = [
        1 + sum(score(u, j) >= score(u, i) for j in sampled[u] if j != i and (u, j) not in seen)
        for u, i in latest.items()
    ]
    testset = [(u, i, 1) for u, i in latest.items()]
    frame = pd.DataFrame([(i, u) for u in sampled for i in sampled[u]], columns=["item", "user"])
    for candidates in sampled, frame:
        found = ranking_metrics(algo, testset, 5, candidates=candidates)
        assert found["mrr"] == pytest.approx(np.mean([(rank <= 5) / rank for rank in ranks]))
    flat = SVD(0, 0).fit(split[0])
    assert ranking_metrics(flat, testset, 1, candidates=sampled)["hit_rate"] == 0
    with pytest.raises(ValueError, match="fewer than half"):
        ranking_metrics(algo, testset, candidates=dict.fromkeys(sampled, ["x", "y"]))
    with pytest.raises(ValueError, match="no items for user"):
        ranking_metrics(algo, testset, candidates={3: [4]})


def test_leave_last_out(data):
    data.raw_ratings += [("brief", 1, 3.0, 5), ("brief", 2, 3.0, 6)]
    ((trainset, testset),) = LeaveLastOut(2).split(data)
    frame = pd.DataFrame(data.raw_ratings[:-2]).sort_values(3).groupby(0).tail(2)
    assert {row[:2] for row in testset} == set(zip(frame[0], frame[1], strict=True))
    assert trainset.n_ratings + len(testset) == 3002
    assert len(selection.cross_validate(quick(SVD), data, cv=LeaveLastOut())["test_rmse"]) == 1


@pytest.mark.parametrize(
    "cv",
    [
        selection.KFold(2),
        selection.RepeatedKFold(2, 1),
        selection.ShuffleSplit(2),
        selection.LeaveOneOut(2),
        selection.PredefinedKFold(),
        LeaveLastOut(2),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_every_splitter_works_in_both(cv, data, tmp_path):
    if isinstance(cv, selection.PredefinedKFold):
        files = tmp_path / "train", tmp_path / "test"
        for file, rows in zip(
            files, (data.raw_ratings[:2400], data.raw_ratings[2400:]), strict=True
        ):
            file.write_text("".join("{} {} {}\n".format(*row) for row in rows))
        data = surprise.Dataset.load_from_folds([files], surprise.Reader())
    results = cross_validate_ranking(quick(IALS), data, ["recall@30", "ndcg"], cv, k=[5, 10])
    assert (results["test_recall@30"] > results["test_ndcg@5"]).all()
    found = tune(IALS, data, {"n_epochs": [0, 5]}, fixed={"popularity": False}, cv=cv, verbose=True)
    assert (found.best_params, found.best_estimator.trainset.n_ratings) == ({"n_epochs": 5}, 3000)


def test_a_rating_model_warns_of_constant_ratings():
    with pytest.warns(UserWarning, match="Every rating is 1.*IALS"):
        quick(SVD).fit(trainset_of([(1, 1, 1), (2, 2, 1)]))


def test_the_bias_baseline_is_surprises(split):
    stock = surprise.BaselineOnly(verbose=False).fit(split[0])
    assert estimates(BiasBaseline().fit(split[0]), split[1]) == pytest.approx(
        estimates(stock, split[1])
    )


def test_a_comparison_is_a_paired_t_test(data):
    cv, algos = (
        selection.ShuffleSplit(1, random_state=0),
        {"a": quick(IALS), "b": quick(IALS, alpha=2)},
    )
    found = compare(algos, data, ["ndcg", "rmse"], cv)
    assert [r["model"] for r in found.results] == [
        "a",
        "b",
        "the mean",
        "bias baseline",
        "MostPopular",
        "Trending",
    ]
    ((trainset, testset),) = cv.split(data)
    algos |= {"MostPopular": MostPopular(), "Trending": Trending()}
    scores = {
        k: ranking_metrics(m.fit(trainset), testset, per_user=True)["ndcg"]
        for k, m in algos.items()
    }
    interval = scipy.stats.ttest_1samp(scores["a"], 0).confidence_interval()
    assert (found.results[0]["ndcg_low"], found.results[0]["ndcg_high"]) == pytest.approx(interval)
    best, second, p_value = found.leads["ndcg"]
    assert p_value == pytest.approx(scipy.stats.ttest_rel(scores[best], scores[second]).pvalue)
    assert found.leads["ndcg"].is_clear == (p_value < 0.05)


def test_the_rmse_interval_matches_a_bootstrap_over_users():
    data, cv = make_ratings(400, 100), selection.ShuffleSplit(1, random_state=0)
    found = compare([quick(ALS)], data, ["rmse"], cv)
    ((trainset, testset),) = cv.split(data)
    frame = pd.DataFrame(
        [(p.uid, (p.est - p.r_ui) ** 2) for p in quick(ALS).fit(trainset).test(testset)]
    )
    sums, counts = frame.groupby(0)[1].agg(["sum", "count"]).to_numpy().T
    draws = np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))
    spread = np.sqrt(sums[draws].sum(axis=1) / counts[draws].sum(axis=1)).std()
    assert found.results[0]["rmse_high"] - found.results[0]["rmse"] == pytest.approx(
        1.96 * spread, 0.1
    )


@pytest.mark.parametrize(("step", "is_clear"), [(1e-6, False), (0.05, True)])
def test_rounding_error_is_no_lead(step, is_clear):
    class Oracle(surprise.AlgoBase):
        def __init__(self, error):
            self.error = error

        def predict(self, uid, iid, r_ui, **options):
            return surprise.Prediction(uid, iid, r_ui, r_ui + self.error, {})

    models = {"near": Oracle(0.3), "far": Oracle(0.3 + step)}
    lead = compare(models, make_ratings(100, 80, 2000), ["rmse"], 2).leads["rmse"]
    assert (lead.best, lead.next, lead.is_clear) == ("near", "far", is_clear)
