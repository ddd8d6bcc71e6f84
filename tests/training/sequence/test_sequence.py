"""NextSVDpp and Trending, against plain statements of their mathematics."""

import numpy as np
import pandas as pd
import pytest
from helpers import quick
from numpy.testing import assert_allclose

from surprise_mf import (
    LeaveLastOut,
    MostPopular,
    NeighborIALS,
    NextSVDpp,
    TimeSplit,
    Trending,
    load_ratings,
    next_item_metrics,
    ranking_metrics,
)
from surprise_mf.data.rows import Rows
from surprise_mf.kernels import numeric
from surprise_mf.kernels.threads import ThreadPool
from surprise_mf.training.context import FitContext
from surprise_mf.training.sequence import next_svdpp
from surprise_mf.training.sequence.network import Network, NetworkSettings, runs_of
from surprise_mf.training.sequence.transitions import transitions

DAY = 86400


def walks(seed, n_users=300, n_items=60, length=12, repeats=0.0):
    """Visits in which an item is mostly followed by the next one, or else by an earlier one."""
    rng, visits = np.random.default_rng(seed), []
    for _ in range(n_users):
        visit = [int(rng.integers(n_items))]
        for _ in range(length - 1):
            step = 1 if rng.random() < 0.8 else int(rng.integers(2, 5))
            is_repeat = repeats and rng.random() < repeats
            visit.append(int(rng.choice(visit)) if is_repeat else (visit[-1] + step) % n_items)
        visits.append(visit)
    return visits


def ordered(visits):
    return load_ratings(visits, layout="baskets", ordered=True)


def as_rows(visits):
    items = np.concatenate(visits).astype(np.intc)
    return Rows(np.cumsum([0, *map(len, visits)]), items, np.ones(len(items), np.float32))


def norm(vector):
    return vector / np.sqrt(np.mean(vector**2) + 1e-12)


def plain_vector(history, y, layer, mixing):
    history = history[-64:][::-1]
    sums = [sum(d**age * y[j] for age, j in enumerate(history)) for d in (0, 0.5, 0.8, 0.95)]
    units, f = np.concatenate(list(map(norm, sums))) @ layer, y.shape[1]
    return norm(units[:f] + np.maximum(units[f:], 0) @ mixing)


@pytest.fixture(scope="module")
def fitted():
    return NextSVDpp(16, random_state=0).fit(ordered(walks(0)).build_full_trainset())


def test_gradients_against_differences_of_a_plain_loss(instruction_set):
    visits = [[0, 1, 2, 1, 3, 4, 5, 0, 2, 6, 1, 3], [4], [6, 5, 4]]
    events, data = as_rows(visits), ordered(visits).build_full_trainset()
    context = FitContext("", data, 3, 1, np.dtype(float), 0, ThreadPool(1))
    network = Network(context, NetworkSettings(0.05, 0.1, 0), events.support(7))
    network.train_epoch(events, 0, 4)  # so that no parameter is still at zero
    negatives, support = network.negatives(5), events.support(7)
    draws = 512 * np.sqrt(support + 0.1) / np.sqrt(support + 0.1).sum()

    def loss():
        own, total = network.fields(), 0
        for visit in visits:
            for k in range(1, len(visit)):
                vector = plain_vector(visit[:k], own["yj"], own["layer"], own["mixing"])
                logits = own["qi"] @ vector + own["biases"] - np.log(draws)
                total += np.log(np.exp(logits[[visit[k], *negatives]]).sum()) - logits[visit[k]]
        return total

    found = network.gradients(events.columns, runs_of(events), 5)
    for parameter, parts in zip(network.parameters, found, strict=True):
        gradient = np.zeros_like(parameter)
        for rows, slopes in parts:
            np.add.at(gradient, rows, slopes)
        gradient *= network.shares if parameter is network.extras else 1
        assert not gradient[parameter == 0].any()  # the padding
        for place in np.argwhere(parameter)[:: parameter.size // 100 + 1]:
            step = np.zeros_like(parameter)
            step[tuple(place)] = 1e-6
            parameter += step
            above = loss()
            parameter -= 2 * step
            assert gradient[tuple(place)] == pytest.approx((above - loss()) / 2e-6, abs=1e-5)
            parameter += step


def test_adam_steps_only_the_rows_that_have_gradients(instruction_set):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(7, 3))
    expected, (means, squares) = values.copy(), np.zeros((2, 7, 3))
    optimiser = numeric(values.dtype).Adam(values, 4)
    for number in 1, 2, 3:
        rows, slopes, gradient = (
            rng.integers(7, size=5, dtype="i4"),
            rng.normal(size=(5, 3)),
            0 * means,
        )
        for lane in range(4):
            optimiser.step([(rows[:2], slopes[:2]), (rows[2:], slopes[2:])], 0.1, 0.5, number, lane)
        np.add.at(gradient, rows, slopes)
        for r in set(rows):
            means[r] = 0.9 * means[r] + 0.1 * gradient[r]
            squares[r] = 0.99 * squares[r] + 0.01 * gradient[r] ** 2
            step = means[r] / (1 - 0.9**number) / np.sqrt(squares[r] / (1 - 0.99**number))
            expected[r] = 0.95 * expected[r] - 0.1 * step
        assert_allclose(values, expected, atol=1e-3)


