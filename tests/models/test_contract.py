"""What every exported model does for Surprise's own tools."""

import copy
import pickle

import numpy as np
import pytest
import surprise
from helpers import MODELS, estimates, quick, rmse, stock_dataset, trainset_of
from numpy.testing import assert_allclose, assert_array_equal
from surprise import model_selection as selection

from surprise_mf import MF, TimeSplit, make_ratings
from surprise_mf.models import registry

pytestmark = pytest.mark.filterwarnings("ignore:The trainset has no timestamps")


def test_every_model_is_exported():
    assert set(MODELS) == set(registry.MODELS.values())


@pytest.mark.factors
@pytest.mark.order_blind
def test_attributes(model, split):
    n_users, n_items = split[0].n_users, split[0].n_items
    assert model.trainset is split[0]
    assert (model.pu.shape, model.qi.shape) == ((n_users, 6), (n_items, 6))
    assert (model.bu.shape, model.bi.shape) == ((n_users,), (n_items,))
    assert model.pu.dtype == model.bi.dtype == np.float32


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_beats_the_mean(kind, dtype, instruction_set):
    trainset, testset = selection.train_test_split(
        make_ratings(200, 100, 8000, drift=0), random_state=0
    )
    constant = np.sqrt(np.mean([(r - trainset.global_mean) ** 2 for _, _, r in testset]))
    model = kind(random_state=0, dtype=dtype).fit(trainset)
    assert model.pu.dtype == dtype
    assert rmse(model, testset) < 0.97 * constant


