"""Features: their encoding, the map against naive statements, and ids without ratings."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_gaussian, dense_rows, quick, rmse, trainset_of
from numpy.testing import assert_allclose
from surprise.model_selection import GridSearchCV, cross_validate, train_test_split

import surprise_mf as mf
from surprise_mf.data.features import Encoding, plain_cells
from surprise_mf.data.ids import Ids
from surprise_mf.data.side_features import SideFeatures
from surprise_mf.kernels.threads import ThreadPool
from surprise_mf.training.bayesian import gibbs
from surprise_mf.training.features import terms

KINDS = mf.BayesianSVD, mf.ALS, mf.ALS1, mf.IALS, mf.IALS1, mf.NeighborIALS
each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)


def dense(rows, width):
    matrix = np.zeros((rows.n_rows, width))
    matrix[rows.owners(), rows.columns] = rows.values
    return matrix


@pytest.fixture(scope="module")
def shop():
    """Users choose, and like, their own group's genre. Ids past 249 and 199 have no ratings."""
    rng = np.random.default_rng(0)
    users = pd.DataFrame({"group": list("abcd") * 65, "age": rng.normal(size=260)})
    items = pd.DataFrame({"tags": [["all", f"genre {i % 4}"] for i in range(220)]})
    items["quality"] = rng.normal(size=220)
    is_own = np.arange(250)[:, None] % 4 == np.arange(200) % 4
    stars = 2.6 + 1.5 * is_own + 0.3 * items["quality"][:200].to_numpy()
    stars = (stars + rng.normal(0, 0.5, stars.shape)).round().clip(1, 5)
    data = mf.load_ratings(stars * (rng.random(stars.shape) < np.where(is_own, 0.4, 0.06)))
    return data, {"user_features": users, "item_features": items}


@pytest.fixture
def described(kind, shop):
    sizes = {"n_epochs": 40} if kind is mf.BayesianSVD else {}
    return quick(kind, **sizes, **shop[1]).fit(shop[0].build_full_trainset())


def test_every_kind_of_column_is_encoded():
    frame = pd.DataFrame(
        {
            "flag": [True, False, True, None],
            "age": [10, 20, np.nan, 1e9],
            "town": ["Oslo", " oslo", None, "Rome"],
            "tags": [["a", "b"], {"b"}, [], np.array(["a", "b"])],
            "genres": ["War|Noir", "Noir|Epic", "War|Epic", "Noir"],
            "code": pd.Categorical([7, 7, 9, 9]),
            "day": pd.to_datetime(["2020-01-01", None, "2021-01-01", "2020-01-01"]),
            "empty": None,
            "same": 5,
        }
    )
    encoding, rows = Encoding.fitted_to(frame)
    matrix, found = dense(rows, len(encoding.groups)), {}
    for k, block in enumerate(encoding.blocks, 1):
        found[block.column, block.kind] = matrix[:, encoding.groups == k].round(2).tolist()
    assert found == {
        ("flag", "rank"): [[1], [0], [1], [0]],
        ("age", "rank"): [[-1], [0], [0], [1]],
        ("age", "curve"): [[1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 1]],
        ("town", "values"): [[1], [1], [0], [0]],
        ("tags", "values"): [[0.71, 0.71], [0, 1], [0, 0], [0.71, 0.71]],
        ("genres", "words"): [[0, 0.71, 0.71], [0.71, 0.71, 0], [0.71, 0, 0.71], [0, 1, 0]],
        ("code", "values"): [[1, 0], [1, 0], [0, 1], [0, 1]],
        ("day", "rank"): [[0], [0], [1], [0]],
    }
    for k in range(4):
        assert_allclose(
            dense(encoding.of_one(plain_cells(frame.iloc[k])), matrix.shape[1])[0], matrix[k]
        )


DAYS = pd.Series(pd.date_range("2020-01-01", periods=9, freq="40D"))