@pytest.mark.parametrize("direction", [-1, 1])
def test_transitions_against_a_plain_count(direction, instruction_set):
    visits, counts = walks(1, 20, 25, 40), np.zeros((25, 25))
    for visit in visits:
        for a, b in zip(*np.triu_indices(len(visit), 1), strict=True):
            counts[visit[b], visit[a]] += (b - a <= 30 and visit[a] != visit[b]) / (b - a)
    sizes, counts = np.bincount(np.ravel(visits)) + 5.0, counts if direction < 0 else counts.T
    sources, weights = transitions(as_rows(visits), 25, direction, ThreadPool(2))
    found = np.zeros((25, 25))
    np.add.at(found, (np.arange(25)[:, None], sources), weights)
    assert_allclose(found, np.log1p(counts * np.outer(sizes**-0.2, sizes**-0.6) / 0.1), atol=1e-5)


def test_the_score_is_the_blend_that_chosen_shows(fitted):
    scorer, weights, ids = fitted.fitted.scorer, fitted.chosen["blend"]["here"], fitted.trainset
    history = [7, 8, 9, 7, 10] * 15
    inner, (q, tastes, own) = list(map(ids.to_inner_iid, history)), np.split(scorer.qi, [16, 32], 1)
    aged = np.bincount(inner[::-1][:64], 1 / np.arange(1, 65), 60)
    blind = np.isin(np.arange(60), inner) / 2
    expected = weights["network"] * (
        q @ plain_vector(inner, scorer.yj, scorer.layer, scorer.mixing) + own[:, 0]
    )
    expected += weights["taste"] * tastes @ norm(blind @ tastes @ scorer.projection)
    expected += weights["trend"] * own[:, 1] + weights["popularity"] * np.log1p(ids.item_counts)
    for kind, name in enumerate(["after", "before", "seen_lately", "beside", "seen"]):
        amounts = (aged if kind < 3 else blind)[scorer.sources // 5] * (scorer.sources % 5 == kind)
        expected += weights[name] * (amounts * scorer.weights).sum(axis=1)
    found = dict(fitted.recommend_from(history, 60, include_seen=True))
    assert_allclose([found[ids.to_raw_iid(i)] for i in range(60)], expected, atol=1e-4)


def test_every_call_agrees_on_the_scores(fitted):
    frame = fitted.recommend_all(5, include_seen=True)
    assert_allclose(frame.score, fitted.predict_many(frame.user, frame.item), atol=1e-5)
    items, scores = zip(*fitted.recommend(299, 5, include_seen=True), strict=True)
    assert list(items) == frame.item[-5:].tolist()
    assert_allclose(scores, [fitted.predict(299, item).est for item in items], atol=1e-5)
    visitor = fitted.recommend_from(walks(0)[-1], 5, include_seen=True)
    assert dict(visitor) == pytest.approx(dict(zip(items, scores, strict=True)), abs=1e-4)


def test_order_is_learned_and_served(fitted):
    trainset, testset = next(LeaveLastOut().split(ordered(walks(0))))
    models = NextSVDpp(16, random_state=0), NeighborIALS(16, random_state=0)
    ours, blind = (ranking_metrics(model.fit(trainset), testset, 1)["ndcg"] for model in models)
    assert ours > max(0.7, blind + 0.1)
    assert [fitted.recommend_from(history, 1)[0][0] for history in ([10, 30], [30, 10])] == [31, 11]
    by_time = fitted.recommend_from([10, 30], times=["2024-02-01", "2024-01-01"])
    assert by_time == fitted.recommend_from([30, 10])
    assert fitted.explain(299, fitted.recommend(299)[0][0]).contributions[0][0] == walks(0)[-1][-1]
    assert abs(fitted.similar_items(30, 1)[0][0] - 30) < 4
    with pytest.raises(ValueError, match="ignores the order"):
        models[1].recommend_from([10], times=[0])


def test_a_fold_in_appends_even_a_repeat():
    model = NextSVDpp(8, 4, random_state=0).fit(ordered(walks(0)).build_full_trainset())
    history = walks(0)[5]
    for item in history[0], 40, history[0]:
        model.fold_in(5, [item]), history.append(item)
        assert model.recommend(5) == model.recommend_from(history)
    model.fitted = model.fitted.compacted()
    assert model.recommend(5) == model.recommend_from(history)


def test_repeats_are_ranked_where_users_repeat(fitted):
    trainset = ordered(walks(0, 1000, 200, 6, repeats=0.4)).build_full_trainset()
    model, visits = NextSVDpp(8, random_state=0).fit(trainset), walks(1, 300, 200, 6, repeats=0.4)
    repeats = [visit for visit in visits if visit[-1] in visit[:-1]]
    found = [v[-1] in dict(model.recommend_from(v[:-1], 5, include_seen=True)) for v in repeats]
    assert np.mean(found) > 0.8
    assert model.chosen["blend"]["here"]["seen"] > 0 == fitted.chosen["blend"]["here"]["seen"]


def test_rows_may_come_in_any_order_and_equal_times_keep_theirs():
    rows = [(u, i, 1, 10**9 + k // 2) for u, v in enumerate(walks(0, 60)) for k, i in enumerate(v)]
    shuffled = sorted(rows, key=lambda row: -row[3])
    model = quick(NextSVDpp).fit(load_ratings(shuffled).build_full_trainset())
    for user in 0, 7:
        assert dict(model.recommend(user)) == pytest.approx(
            dict(model.recommend_from(walks(0, 60)[user])), abs=1e-4
        )


def test_no_future_event_reaches_training(monkeypatch):
    """A case's target is just past its prefix, and the blend's targets are past all training."""
    events = as_rows([list(range(100)), [100], list(range(101, 112))])
    runs = runs_of(events)
    ends = [k for stop, count in zip(*runs[1:], strict=True) for k in range(stop - count, stop)]
    assert sorted(ends) == [*range(99), *range(101, 111)]
    assert (events.owners()[runs.firsts] == events.owners()[runs.stops]).all()

    trained, asked = [], []
    monkeypatch.setattr(Network, "train_epoch", lambda self, rows, *_: trained.append(rows))
    monkeypatch.setattr(next_svdpp, "fitted_weights", lambda _, *rows: asked.append(rows[:2]))
    rows = [(k % 9, k, 1, 10**9 + k) for k in range(200)]  # an item's inner id is its time
    quick(NextSVDpp, n_epochs=4).fit(load_ratings(rows).build_full_trainset())
    assert [len(each.columns) == 200 for each in trained] == [False, False, False, True]
    assert len(asked) == 2
    for histories, targets in asked:
        assert not set(targets.columns) & set(trained[0].columns)
        for case in range(histories.n_rows):
            assert histories.row(case)[0].max() < targets.row(case)[0].min()


@pytest.mark.parametrize("model", [NextSVDpp(), Trending()])
def test_data_without_an_order_is_refused(model):
    with pytest.raises(ValueError, match="ordered=True.*NeighborIALS"):
        model.fit(load_ratings([(1, 2), (1, 3)]).build_full_trainset())


def test_trending_is_the_decayed_count_of_likes():
    rows = [
        (1, "old", 5, 0),
        (2, "old", 5, 0),
        (3, "old", 4, DAY),
        (1, "new", 4, 3 * DAY),
        (2, "bad", 1, 3 * DAY),
    ]
    data = load_ratings(rows, timestamp=3, time_unit="s", kind="ratings")
    model = Trending(half_life=1).fit(data.build_full_trainset())
    assert model.recommend("nobody") == [("new", 1), ("old", 0.5), ("bad", 0)]
    model.fold_in_item("old", [3, 2])
    assert (
        model.recommend("nobody", 1) == model.recommend(3, 1, include_seen=True) == [("old", 2.5)]
    )


def test_the_half_life_follows_how_quickly_fashions_change():
    rng, days = np.random.default_rng(0), np.arange(20_000) / 100
    found = []
    for season in 5, 50, 10**6:
        items = (days // season).astype(int) * 3 + rng.geometric(0.2, len(days))
        rows = pd.DataFrame(
            {"user": rng.integers(500, size=len(days)), "item": items, "time": 1e9 + days * DAY}
        )
        found.append(Trending().fit(load_ratings(rows).build_full_trainset()).chosen["half_life"])
    assert found[0] < 3 and found[0] < found[1] < found[2]


def test_a_split_at_a_date(data):
    ((trainset, testset),) = TimeSplit(at="2022-01-01").split(data)
    assert trainset.timestamps.max() < 1640995200 <= min(r.timestamp for *_, r in testset)
    assert trainset.n_ratings + len(testset) == 3000
    for wrong in {"at": "1999-01-01"}, {"at": "2022-01-01", "n_splits": 3}:
        with pytest.raises(ValueError, match="at"):
            next(TimeSplit(**wrong).split(data))


@pytest.mark.parametrize("include_seen", [False, True])
def test_every_prefix_is_scored(fitted, include_seen):
    visits, ranks = [*walks(9, 10, repeats=0.2), [3, "unknown", 4]], []
    for visit in visits:
        for k in range(1, len(visit)):
            best = [i for i, _ in fitted.recommend_from(visit[:k], 5, include_seen=include_seen)]
            if include_seen or visit[k] not in visit[:k]:
                ranks.append(best.index(visit[k]) + 1 if visit[k] in best else np.inf)
    testset = [(f"visit {u}", item, 1) for u, visit in enumerate(visits) for item in visit]
    found = next_item_metrics(fitted, testset, 5, include_seen=include_seen)
    assert (found["n_cases"], found["mrr"]) == pytest.approx(
        (len(ranks), np.mean(1 / np.array(ranks)))
    )


def test_a_prefix_follows_the_training_history_and_ties_share_their_ranks():
    model = MostPopular().fit(ordered([[k] for k in range(101)]).build_full_trainset())
    found = next_item_metrics(model, [(0, 100, 1)], 10)
    assert (found["n_cases"], found["hit_rate"]) == pytest.approx((1, 0.1))