@pytest.mark.parametrize(
    "splitter",
    [
        selection.KFold(2, random_state=0),
        selection.RepeatedKFold(2, 1, random_state=0),
        selection.ShuffleSplit(2, random_state=0),
        selection.LeaveOneOut(2, random_state=0),
        TimeSplit(2),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_cross_validate(kind, data, splitter):
    results = selection.cross_validate(quick(kind), data, ["rmse", "mae"], splitter, True)
    for k, (trainset, testset) in enumerate(splitter.split(data)):
        model = quick(kind).fit(trainset)
        errors = [abs(model.predict(*row).est - row[2]) for row in trainset.build_testset()]
        assert results["test_rmse"][k] == rmse(model, testset)
        assert results["train_mae"][k] == pytest.approx(np.mean(errors))


def test_workers_give_the_same_results(kind, data):
    cv = selection.KFold(2, random_state=0)
    alone, shared = (
        selection.cross_validate(quick(kind), data, ["rmse", "fcp"], cv, True, n_jobs)
        for n_jobs in (1, 2)
    )
    for key in "test_rmse", "test_fcp", "train_rmse":
        assert_array_equal(alone[key], shared[key])


@pytest.mark.parametrize("search", [selection.GridSearchCV, selection.RandomizedSearchCV])
@pytest.mark.factors
def test_searches_refit(kind, data, search):
    options = {"n_iter": 2} if search is selection.RandomizedSearchCV else {}
    grid = {"n_factors": [2, 5], "n_epochs": [3], "random_state": [0]}
    found = search(kind, grid, cv=2, refit=True, return_train_measures=True, n_jobs=2, **options)
    found.fit(data)
    direct = kind(**found.best_params["rmse"]).fit(data.build_full_trainset())
    assert found.predict(3, 4) == direct.predict(3, 4)


def test_batch_agrees_with_predict(model, split):
    uid, iid, _ = split[1][0]
    testset = [*split[1], ("nobody", iid, 3), (uid, "nothing", 3), ("nobody", "nothing", None)]
    for batched, row in zip(model.test(iter(testset)), testset, strict=True):
        single = model.predict(*row)
        assert batched[:3] == single[:3]
        assert batched.est == pytest.approx(single.est, abs=1e-12)
        assert batched.details == pytest.approx(single.details)
    assert len({id(prediction.details) for prediction in model.test(testset)}) == len(testset)
    assert model.test([]) == []


def test_a_subclass_keeps_its_estimate(kind, split, model):
    class Halfway(kind):
        def estimate(self, u, i):
            est = super().estimate(u, i)
            return ((est[0] if isinstance(est, tuple) else est) + 3) / 2

    known = [row for row in split[1] if row[1] in split[0]._raw2inner_id_items]
    plain = np.array([model.predict(*row, clip=False).est for row in known])
    assert_allclose(estimates(quick(Halfway).fit(split[0]), known), ((plain + 3) / 2).clip(1, 5))


@pytest.mark.factors
def test_refit_starts_afresh(model, split, kind):
    before = estimates(model, split[1])
    model.fold_in("new", [(split[1][0][1], 5)])
    model.fit(make_ratings(30, 20, random_state=1).build_full_trainset()).fit(split[0])
    assert_array_equal(estimates(model, split[1]), before)
    assert (estimates(quick(kind, random_state=1).fit(split[0]), split[1]) != before).any()


@pytest.mark.order_blind
def test_stock_trainset_is_equivalent_and_untouched(kind, data):
    rows = [(u, i, float(r), None) for u, i, r, _ in data.raw_ratings]
    stock = trainset_of(rows)
    before = copy.deepcopy(vars(stock))
    from_stock = quick(kind).fit(stock)
    from_stock.predict("nobody", "nothing")
    from_stock.fold_in("new", [(rows[0][1], 2)])
    assert vars(stock) == before
    assert_array_equal(quick(kind).fit(data.construct_trainset(rows)).qi, from_stock.qi)


def test_pickle_and_dump(model, split, tmp_path):
    predictions = model.test(split[1])
    surprise.dump.dump(tmp_path / "dump", predictions, model)
    dumped_predictions, dumped = surprise.dump.load(tmp_path / "dump")
    assert dumped_predictions == predictions
    for restored in dumped, pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert restored.test(split[1]) == predictions
        assert restored.recommend(3) == model.recommend(3)


def test_read_only_arrays(kind, split, model):
    buffers = []
    pickled = pickle.dumps((split[0], model), protocol=5, buffer_callback=buffers.append)
    trainset, frozen = pickle.loads(pickled, buffers=[bytes(buffer) for buffer in buffers])
    assert not trainset.table.ratings.flags.writeable
    assert quick(kind).fit(trainset).test(split[1]) == frozen.test(split[1])
    for each in frozen, model:
        each.fold_in(3, [(4, 1)])
    assert frozen.recommend(3) == model.recommend(3)


def test_one_result_whatever_the_threads(kind):
    trainset = make_ratings(3000, 1500, 100_000).build_full_trainset()
    counts = (2, 3, 7, None) if hasattr(kind, "lr_all") else (1, 2, 5)
    first, *others = (
        quick(kind, n_factors=20, n_epochs=2, n_threads=n).fit(trainset) for n in counts
    )
    for other in others:
        for name in "pu", "qi", "bu", "bi":
            assert_array_equal(getattr(first, name), getattr(other, name))


def test_ids_are_found_in_either_spelling(kind, data):
    numbers = [row[:3] for row in data.raw_ratings]
    strings = [(str(u), str(i), r) for u, i, r in numbers]
    for trained, asked in (numbers, strings), (strings, numbers):
        model = quick(kind).fit(trainset_of(trained))
        assert_array_equal(estimates(model, asked[:50]), estimates(model, trained[:50]))
        assert model.predict(*asked[0]).est == model.predict(*trained[0]).est
        assert model.predict(*asked[0]).uid == asked[0][0]


def test_an_exact_id_wins():
    model = MF(2, 500, lr_all=0.05, reg_all=0, random_state=0)
    model.fit(trainset_of([(7, "a", 1), ("7", "a", 5), (8, "a", 2)]))
    assert [round(model.predict(uid, "a").est) for uid in (7, "7", "8")] == [1, 5, 2]
    assert model.predict("008", "a").details["was_impossible"]


@pytest.mark.parametrize("rating", [np.nan, np.inf, -np.inf, 1e300])
def test_ratings_must_be_finite(kind, rating):
    with pytest.raises(ValueError, match="User 'b' rated item 'y'.*finite"):
        quick(kind).fit(trainset_of([("a", "x", 1), ("b", "y", rating)]))


def test_misuse_is_named(kind, data):
    with pytest.raises(ValueError, match="empty"):
        quick(kind).fit(data.construct_trainset([]))
    with pytest.raises(ValueError, match="empty"):
        quick(kind).fit(trainset_of([]))
    with pytest.raises(TypeError, match="Dataset.*build_full_trainset"):
        quick(kind).fit(data)
    for call in (lambda m: m.predict(1, 1)), (lambda m: m.test([])), (lambda m: m.recommend(1)):
        with pytest.raises(ValueError, match="not fitted"):
            call(quick(kind))
    with pytest.raises(TypeError, match="A testset is"):
        quick(kind).fit(data.build_full_trainset()).test(data.raw_ratings)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_factors", -1),
        ("n_factors", 2.5),
        ("n_factors", 10**9),
        ("n_epochs", "3"),
        ("n_threads", 0),
        ("dtype", np.int32),
        ("random_state", -1),
    ],
)
@pytest.mark.factors
def test_bad_parameters_are_named(kind, split, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value})
    changed = kind()
    setattr(changed, name, value)
    with pytest.raises(ValueError, match=name):
        changed.fit(split[0])


def test_ratings_outside_the_scale_warn(kind):
    with pytest.warns(UserWarning, match="from 0 to 10"):
        quick(kind).fit(stock_dataset([(1, 1, 0), (2, 1, 10)]).build_full_trainset())


@pytest.mark.factors
def test_progress_bar(kind, split, capsys):
    quick(kind).fit(split[0])
    assert capsys.readouterr() == ("", "")
    quick(kind, verbose=True).fit(split[0])
    assert "8/8" in capsys.readouterr().err


@pytest.mark.factors
def test_ranking_models_keep_their_order_in_est(model, split):
    if model.task == "lists":
        predictions = model.test([(3, iid, 0) for iid in split[0]._raw2inner_id_items])
        by_score = {prediction.details["score"]: prediction for prediction in predictions}
        predictions = [by_score[score] for score in sorted(by_score)]
        assert (np.diff([1, *(prediction.est for prediction in predictions), 5]) > 0).all()
    else:
        assert "score" not in model.predict(3, 4).details