@pytest.mark.parametrize(
    "column",
    [DAYS, DAYS.dt.date, DAYS.astype(str), DAYS.astype(object), DAYS.dt.strftime("%d-%b-%Y")],
)
def test_dates_are_ranked_however_they_are_written(column):
    encoding, rows = Encoding.fitted_to(column.to_frame("x"))
    matrix = dense(rows, len(encoding.groups))
    assert (np.diff(matrix[:, 1]) > 0).all()
    for cell in column[4], DAYS[4], "2020-06-09":
        assert_allclose(
            dense(encoding.of_one(plain_cells({"x": cell})), matrix.shape[1])[0], matrix[4]
        )


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([1e10 + k % 8 for k in range(30)] + [np.nan]),
        pd.Series(np.arange(30) % 8).astype("Sparse[int]"),
        DAYS.repeat(2).astype("category"),
    ],
)
def test_one_row_is_encoded_as_in_its_table(column):
    encoding, rows = Encoding.fitted_to(column.to_frame("x"))
    assert "values" in [block.kind for block in encoding.blocks]
    assert (
        encoding.of_one(plain_cells({"x": column.iloc[5]})).columns.tolist()
        == rows.row(5)[0].tolist()
    )


def test_a_many_valued_column_stays_sparse():
    frame = pd.DataFrame({"author": [f"a{k % 20_000}" for k in range(60_000)]})
    encoding, rows = Encoding.fitted_to(frame)
    assert (len(encoding.groups), len(rows.values)) == (20_001, 120_000)


def test_the_sampler_with_features_on_a_linear_model(monkeypatch):
    """With no factors and fixed precisions, the biases are jointly Gaussian."""
    monkeypatch.setattr(
        gibbs, "draw_precision", lambda rng, count, squares: np.full(np.shape(squares), 3.0)
    )
    monkeypatch.setattr(gibbs.Sampler, "_draw_noise", lambda self, squares: None)
    monkeypatch.setattr(
        gibbs.Side,
        "_draw_map",
        lambda s, own: own.draw(s.gaps, s.precisions, np.full((3, 1), 2.0), s.rng),
    )
    rows = dense_rows(np.array([[1.0, -0.5, 0], [0, 2.0, 0.3], [-1.0, 0.7, 1.5]]))
    items = SideFeatures.of("", pd.DataFrame({"x": [3.0, 1.0, 2.5]}), Ids([0, 1, 2]))
    rng = np.random.RandomState(0)
    sampler, draws = gibbs.Sampler(rows, 3, None, 0, False, rng, ThreadPool(1), (None, items)), []
    for _ in range(8000):
        sampler.sweep()
        draws.append(np.concatenate([side.rows[:, 0] for side in sampler.sides]))
    features, prior = dense(items.rows, 5), (np.eye(6) + np.kron(np.eye(2), np.ones((3, 3)))) / 3
    prior[3:, 3:] += features @ features.T / 2
    design = np.hstack([np.eye(3)[rows.owners()], np.eye(3)[rows.columns]])
    precision = np.linalg.inv(prior) + 2 * design.T @ design
    assert_gaussian(draws[100:], precision, 2 * design.T @ rows.values)


def test_als_settles_where_the_naive_objective_is_flat(shop, monkeypatch, instruction_set):
    """It adds 30 |W|^2, or |W|^2 for the constant, to the pulled penalty |row - W'a|^2."""
    monkeypatch.setattr(terms.FeatureMap, "_set_ratios", lambda own, *_: own._ratios[1:].fill(30))
    trainset, frame = shop[0].build_full_trainset(), shop[1]["item_features"]
    penalties = {"reg_all": 0.05, "reg_row": 4, "reg_bias": 2}
    model = mf.ALS(2, 500, **penalties, item_features=frame, random_state=0, dtype="f8")
    scorer, table = model.fit(trainset).fitted.scorer, trainset.table
    features = dense(SideFeatures.of("", frame, table.item_ids).rows, len(scorer.item_map))[:200]
    rows = np.column_stack([scorer.qi, scorer.bi])[:200]
    gaps, pulls = rows - features @ scorer.item_map, np.zeros((200, 3))
    errors = table.ratings - scorer.scores(table.users, table.items)
    np.add.at(pulls, table.items, errors[:, None] * np.c_[scorer.pu, np.ones(250)][table.users])
    plain = 0.05 * trainset.item_counts[:, None] * rows * [1, 1, 0]
    assert_allclose(pulls, plain + gaps * [4, 4, 2], atol=0.02)
    ratios = np.array([1] + [30] * (len(scorer.item_map) - 1))[:, None]
    assert_allclose(features.T @ gaps, ratios * scorer.item_map, atol=0.05)


