"""MF, SVD and SVD++ against Surprise and against plain loops."""

import inspect

import numpy as np
import pandas as pd
import pytest
import surprise
from helpers import estimates, random_rows, rmse, stock_dataset, trainset_of
from numpy.testing import assert_allclose, assert_array_equal
from surprise.model_selection import GridSearchCV, KFold, train_test_split

import surprise_mf
from surprise_mf import MF, SVD, SVDpp, load_ratings, make_ratings
from surprise_mf.data.trainset import ArrayTrainset
from surprise_mf.kernels.normals import standard_normals

OWN_RATES = {"lr_bu": 0.01, "lr_qi": 0.002, "reg_bi": 0.3, "reg_pu": 0.1, "init_mean": 0.05}


@pytest.mark.parametrize("name", ["SVD", "SVDpp"])
def test_signature_and_defaults_are_surprises(name, split):
    stock, ours = getattr(surprise, name), getattr(surprise_mf, name)
    names = list(inspect.signature(stock).parameters)
    assert list(inspect.signature(ours).parameters)[: len(names)] == names
    model = ours(lr_all=0.01).fit(split[0])
    used, theirs = vars(model) | model.chosen, vars(stock(lr_all=0.01))
    assert {key: used[key] for key in theirs.keys() - {"sim_options"}}.items() <= theirs.items()


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-10)])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("SVD", {}),
        ("SVD", {"biased": False, "n_factors": 3}),
        ("SVD", {"n_factors": 0}),
        ("SVD", {"n_factors": 50, **OWN_RATES}),
        ("SVDpp", {}),
        ("SVDpp", {"n_factors": 5, "lr_yj": 0.02, "reg_yj": 0.2, **OWN_RATES}),
    ],
)
def test_predictions_equal_surprises(name, parameters, dtype, tolerance, data, instruction_set):
    trainset, testset = train_test_split(stock_dataset(data.raw_ratings), random_state=0)
    testset += [("nobody", 4, 3), (3, "nothing", 3), ("nobody", "nothing", 3)]
    stock = getattr(surprise, name)(random_state=1, **parameters).fit(trainset)
    ours = getattr(surprise_mf, name)(random_state=1, dtype=dtype, **parameters).fit(trainset)
    assert_allclose(estimates(ours, testset), estimates(stock, testset), rtol=0, atol=tolerance)
    assert [p.details for p in ours.test(testset)] == [p.details for p in stock.test(testset)]
    for attribute in {"pu", "qi", "bu", "bi", "yj"} & set(vars(stock)):
        assert_allclose(getattr(ours, attribute), getattr(stock, attribute), atol=tolerance)


def plain_descent(ratings, p, q, epochs, rate, reg, decay=1.0, mean=None):
    """SVD around `mean`, or MF without one."""
    bu, bi, losses = np.zeros(len(p)), np.zeros(len(q)), []
    for epoch in range(epochs):
        step, loss = rate * decay**epoch, 0
        for u, i, r in ratings:
            e = r - (mean or 0) - bu[u] - bi[i] - p[u] @ q[i]
            new_p = p[u] + step * (e * q[i] - reg * p[u])
            q[i] += step * (e * (p[u] if mean else new_p) - reg * q[i])
            p[u], loss = new_p, loss + e * e
            if mean:
                bu[u], bi[i] = bu[u] + step * (e - reg * bu[u]), bi[i] + step * (e - reg * bi[i])
        penalty = sum(p[u] @ p[u] + q[i] @ q[i] + bu[u] ** 2 + bi[i] ** 2 for u, i, _ in ratings)
        losses.append(loss + reg * penalty)
    return p, q, bu, bi, losses


