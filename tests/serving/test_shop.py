"""Visitors, related items, filters, tables, vectors, forgetting and nightly refits."""

import copy

import numpy as np
import pandas as pd
import pytest
from helpers import quick, rmse, tastes
from numpy.testing import assert_allclose, assert_array_equal
from surprise.model_selection import cross_validate

from surprise_mf import (
    ALS,
    IALS,
    SVD,
    NeighborIALS,
    NextSVDpp,
    SVDpp,
    TimeSVDpp,
    load,
    load_ratings,
    make_ratings,
    ranking_metrics,
)


@pytest.mark.parametrize("history", [[4, "9", 4], [(4, 5), (9, 1), (12, 0)], {4: 2}])
@pytest.mark.filterwarnings("ignore:Ratings run")
def test_a_visitor_gets_what_a_folded_user_would(model, history):
    before, options = model.fitted, {"exclude": [7]}
    options |= {"timestamp": "2021-01-01"} if before.scorer.timed else {}
    found = model.recommend_from(history, 8, **options)
    assert model.fitted is before
    model.fold_in("new", history)
    assert found == model.recommend("new", 8, **options)
    assert (
        model.recommend_from(["nothing"]) == model.recommend_from([]) == model.recommend("nobody")
    )


def test_an_event_adds_to_a_known_pair():
    model = quick(IALS).fit(
        load_ratings([(u, f"p{i}") for u, i in tastes(0, 60, 30, 6)]).build_full_trainset()
    )
    model.fold_in("twice", ["p0", "p1"]), model.fold_in("twice", ["p0"])
    model.fold_in("once", [("p0", 2), ("p1", 1)])
    assert model.recommend("twice") == model.recommend("once") != model.recommend_from(["p0", "p1"])


@pytest.mark.factors
def test_similar_items_takes_seeds_and_filters(model):
    first, second = (dict(model.similar_items(iid, 999)) for iid in (4, 9))
    both = model.similar_items([4, 9], 999)
    assert dict(both) == pytest.approx(
        {i: (first[i] + second[i]) / 2 for i in first if i != 9}, abs=1e-6
    )
    (a, _), (b, _), (c, _) = both[:3]
    assert model.similar_items((4, 9), candidates=[c, b, a, 4], exclude=[b]) == [both[0], both[2]]


@pytest.mark.order_blind
def test_filters_for_each_user(model):
    best = {uid: model.recommend(uid, 4) for uid in (3, 5, "nobody")}
    exclude = {"3": [best[3][0][0]], "nobody": [best["nobody"][1][0], "nothing"]}
    frame = pd.DataFrame([(u, i) for u in exclude for i in exclude[u]], columns=["user", "item"])
    wanted = best[3][1:] + best[5][:3] + best["nobody"][:1] + best["nobody"][2:]
    for each in exclude, frame:
        found = model.recommend_all(3, users=list(best), exclude=each)
        assert list(zip(found["item"], found["score"], strict=True)) == wanted
    assert model.recommend(3, 3, exclude=exclude) == best[3][1:]

    candidates = {uid: [iid for iid, _ in best[uid][::-1]] for uid in (3, "nobody")}
    found = model.recommend_all(2, users=list(best), candidates=candidates, exclude=exclude)
    assert list(zip(found["item"], found["score"], strict=True)) == wanted[:2] + wanted[6:8]
    for wrong in {3: 4}, 7, np.zeros((2, 2)):
        with pytest.raises(TypeError, match="list of ids"):
            model.recommend_all(exclude=wrong)


def test_predict_many_is_predict(model):
    model.fold_in("500", [(4, 5)])
    users, items = np.random.default_rng(0).integers(-3, 130, (2, 1500))
    users[0] = 500
    wanted = [model.predict(u, i).est for u, i in zip(users.tolist(), items.tolist(), strict=True)]
    for pair in (users, pd.Series(items)), (map(str, users), items.astype(np.int16)):
        assert_allclose(model.predict_many(*pair), wanted, atol=1e-12)
    with pytest.raises(ValueError, match="2 users but 1 items"):
        model.predict_many([1, 2], [1])


def test_vectors_rank_as_recommend_does_in_faiss(model):
    faiss = pytest.importorskip("faiss")
    model.fold_in_item("new", [(3, 5)])
    if isinstance(model, NeighborIALS | NextSVDpp):
        with pytest.raises(ValueError, match="not an inner product"):
            model.vectors()
        return
    users, items = model.vectors()
    index = faiss.IndexFlatIP(items.shape[1])
    index.add(items.to_numpy())
    scores, places = index.search(users.to_numpy(), 10)
    lists = model.recommend_all(include_seen=True)
    fitted, rows = model.fitted, np.repeat(np.arange(len(users)), 10)
    assert_allclose(scores.ravel(), exact := fitted.scores(rows, places.ravel()), atol=1e-5)
    assert_allclose(
        fitted.scorer.shown(rows, exact), lists["score"], atol=1e-5
    )  # tied items may swap
    assert list(items.index) == model.trainset.ids[1].raw