@pytest.mark.parametrize("kind", [mf.ALS, mf.IALS])
def test_a_trained_user_solves_the_problem_that_a_fold_in_does(kind, shop):
    model = quick(kind, solver="cholesky", dtype="f8", **shop[1]).fit(shop[0].build_full_trainset())
    why = model.explain(3, 7)
    assert why.remainder == pytest.approx(0, abs=1e-8)
    model.fold_in("twin", why.ratings, features=shop[1]["user_features"].loc[3])
    assert dict(model.recommend("twin")) == pytest.approx(dict(model.recommend(3)), abs=1e-6)


@each_kind
def test_ids_without_ratings_are_served(described):
    new = list(range(200, 220))
    for user in 0, 1, 254, 255:
        best = described.recommend(user, 8, candidates=new)
        assert sum(item % 4 == user % 4 for item, _ in best) >= 3
        assert sum(item % 4 == user % 4 for item, _ in described.recommend(user)) >= 8
    assert np.mean([item % 4 == 1 for item, _ in described.similar_items(205)]) >= 0.8
    assert described.predict(254, 202).est > described.predict(254, 203).est
    lists = described.recommend_all(3, users=[254])
    assert list(zip(lists["item"], lists["score"], strict=True)) == described.recommend(254, 3)
    why = described.explain(254, 202)
    assert (why.contributions, why.baseline + why.remainder) == ([], pytest.approx(why.score))
    assert described.trainset.n_items == 200


@each_kind
def test_features_given_later_equal_those_in_the_table(described, shop, tmp_path):
    described.save(tmp_path / "m")
    model, (users, items) = mf.load(tmp_path / "m"), shop[1].values()
    expected = pytest.approx(dict(described.recommend(254)), abs=1e-4)
    assert dict(model.recommend(254)) == expected
    assert dict(model.recommend_from(features=users.loc[254].to_dict())) == expected
    visit = model.recommend_from([5, 9], features={"group": "b"})
    model.fold_in("new", features={"group": "b"})
    model.fold_in("new", [5, 9])
    assert dict(model.recommend("new")) == pytest.approx(dict(visit), abs=1e-4)
    model.fold_in_item("copy", features=items.loc[207])
    assert_allclose(*(model.predict_many(range(9), [i] * 9) for i in ("copy", 207)), atol=1e-4)
    model.forget(254)
    model.save(tmp_path / "m")
    assert mf.load(tmp_path / "m").recommend("new") == model.recommend("new")
    assert mf.load(tmp_path / "m").recommend(254) == model.recommend("nobody")


@each_kind
def test_a_refit_keeps_the_map_or_says_that_it_cannot(described, shop, tmp_path):
    again = quick(type(described), n_epochs=2, **shop[1]).fit(described.trainset, described)
    assert sum(item % 4 == 2 for item, _ in again.recommend(254)) >= 8
    with pytest.raises(ValueError, match="start_from has user_features"):
        quick(type(described)).fit(described.trainset, start_from=described)
    described.save(tmp_path / "m")
    with pytest.warns(UserWarning, match="_features, though the last one had"):
        (loaded := mf.load(tmp_path / "m")).fit(loaded.trainset)


@each_kind
@pytest.mark.parametrize("side", ["items", "users"])
def test_features_help_on_a_cold_split(kind, side, shop):
    trainset, testset = next(mf.ColdSplit(side, 1, random_state=0).split(shop[0]))
    plain, model = (quick(kind, n_epochs=15, **f).fit(trainset) for f in ({}, shop[1]))
    if kind.task == "ratings":
        assert rmse(model, testset) < 0.75 * rmse(plain, testset)
    else:
        options = {"candidates": "new"} if side == "items" else {"unknown_users": "include"}
        before, after = (mf.ranking_metrics(m, testset, **options)["ndcg"] for m in (plain, model))
        assert after > max(2 * before, 0.3)


@pytest.mark.parametrize("kind", [mf.ALS, mf.BayesianSVD])
def test_noise_does_no_harm(kind):
    trainset, testset = train_test_split(mf.make_ratings(500, 400, 30_000), random_state=0)
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"x": rng.random(500), "c": pd.Categorical(rng.integers(150, size=500))})
    plain, noisy = (
        rmse(kind(7, random_state=0, user_features=f, item_features=f).fit(trainset), testset)
        for f in (None, noise)
    )
    assert noisy < 1.002 * plain


