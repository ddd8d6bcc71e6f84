"""Top-N, similarity, folding in and explanations, on every model."""

import copy

import numpy as np
import pytest
import surprise
from helpers import ALS_FAMILY, estimates, quick, rmse, trainset_of
from numpy.testing import assert_allclose, assert_array_equal
from surprise.model_selection import train_test_split

from surprise_mf import (
    ALS,
    IALS,
    SVD,
    NeighborIALS,
    RankALS,
    Trending,
    make_ratings,
    ranking_metrics,
)


def raw_score(model, uid, iid):
    prediction = model.predict(uid, iid, clip=False)
    return prediction.details.get("score", prediction.est)


def history(trainset, uid):
    return [(trainset.to_raw_iid(i), r) for i, r in trainset.ur[trainset.to_inner_uid(uid)]]


@pytest.mark.order_blind
def test_recommend_is_sorted_predictions(model, split, instruction_set):
    frame = model.recommend_all(7)
    assert list(frame.columns) == ["user", "item", "score", "rank"]
    for uid, rows in frame.groupby("user"):
        assert list(zip(rows["item"], rows["score"], strict=True)) == model.recommend(uid, 7)
        assert rows["rank"].tolist() == list(range(1, len(rows) + 1))
    seen = dict(history(split[0], 3))
    scores = [(iid, raw_score(model, 3, iid)) for iid in split[0]._raw2inner_id_items]
    scores.sort(key=lambda pair: -pair[1])
    assert model.recommend(3, 1000, include_seen=True) == scores
    assert model.recommend(3, 10**12) == [pair for pair in scores if pair[0] not in seen]


def test_candidates_and_exclusions(model, split):
    (a, _), (b, _), (c, _) = best = model.recommend(3, 3)
    seen = history(split[0], 3)[0][0]
    assert model.recommend(3, candidates=[c, str(a), a, seen, "nothing"]) == [best[0], best[2]]
    assert model.recommend(3, 2, exclude={b, "nothing"}) == [best[0], best[2]]
    assert model.recommend(3, candidates=[]) == model.recommend(3, 0) == []
    assert model.recommend_all(candidates=[]).empty
    frame = model.recommend_all(candidates=[a, b, c], exclude=[b])
    assert frame[frame["user"] == 3]["item"].tolist() == [a, c]
    with pytest.raises(TypeError, match="list of ids"):
        model.recommend(3, exclude="12")
    with pytest.raises(ValueError, match="n must be"):
        model.recommend(3, -1)


def test_ties_keep_the_order_of_first_appearance(split):
    flat = SVD(4, 0, init_std_dev=0).fit(split[0])
    first = list(split[0]._raw2inner_id_items)[:60]
    assert [iid for iid, _ in flat.recommend(3, 60, include_seen=True)] == first
    assert flat.recommend_all(60, include_seen=True)["item"].tolist() == first * split[0].n_users


@pytest.mark.order_blind
def test_unknown_users_get_popular_items(model, split):
    lowest = 3 if model.task == "lists" else 1  # the list models count only likes
    counts = [
        (split[0].to_raw_iid(i), sum(r >= lowest for _, r in raters))
        for i, raters in split[0].ir.items()
    ]
    popular = sorted(counts, key=lambda pair: -pair[1])[:5]
    assert model.recommend("nobody", 5) == popular
    frame = model.recommend_all(5, users=["nobody", 3])
    assert frame["item"].tolist() == [iid for iid, _ in popular + model.recommend(3, 5)]


@pytest.mark.factors
@pytest.mark.filterwarnings("ignore:get_neighbors")
@pytest.mark.order_blind
def test_similarity_is_the_shrunk_cosine(model, split):
    is_for_lists = model.task == "lists"  # then the last factor is popularity
    learned = model.qi[:, : 6 - is_for_lists].astype(float)
    unit = learned / (np.linalg.norm(learned, axis=1, keepdims=True) + 1e-30)
    table = split[0].table
    counts = np.bincount(table.items, table.ratings >= (3 if is_for_lists else 1))
    cosines = np.sort(np.delete(unit @ unit[5] * counts / (counts + 10), 5))[::-1]
    similar = model.similar_items(split[0].to_raw_iid(5), 4)
    assert_allclose([value for _, value in similar], cosines[:4], atol=1e-5)
    users = [
        split[0].to_inner_uid(uid) for uid, _ in model.similar_users(split[0].to_raw_uid(2), 999)
    ]
    assert sorted(users) == [u for u in split[0].all_users() if u != 2]
    assert model.get_neighbors(2, 3) == users[:3]
    model.sim_options["user_based"] = False
    assert model.get_neighbors(5, 4) == [split[0].to_inner_iid(iid) for iid, _ in similar]
    with pytest.raises(ValueError, match="never seen item 'nothing'"):
        model.similar_items("nothing")


