"""What values mean, and what a like is, from the file to every list model."""

import numpy as np
import pandas as pd
import pytest
from helpers import RANKING_MODELS, quick, tastes, trainset_of
from surprise.model_selection import KFold

from surprise_mf import ColdSplit, MostPopular, load, load_ratings, tune

each_list_model = pytest.mark.parametrize("kind", RANKING_MODELS)


def frame(values, name="rating"):
    values = list(values) * 4
    return pd.DataFrame(
        {"user": np.arange(len(values)) % 3, "item": range(len(values)), name: values}
    )


@pytest.mark.parametrize(
    ("values", "name", "options", "meaning", "like_above"),
    [
        ([1, 3, 4, 4, 5], "rating", {}, "ratings", 2.25),
        ([4, 4.5, 5, 5], "stars", {}, "ratings", 2.25),
        ([2, 7, 8], "rating", {"rating_scale": (1, 10)}, "ratings", 4.5),
        ([0, 0, 0, 0, 2, 8, 10], "rating", {}, "ratings", 4.5),
        ([4, 4, 4, 4, 5], "stars", {}, "ratings", 2.25),
        ([1, 1, 2, 2, 3, 4, 5], "rating", {}, "ratings", 2.25),
        ([1, 1, 1, 1, 1, 3, 5], "rating", {}, "amounts", 0),
        ([1, 2, 2], "rating", {"rating_scale": (1, 5)}, "amounts", 0),
        ([1, 2, 2], "rating", {"rating_scale": (1, 5), "kind": "ratings"}, "ratings", 0),
        (["view", "buy", "buy"], "rating", {"values": {"view": 1, "buy": 5}}, "amounts", 0),
        ([-9, 2, 4, 10], "rating", {}, "ratings", 0),
        ([1, 1, 1, 2, 900], "rating", {}, "amounts", 0),
        ([1, 2, 3, 3], "quantity", {}, "amounts", 0),
        ([1, 2, 3, 3], "Total Amount", {"rating": "Total Amount"}, "amounts", 0),
        ([0, 1, 1], "liked", {}, "amounts", 0),
        ([1, 1], "plays", {}, "events", 0),
        ([1, 3, 4, 4, 5], "rating", {"kind": "amounts"}, "amounts", 0),
        ([1, 1, 1, 2, 5], "weight", {"kind": "ratings"}, "ratings", 2.25),
        ([1, 3, 4, 4, 5], "rating", {"kind": "events"}, "events", 0),
    ],
)
def test_the_kind_is_decided_at_load(values, name, options, meaning, like_above):
    data = load_ratings(frame(values, name), **options)
    assert data.columns.endswith(f"kind = {meaning}")
    assert MostPopular().fit(data.build_full_trainset()).fitted.scorer.like_above == like_above
    assert meaning != "events" or {row[2] for row in data.raw_ratings} == {1}


def test_the_kind_survives_splitters_tuning_folding_and_saving(tmp_path):
    data = load_ratings(frame([1, 3, 4, 4, 5] * 3), kind="amounts")
    trainsets = [next(cv.split(data))[0] for cv in (KFold(2), ColdSplit())]
    model = tune(MostPopular, data, {"verbose": [False]}, include_seen=True).best_estimator
    model.fold_in("new", [4]), model.forget(0), model.save(tmp_path / "model")
    trainsets += [load(tmp_path / "model").trainset, load_ratings(data).build_full_trainset()]
    assert [(each.kind, each.like_above) for each in trainsets] == [("amounts", 0)] * 4


@pytest.mark.parametrize(
    "options",
    [{"kind": "stars"}, {"kind": "events", "rating": 2}, {"kind": "ratings", "rating": False}],
)
def test_a_kind_that_cannot_hold_is_refused(options):
    with pytest.raises(ValueError, match="kind"):
        load_ratings(frame([1, 5]), **options)


@each_list_model
def test_ratings_that_were_all_set_to_one_are_likes(kind, data):
    data.raw_ratings = [(u, i, 1.0, t) for u, i, _, t in data.raw_ratings]
    trainset = data.build_full_trainset()
    assert quick(kind).fit(trainset).recommend("nobody", 1)[0][1] == trainset.item_counts.max()


@each_list_model
def test_dislikes_are_not_popularity(kind):
    rows = [(u, "disliked", 2) for u in range(50)] + [(u, "liked", 4) for u in range(30)]
    rows += [(u, u % 9, 5) for u in range(50)]
    model = quick(kind).fit(trainset_of(rows))
    assert model.recommend("nobody", 1) == [("liked", 30)]
    model.fold_in("new", [("disliked", 1), ("liked", 3)])
    assert dict(model.recommend("nobody", 99)).items() >= {("liked", 31), ("disliked", 0)}


@pytest.mark.parametrize("kind", [kind for kind in RANKING_MODELS if kind is not MostPopular])
@pytest.mark.parametrize(("name", "values"), [("stars", [4, 5, 5]), ("quantity", [1, 2, 3, 3])])
def test_the_lowest_value_in_the_data_can_be_a_like(kind, name, values):
    table = pd.DataFrame(tastes(0), columns=["user", "item"])
    table[name] = np.resize(values, len(table))
    model = kind(random_state=0).fit(load_ratings(table).build_full_trainset())
    best = model.recommend_from([(i, values[0]) for i in range(0, 120, 12)])
    assert sum(i % 12 == 0 for i, _ in best) >= 7


@each_list_model
def test_small_values_under_surprises_default_scale_are_likes(kind):
    rows = [(*pair, 1 + k % 2) for k, pair in enumerate(tastes(0))]
    assert quick(kind).fit(trainset_of(rows, (1, 5))).recommend("nobody", 1)[0][1] > 100