def test_many_columns_of_noise_do_no_harm_on_thin_data():
    trainset, testset = train_test_split(mf.make_ratings(6000, 2400, 120_000), random_state=0)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(2400, 60)))
    plain, noisy = (
        rmse(mf.ALS(random_state=0, item_features=f).fit(trainset), testset) for f in (None, noise)
    )
    assert noisy < 1.002 * plain


def test_a_new_book_is_linked_to_its_author():
    rng = np.random.default_rng(0)
    rows = [
        (u, 5 * a + k, 1) for u in range(600) for a in rng.choice(120, 3) for k in rng.choice(4, 3)
    ]
    books = pd.DataFrame({"author": [f"author{i // 5}" for i in range(600)]})
    model = mf.NeighborIALS(4, item_features=books, random_state=0).fit(trainset_of(rows, (1, 1)))
    assert model.recommend_from([35, 36], 1, candidates=range(4, 600, 5))[0][0] == 39


def test_stock_tools_and_threads(shop):
    results = [
        cross_validate(
            quick(mf.ALS, n_threads=n, **shop[1]),
            shop[0],
            cv=mf.ColdSplit("items", 2, None, 0),
            n_jobs=n,
        )["test_rmse"].tolist()
        for n in (1, 2)
    ]
    assert results[0] == results[1]
    search = GridSearchCV(
        mf.ALS, {"item_features": [None, shop[1]["item_features"]]}, cv=mf.ColdSplit()
    )
    search.fit(shop[0])
    assert search.best_index["rmse"] == 1


@pytest.mark.parametrize("side", [0, 1])
def test_cold_folds_hold_each_id_out_once(side, data):
    tested = []
    for trainset, testset in mf.ColdSplit(("users", "items")[side], 3, random_state=0).split(data):
        held = {row[side] for row in testset}
        assert held.isdisjoint(trainset.ids[side].raw)
        assert trainset.n_ratings + len(testset) == len(data.raw_ratings)
        tested += held
    assert sorted(tested) == sorted({row[side] for row in data.raw_ratings})


def test_ids_match_in_either_spelling(shop):
    rows = [(str(u), str(i), r) for u, i, r, _ in shop[0].raw_ratings]
    model = quick(mf.ALS, **shop[1]).fit(trainset_of(rows))
    assert model.recommend("3", candidates=[205])[0][0] == "205"
    floats = shop[1]["item_features"].rename(index=float)
    model = quick(mf.ALS, item_features=floats).fit(shop[0].build_full_trainset())
    assert type(model.recommend(3, candidates=[205])[0][0]) is int


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"v": [[0.5, 1.0]] * 9}), "holds vectors"),
        (pd.DataFrame({"day": ["01/02/2024", "03/02/2024"]}), "ambiguous"),
        ({"a": [1]}, "must be a DataFrame"),
        (pd.DataFrame({"x": [1, 2]}, ["p", "q"]), "none of the trainset's ids"),
        (pd.DataFrame({"x": [1, 2]}, [4, 4]), "id 4 twice"),
        (pd.DataFrame({"x": [1, 2]}, [4, np.nan]), "without an id"),
        (pd.DataFrame({"film": range(89, -1, -1), "x": 1}), r"set_index\('film'\)"),
    ],
)
def test_a_bad_table_is_refused(frame, message, split):
    with pytest.raises((TypeError, ValueError), match=message):
        mf.ALS(item_features=frame).fit(split[0])


def test_bad_features_change_nothing(shop):
    model = quick(mf.ALS, item_features=shop[1]["item_features"]).fit(shop[0].build_full_trainset())
    before = model.fitted
    with pytest.raises(ValueError, match="no feature 'tag'.*tags"):
        model.fold_in_item("x", features={"tag": "a"})
    with pytest.raises(TypeError, match="dict"):
        model.fold_in_item("x", features=["a"])
    with pytest.raises(ValueError, match="fitted with user_features"):
        model.recommend_from([3], features={"age": 3})
    assert model.fitted is before