@pytest.mark.parametrize("uid", [3, "secret"])
def test_forget(model, split, uid, tmp_path):
    model.fold_in("secret", [(4, 5)]), model.fold_in("later", [(9, 5)])
    others = [row for row in split[1] if row[0] != uid] + [("later", 4, 1)]
    before, count = (
        model.test(others),
        model.trainset.n_ratings - len(model.explain(uid, 4).ratings),
    )
    model.forget(uid)
    model.save(tmp_path / "model")
    for each in model, load(tmp_path / "model"):
        assert each.test(others) == before
        assert each.recommend(uid) == each.recommend("nobody")
        assert (len(each.pu), each.trainset.n_ratings) == (121, count)
    assert (b"secret" in (tmp_path / "model").read_bytes()) == (uid != "secret")


def test_forget_reaches_further_feedback(split, tmp_path):
    model = quick(SVDpp, feedback=[[("3", "a"), ("4", "b")]]).fit(split[0])
    model.forget(3)
    model.save(tmp_path / "model")
    assert [row[:2] for row in load(tmp_path / "model").feedback[0].raw_ratings] == [("4", "b")]


@pytest.mark.factors
def test_a_refit_continues_from_an_old_model(kind, tmp_path):
    data = make_ratings(600, 200, 36_000, drift=0)
    rows = (
        data.raw_ratings
        if kind.task == "ratings"
        else [(*p, 1, None) for p in tastes(0, 900, 200, 40)]
    )
    yesterday = data.construct_trainset(
        [row for row in rows[4000:-1500] if row[0] > 5 and row[1] != 1]
    )
    today = data.construct_trainset([row for row in rows[:3999:-1] if row[0] != 9 and row[1] != 2])
    kind(random_state=0).fit(yesterday).save(tmp_path / "old")
    old = load(tmp_path / "old")
    warm, cold = kind(random_state=1).fit(today, start_from=old), kind(random_state=1).fit(today)
    testset = data.construct_testset(rows[:4000])
    if kind.task == "ratings":
        assert rmse(warm, testset) < 1.02 * rmse(cold, testset)
    else:
        assert (
            ranking_metrics(warm, testset)["ndcg"] > 0.97 * ranking_metrics(cold, testset)["ndcg"]
        )
    a, b = (
        model.qi[
            [
                model.trainset.to_inner_iid(i)
                for i in range(3, 200)
                if i in model.trainset.ids[1].index
            ]
        ]
        for model in (old, warm)
    )
    assert (
        np.median((a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)) > 0.9
    )
    assert_array_equal(warm.fit(today).qi, cold.qi)


def test_a_start_that_cannot_be_used_is_named(split):
    for start, cause in (
        (quick(ALS).fit(split[0]), "fitted SVD"),
        (SVD(3).fit(split[0]), "3 factors"),
        (SVD(), "not fitted"),
    ):
        with pytest.raises((TypeError, ValueError), match=cause):
            quick(SVD).fit(split[0], start_from=start)


@pytest.mark.parametrize("kind", [ALS, IALS, NeighborIALS])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_repeated_requests_on_a_large_catalogue_stay_exact(kind, dtype, instruction_set):
    model = quick(kind, n_factors=37, n_epochs=2, dtype=dtype).fit(
        make_ratings(300, 2500, 30_000).build_full_trainset()
    )

    def check():
        related = copy.deepcopy(model).similar_items(4)
        lists = model.recommend_all(users=range(12))
        for uid in range(12):
            assert model.recommend(uid) == list(
                lists[lists["user"] == uid][["item", "score"]].itertuples(False, None)
            )
        assert model.similar_items(4) == related

    check()
    model.fold_in_item("new", range(12)), model.fold_in_item(model.recommend(0)[0][0], [(7, 1)])
    check()
    with pytest.raises(ValueError, match="read-only"):
        model.qi[77] = 0
    edited = model.qi.copy()
    edited[77] = 50 * model.pu[0] + 50 * model.pu[1]
    model.qi = edited
    edited[77] = 0  # the model has a copy of its own
    check()
    assert model.qi[77].any()


def test_surprises_faq_is_pointed_the_right_way(data, split):
    with pytest.raises(TypeError, match="similar_items"):
        SVD(sim_options={"user_based": False})
    with pytest.warns(UserWarning, match="returns users, not items"):
        quick(SVD).fit(split[0]).get_neighbors(4, 3)
    with pytest.raises(AttributeError, match="cross_validate_ranking"):
        cross_validate(quick(SVD), data, measures=["ndcg"])


def test_predict_many_gives_its_time_to_a_subclass(split):
    class Raised(TimeSVDpp):
        def estimate(self, u, i):
            return super().estimate(u, i) + 0.1

    model, day = quick(Raised).fit(split[0]), "2020-02-01"
    expected = model.predict(3, 4, timestamp=day).est
    assert model.predict_many([3], [4], timestamp=day)[0] == expected != model.predict(3, 4).est