@pytest.mark.parametrize("kind", [MF, SVD])
@pytest.mark.parametrize("n_factors", [1, 9, 40, 64, 100, 128])
def test_against_a_plain_loop(kind, n_factors, instruction_set):
    rows = random_rows(n_factors, 12, 15, 300)
    trainset = trainset_of(rows if kind is SVD else {row[:2]: row for row in rows}.values())
    model = kind(
        n_factors,
        4,
        lr_all=0.02,
        reg_all=0.1,
        lr_decay=0.8,
        random_state=3,
        dtype="f8",
        init_mean=0,
    )
    model.fit(trainset)
    rng = np.random.RandomState(3)
    p, q = (rng.normal(0, 0.1, (n, n_factors)) for n in (trainset.n_users, trainset.n_items))
    mean = trainset.global_mean if kind is SVD else None
    expected = plain_descent(list(trainset.all_ratings()), p, q, 4, 0.02, 0.1, 0.8, mean)
    for found, wanted in zip(
        (model.pu, model.qi, model.bu, model.bi, model.loss_history), expected, strict=True
    ):
        assert_allclose(found, wanted, rtol=1e-10, atol=1e-12)


def test_blocks_reach_the_accuracy_of_one_thread():
    trainset, testset = train_test_split(make_ratings(1500, 600, 100_000), random_state=0)
    alone, shared = (SVD(20, random_state=0, n_threads=n).fit(trainset) for n in (1, 2))
    assert rmse(shared, testset) == pytest.approx(rmse(alone, testset), abs=0.01)


def test_blocks_stay_accurate_on_few_items():
    table = make_ratings(40_000, 40, 600_000).build_full_trainset().table
    trainset = ArrayTrainset(table.select(np.arange(5000, 600_000)), (1, 5))
    testset = [row[:3] for row in table.select(np.arange(5000)).to_raw_ratings()]
    alone, two, three = (MF(20, 10, random_state=0, n_threads=n).fit(trainset) for n in (1, 2, 3))
    assert rmse(two, testset) < rmse(alone, testset) + 0.02
    assert_array_equal(two.qi, three.qi)


@pytest.mark.parametrize("shape", [(1500, 600, 100_000), (20_000, 15, 200_000)])
def test_blocks_visit_every_rating_once(shape):
    trainset = make_ratings(*shape).build_full_trainset()
    still = SVD(0, 1, lr_all=0, n_threads=2, dtype=np.float64).fit(trainset)
    assert still.loss_history == [
        pytest.approx(sum((r - trainset.global_mean) ** 2 for *_, r in trainset.all_ratings()))
    ]


def test_mf_fills_a_dense_matrix_and_stops_at_tol():
    matrix = np.array([[4, 0, 2, 1, 5], [0, 3, 1, 0, 4], [1, 5, 0, 4, 0], [2, 4, 5, 0, 1]])
    trainset = load_ratings(matrix).build_full_trainset()
    model = MF(3, 20_000, lr_all=0.01, reg_all=0, tol=1e-3, random_state=0).fit(trainset)
    assert model.loss_history[-1] < 1e-3 <= model.loss_history[-2]
    filled = np.array([[model.predict(u, i).est for i in range(5)] for u in range(4)])
    assert_allclose(filled[matrix > 0], matrix[matrix > 0], atol=0.05)
    assert ((filled >= 1) & (filled <= 5)).all()
    assert model.predict(99, 0).est == pytest.approx(matrix[matrix > 0].mean())


@pytest.mark.parametrize("kind", [MF, SVD, SVDpp, surprise_mf.TimeSVDpp])
def test_early_stopping(kind, split):
    settings = {"n_epochs": 300, "lr_all": 0.02, "reg_all": 0.005, "reg_row": 0, "random_state": 0}
    stopped = kind(early_stopping=True, **settings).fit(split[0])
    best = int(np.argmin(stopped.validation_history)) + 1
    assert len(stopped.loss_history) == best == len(stopped.validation_history) - 3
    assert_array_equal(stopped.qi, kind(**settings | {"n_epochs": best}).fit(split[0]).qi)
    assert rmse(stopped, split[1]) < rmse(kind(**settings).fit(split[0]), split[1])