def test_fold_in_touches_one_user(model, split):
    others = [row for row in split[1] if row[0] != 3]
    before, twin, n_users = estimates(model, others), copy.copy(model), split[0].n_users
    twins_list, ratings = twin.recommend(3), history(split[0], 5)
    for k in range(60):  # past the spare rows
        assert model.fold_in(f"new {k}", ratings) == []
    liked = model.recommend(3, 1)[0][0]
    model.fold_in("3", [(liked, 5)])
    assert_array_equal(estimates(model, others), before)
    assert (split[0].n_users, len(model.pu), twin.recommend(3)) == (
        n_users,
        n_users + 60,
        twins_list,
    )
    assert model.recommend("new 0") == model.recommend("new 59")
    assert not {iid for iid, _ in model.recommend("new 0", 999)} & set(dict(ratings))
    assert dict(history(model.trainset, 3)) == dict(history(split[0], 3)) | {liked: 5}
    assert liked in dict(model.explain(3, 4).contributions)
    frame = model.recommend_all(999)
    assert frame[frame["user"] == 3]["item"].tolist() == [iid for iid, _ in model.recommend(3, 999)]
    assert liked not in dict(model.recommend(3, 999))


def test_copies_fold_in_independently(model):
    model.fold_in("a", [(4, 5)])
    twin, before = copy.copy(model), model.recommend("a")
    twin.fold_in("a", [(5, 1), (6, 1)])
    twins = twin.recommend("a")
    assert model.recommend("a") == before
    model.fold_in("a", [(7, 2)])
    model.fold_in("b", [(7, 2)])
    assert twin.recommend("a") == twins
    assert len(twin.recommend_all(1)) == len(model.recommend_all(1)) - 1


def test_folding_in_two_steps_equals_one(model, split):
    ratings = history(split[0], 5)
    model.fold_in("once", ratings)
    model.fold_in(
        "twice", ratings[:4] if model.task == "lists" else [(iid, 1) for iid, _ in ratings[:4]]
    )
    model.fold_in("twice", dict(ratings[4:] if model.task == "lists" else ratings))
    assert raw_score(model, "twice", 4) == pytest.approx(raw_score(model, "once", 4), abs=1e-4)


def test_fold_in_reports_what_it_cannot_use(model):
    with pytest.warns(UserWarning, match="never seen.*'nothing'"):
        assert model.fold_in("new", [(4, 5), ("nothing", 3)]) == ["nothing"]
    size = len(model.pu)
    for ratings, cause in (
        ([("nothing", 3)], "none of these"),
        ([], "empty"),
        ([(4, np.nan)], "finite"),
        ([(4, 5, 6)], "pairs"),
        ("45", "list of ids"),
    ):
        with pytest.raises(ValueError, match=cause):
            model.fold_in("other", ratings)
    assert len(model.pu) == model.trainset.n_users == size


@pytest.mark.factors
@pytest.mark.order_blind
def test_a_folded_item_resembles_its_twin(kind):
    trainset = make_ratings(400, 150, 20_000, drift=0).build_full_trainset()
    model = quick(kind, n_epochs=40).fit(trainset)
    i = max(trainset.all_items(), key=lambda i: len(trainset.ir[i]) * (len(trainset.ir[i]) < 250))
    raters = [(trainset.to_raw_uid(u), r) for u, r in trainset.ir[i]]
    model.fold_in_item("twin", raters)
    # With links, a twin's own raters also get the link from the original.
    users = [uid for uid in range(400) if kind is not NeighborIALS or uid not in dict(raters)]
    old, new = (
        [raw_score(model, uid, iid) for uid in users] for iid in (trainset.to_raw_iid(i), "twin")
    )
    assert np.corrcoef(old, new)[0, 1] > 0.9
    assert "twin" not in dict(model.recommend(raters[0][0], 999))
    assert "twin" in dict(model.recommend(raters[0][0], 999, include_seen=True))