@pytest.mark.parametrize(("kind", "n_threads"), [(MF, 1), (SVD, 1), (SVD, 2), (SVDpp, 1)])
def test_divergence_restarts_with_rates_that_hold(kind, n_threads, data):
    trainset = trainset_of([(u, i, 150 * r) for u, i, r, _ in data.raw_ratings], (0, 750))
    usual = {"lr_all": 0.005, "reg_all": 0.02, "init_mean": 0, "init_std_dev": 0.1}
    with pytest.warns(UserWarning, match="diverged") as caught:
        model = kind(random_state=0, n_threads=n_threads, **usual).fit(trainset)
    assert len(caught) == 1
    assert rmse(model, trainset.build_testset()) < 0.9 * np.std(
        [r for *_, r in trainset.all_ratings()]
    )
    held = {name: rate for name, rate in model.chosen.items() if name.startswith("lr_")}
    held = {"lr_all": held["lr_pu"]} if kind is MF else held
    assert_allclose(
        kind(random_state=0, n_threads=n_threads, **usual | held).fit(trainset).qi,
        model.qi,
        atol=0.01,
    )
    assert model.lr_all == 0.005


@pytest.mark.filterwarnings("ignore:SVD diverged")
def test_a_search_survives_a_bad_rate(data):
    grid = {"lr_all": [0.005, 50], "n_factors": [4], "random_state": [0]}
    search = GridSearchCV(SVD, grid, cv=KFold(2, random_state=0))
    search.fit(data)
    good, restarted = search.cv_results["mean_test_rmse"]
    assert search.best_params["rmse"]["lr_all"] == 0.005
    assert good < restarted < 1.5 * good


def test_hopeless_divergence_raises(split):
    model = SVD(lr_all=1e15)
    with pytest.raises(FloatingPointError, match="diverged.*lr_all"):
        model.fit(split[0])
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(1, 1)


def test_feedback_tells_users_apart():
    """Users have too few ratings to reveal their group, but their views do."""
    rng = np.random.default_rng(0)
    rows = [
        (u, i, 4.5 if (u + i) % 2 else 1.5) for u in range(600) for i in rng.choice(20, 3, False)
    ]
    trainset, testset = train_test_split(stock_dataset(rows), test_size=0.5, random_state=0)
    views = pd.DataFrame([(u, f"page {u % 2}") for u in range(700)], columns=["user", "item"])
    plain, informed = (
        SVDpp(4, 60, lr_all=0.02, random_state=0, feedback=f).fit(trainset) for f in (None, [views])
    )
    assert rmse(informed, testset) < 0.7 * rmse(plain, testset)
    with pytest.raises(ValueError, match="shares no user"):
        SVDpp(feedback=views.assign(user="stranger")).fit(trainset)


def test_early_stopping_waits_out_a_slow_start(split):
    model = MF(
        3, 300, lr_all=0.001, init_mean=0, init_std_dev=0.01, early_stopping=True, random_state=0
    )
    model.fit(split[0])
    assert model.validation_history[3] > 3  # still predicting next to nothing
    assert rmse(model, split[1]) < 1.1 * rmse(SVD(0, 0).fit(split[0]), split[1])


@pytest.mark.parametrize("kind", [MF, SVDpp])
def test_restarted_models_do_well_on_a_large_scale(kind):
    rows = [(u, i, 40 * r) for u, i, r, _ in make_ratings(drift=0).raw_ratings]
    trainset, testset = train_test_split(stock_dataset(rows, (40, 200)), random_state=0)
    with pytest.warns(UserWarning, match="diverged"):
        model = kind(random_state=0, lr_all=0.007, reg_all=0.05).fit(trainset)
    assert rmse(model, testset) < rmse(SVD(0).fit(trainset), testset)


def test_assigned_factors_are_used(split):
    model = SVD(4, biased=False).fit(split[0])
    model.pu, model.qi = np.ones(model.pu.shape), np.full(model.qi.shape, 0.5, order="F")
    assert (
        model.predict(3, 4).est == model.test([(3, 4, 1)])[0].est == model.recommend(3)[0][1] == 2
    )


@pytest.mark.parametrize("generator", [np.random.MT19937, np.random.PCG64])
def test_the_quick_normals_are_numpys_own(generator):
    ours, theirs = (np.random.RandomState(generator(3)) for _ in range(2))
    for count in 0, 1, 0, 5001, 3000, 201, 4000:
        assert np.allclose(standard_normals(ours, count), theirs.normal(size=count), 0, 1e-10)
        assert ours.randint(2**31) == theirs.randint(2**31)