def test_folded_users_do_nearly_as_well_as_a_refit(kind):
    full, testset = train_test_split(make_ratings(800, 300, 50_000, drift=0), random_state=0)
    rows, testset = full.build_testset(), [row for row in testset if row[0] < 100]
    refit = kind(random_state=0).fit(full)
    folded = kind(random_state=0).fit(
        make_ratings().construct_trainset([(*row, None) for row in rows if row[0] >= 100])
    )
    for uid in range(100):
        folded.fold_in(uid, history(full, uid))
    if kind.task == "lists":
        assert (
            ranking_metrics(folded, testset)["ndcg"]
            > 0.97 * ranking_metrics(refit, testset)["ndcg"]
        )
    assert rmse(folded, testset) < 1.03 * rmse(refit, testset)


def test_explanations(model, split):
    why = model.explain(3, 4)
    values = [value for _, value in why.contributions]
    assert why.score == raw_score(model, 3, 4)
    assert why.baseline + sum(values) + why.remainder == pytest.approx(why.score)
    assert set(dict(why.contributions)) == set(dict(history(split[0], 3)))
    assert values == sorted(values, reverse=True)
    assert (
        why.additive
        == isinstance(model, (*ALS_FAMILY, Trending))
        == ("not additive" not in str(why))
    )
    assert "because you rated" in str(why)
    if why.additive:
        assert abs(why.remainder) < 0.02
        model.fold_in("new", history(split[0], 5))
        assert abs(model.explain("new", 4).remainder) < 1e-5


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        (ALS, {"solver": "cholesky"}),
        (ALS, {"solver": "cholesky", "biased": False}),
        (IALS, {"solver": "cholesky", "confidence": "log", "p0": 0.1, "c0": 0.5}),
        (RankALS, {"item_weights": "support"}),
    ],
)
def test_an_exact_solve_leaves_no_remainder(kind, parameters, data):
    rows = [(u, i, r - 2) for u, i, r, _ in data.raw_ratings]
    model = quick(kind, dtype=np.float64, **parameters).fit(trainset_of(rows + rows[:500], (-1, 3)))
    assert max(abs(model.explain(uid, 4).remainder) for uid in range(30)) < 1e-8


def test_a_contribution_is_the_ratings_own_effect(split):
    model = quick(ALS, dtype=np.float64).fit(split[0])
    ratings = dict(history(split[0], 5))
    iid = next(iter(ratings))
    neutral = split[0].global_mean + model.bi[split[0].to_inner_iid(iid)]
    model.fold_in("with", ratings)
    model.fold_in("without", ratings | {iid: neutral})
    effect = raw_score(model, "with", 4) - raw_score(model, "without", 4)
    assert dict(model.explain("with", 4).contributions)[iid] == pytest.approx(effect)


def test_surprises_top_n_recipe_keeps_a_ranking_models_order(split):
    model = quick(IALS).fit(split[0])
    unseen = [p for p in model.test(split[0].build_anti_testset()) if p.uid == 3]
    unseen.sort(key=lambda prediction: -prediction.est)
    assert isinstance(unseen[0], surprise.Prediction)
    assert [p.iid for p in unseen[:10]] == [iid for iid, _ in model.recommend(3)]


def test_repeats_in_one_fold_in_count_as_in_training(data):
    model = quick(IALS).fit(trainset_of([(u, i, 1) for u, i, *_ in data.raw_ratings]))
    model.fold_in("clicks", [(4, 1)] * 5)
    model.fold_in("total", [(4, 5)])
    assert model.recommend("clicks") == model.recommend("total")
    assert history(model.trainset, "clicks") == [(4, 1)] * 5


def test_refit_on_the_folded_trainset(model, kind):
    model.fold_in("new", [(4, 5)])
    refit = quick(kind).fit(model.trainset)
    model.fold_in("newer", [(4, 5)])
    assert set(model.recommend_all(1)["user"]) - set(refit.recommend_all(1)["user"]) == {"newer"}
    assert refit.explain("new", 4).ratings == {4: 5}
