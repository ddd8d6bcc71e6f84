"""The ALS family against dense, brute-force statements of its objectives."""

from itertools import pairwise

import numpy as np
import pytest
from helpers import ALS_FAMILY, FACTOR_MODELS, estimates, quick, random_rows, trainset_of
from numpy.testing import assert_allclose

from surprise_mf import ALS, ALS1, IALS, IALS1, RankALS, load_ratings
from surprise_mf.kernels import padded, widened
from surprise_mf.kernels.least_squares.problems import RowProblems, gram
from surprise_mf.kernels.threads import ThreadPool

PENALTIES = {"reg_all": 0.05, "reg_row": 0.7}


def tables(trainset, counts_zeros):
    """Dense sums and counts of each pair's ratings."""
    sums, counts = np.zeros((2, trainset.n_users, trainset.n_items))
    for u, i, r in trainset.all_ratings():
        sums[u, i] += r
        counts[u, i] += r != 0 or counts_zeros
    return sums, counts


def residual_function(model, trainset):
    """Maps (P, Q), with biases as last columns, to a vector whose squared norm is the objective."""
    sums, counts = tables(trainset, model.task == "ratings")
    counts *= (sums != 0) | (model.task == "ratings")
    f = model.n_factors
    users, items = np.nonzero(counts)
    ratings = sums[users, items] / counts[users, items]  # a repeated pair counts once

    def data_terms(p, q):
        scores = p[:, :f] @ q[:, :f].T
        if isinstance(model, ALS | ALS1):
            if model.biased:
                scores = scores + ratings.mean() + p[:, f:] + q[:, f]
            return ratings - scores[users, items]
        if isinstance(model, RankALS):
            weights = (
                (counts > 0).sum(axis=0) if model.item_weights == "support" else np.ones(len(q))
            )
            errors = scores - sums / np.maximum(counts, 1)
            gaps = errors[:, :, None] - errors[:, None, :]
            return (gaps[counts > 0] * np.sqrt(weights / weights.sum())).ravel()
        size = (
            np.abs(sums)
            if model.confidence == "linear"
            else np.log(1 + np.abs(sums) / model.epsilon)
        )
        confidence = np.where(sums != 0, 1 + model.alpha * size, model.c0)
        return (np.sqrt(confidence) * (np.where(sums != 0, sums > 0, model.p0) - scores)).ravel()

    n = counts > 0

    def residuals(p, q):
        parts = [data_terms(p, q)]
        for rows, counted in (p, n.sum(axis=1)), (q, n.sum(axis=0)):
            parts.append(
                (np.sqrt(model.reg_row + model.reg_all * counted)[:, None] * rows[:, :f]).ravel()
            )
            parts.append(np.sqrt(getattr(model, "reg_bias", 0)) * rows[:, f:].ravel())
        return np.concatenate(parts)

    return residuals


def rows_of(model):
    if model.biased:
        return [np.column_stack([model.pu, model.bu]), np.column_stack([model.qi, model.bi])]
    return [model.pu.copy(), model.qi.copy()]


def step(solver, a, d, x):
    if solver == "cholesky":
        return np.linalg.solve(a, d)
    if solver == "coordinate":
        for k in range(len(x)):
            x[k] += (d[k] - a[k] @ x) / a[k, k]
        return x
    # Three conjugate-gradient steps reach the best point of this Krylov space.
    r = d - a @ x
    basis = np.linalg.qr(np.column_stack([r, a @ r, a @ a @ r]))[0]
    return x + basis @ np.linalg.solve(basis.T @ a @ basis, basis.T @ r)


def brute_force_epoch(residuals, sides, solver):
    """Residuals are affine in any one row, so differences give that row's problem exactly."""
    for rows in sides[1], sides[0]:
        for row in rows:
            start = row.copy()
            row[:] = 0
            origin, columns = residuals(*sides), []
            for unit in np.eye(len(row)):
                row[:] = unit
                columns.append(residuals(*sides) - origin)
            jacobian = np.array(columns)
            row[:] = step(solver, jacobian @ jacobian.T, -jacobian @ origin, start)


PLAIN = {"popularity": False}
LINEAR = PLAIN | {"confidence": "linear"}
CASES = [
    (ALS, {"solver": "cholesky"}),
    (ALS, {"solver": "cholesky", "biased": False}),
    (ALS, {}),
    (ALS1, {}),
    (ALS1, {"biased": False}),
    (IALS, LINEAR | {"solver": "cholesky", "alpha": 2}),
    (IALS, LINEAR | {"solver": "cholesky", "alpha": 0.5, "p0": 0.2, "c0": 2.5}),
    (IALS, PLAIN | {"alpha": 3, "epsilon": 0.5}),
    (IALS1, LINEAR | {"alpha": 1, "p0": -0.1, "c0": 0.4}),
    (RankALS, PLAIN | {"item_weights": "uniform"}),
    (RankALS, PLAIN | {"item_weights": "support"}),
]


def awkward_trainset():
    """With repeats, zeros, negative values, and one user and one item of many ratings."""
    rows = (
        random_rows(0, 9, 11, 50, (-2, 0, 1, 3, 5))
        + random_rows(1, 1, 11, 60)
        + random_rows(2, 9, 1, 55)
    )
    return load_ratings(rows, rating_scale=(-2, 5), kind="ratings").build_full_trainset()


@pytest.mark.parametrize("n_factors", [4, 17, 33])
@pytest.mark.parametrize(("kind", "parameters"), CASES)
def test_an_epoch_equals_brute_force(kind, parameters, n_factors, instruction_set):
    trainset = awkward_trainset()

    def after(n_epochs, dtype=np.float64):
        return quick(
            kind, n_factors=n_factors, n_epochs=n_epochs, dtype=dtype, **PENALTIES, **parameters
        ).fit(trainset)

    model = after(1)
    sides = rows_of(model)
    brute_force_epoch(
        residual_function(model, trainset), sides, getattr(model, "solver", "cholesky")
    )
    for dtype, tolerance in (np.float64, 1e-8), (np.float32, 5e-3):
        for found, wanted in zip(rows_of(after(2, dtype)), sides, strict=True):
            assert_allclose(found, wanted, atol=tolerance)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_factors", [8, 32, 64, 115, 256])
@pytest.mark.parametrize("solver", ["cg", "coordinate", "cholesky"])
def test_wide_and_long_rows_equal_dense_algebra(solver, n_factors, dtype, instruction_set):
    rng, counts = np.random.default_rng(0), [0, 1, 4, 7, 8, 13, 150]
    fixed, solved = (padded(rng.normal(size=(n, n_factors)) / 8, dtype) for n in (200, len(counts)))
    starts, columns = np.cumsum([0, *counts]), rng.integers(200, size=sum(counts), dtype=np.intc)
    values, ridges = rng.uniform(0.5, 3, len(columns)), widened(np.ones((2, n_factors)) / 4, fixed)
    y, wanted = fixed[:, :n_factors].astype(float), solved[:, :n_factors].astype(float)
    for x, (first, last) in zip(wanted, pairwise(starts), strict=True):
        own, extra = y[columns[first:last]], 2 * values[first:last]
        matrix = y.T @ y + own.T * extra @ own + np.eye(n_factors) * (1 + len(own)) / 4
        x[:] = step(solver, matrix, (1 + extra) @ own, x)
    rows, base = (starts, columns, values.astype(dtype)), gram(fixed, ThreadPool(1))
    problems = RowProblems(rows, fixed, n_factors, ridges, base, confidence=(2, 1, 0, 1))
    problems.solve(solved, solver, ThreadPool(1))
    assert_allclose(solved[:, :n_factors], wanted, atol=1e4 * np.finfo(dtype).eps)
    assert not solved[:, n_factors:].any()


def objective(model, trainset):
    return (residual_function(model, trainset)(*rows_of(model)) ** 2).sum()


@pytest.mark.parametrize(("kind", "parameters"), CASES)
def test_the_objective_never_rises(kind, parameters):
    trainset = awkward_trainset()
    values = [
        objective(
            quick(kind, n_epochs=n, dtype="f8", **PENALTIES, **parameters).fit(trainset), trainset
        )
        for n in range(10)
    ]
    assert (np.diff(values) < 1e-9).all()
    assert values[-1] < values[0]


@pytest.mark.parametrize(
    ("exact", "kind", "parameters"), [(ALS, ALS1, {}), (IALS, IALS1, LINEAR | {"alpha": 1})]
)
def test_coordinate_descent_reaches_the_exact_objective(exact, kind, parameters, split):
    split = [load_ratings(split[0].build_testset(), kind="amounts").build_full_trainset()]
    settings = {"n_epochs": 300, "reg_all": 0.05, "reg_row": 8, "dtype": "f8", **parameters}
    solved = objective(quick(exact, solver="cholesky", **settings).fit(split[0]), split[0])
    assert objective(quick(kind, **settings).fit(split[0]), split[0]) == pytest.approx(
        solved, rel=2e-3
    )


HARD = {
    "huge counts": random_rows(0, 30, 20, 200, (1, 3, 1000, 1e6)),
    "one user rated everything": [(0, i, 3) for i in range(40)] + random_rows(0, 30, 40, 60),
    "one rating": [(0, 0, 4)],
    "one item": random_rows(0, 30, 1, 30),
    "negative": random_rows(0, 30, 20, 200, (-5, -1)),
}


@pytest.mark.parametrize("rows", HARD.values(), ids=HARD)
@pytest.mark.parametrize("penalty", [{}, {"reg_all": 0, "reg_row": 0}], ids=["default", "zero"])
@pytest.mark.parametrize(
    ("kind", "parameters"),
    [(kind, {}) for kind in ALS_FAMILY if kind in FACTOR_MODELS]
    + [(kind, {"solver": "cholesky"}) for kind in (ALS, IALS)],
)
def test_hard_data_gives_finite_factors(kind, parameters, penalty, rows):
    model = quick(kind, n_factors=48, **parameters, **penalty).fit(trainset_of(rows, (-5, 1e6)))
    assert np.isfinite(model.pu).all()
    assert np.isfinite(estimates(model, rows)).all()
    assert np.isfinite(model.explain(*rows[0][:2]).remainder)


def test_ials_refuses_nothing_but_zeros():
    with pytest.raises(ValueError, match="Every value is 0"):
        IALS().fit(trainset_of([(1, 1, 0), (2, 2, 0)], (0, 1)))


@pytest.mark.parametrize("kind", [IALS, IALS1, RankALS])
def test_est_is_the_raw_score_when_all_ratings_are_equal(kind, data):
    rows = [(u, i, 1) for u, i, *_ in data.raw_ratings]
    model = quick(kind).fit(trainset_of(rows))
    for prediction in [*model.test(rows[:20]), model.predict(*rows[0])]:
        inner = (
            model.trainset.to_inner_uid(prediction.uid),
            model.trainset.to_inner_iid(prediction.iid),
        )
        assert prediction.est == prediction.details["score"]
        assert prediction.est == pytest.approx(model.pu[inner[0]] @ model.qi[inner[1]], 1e-6, 1e-6)


def test_default_penalties_follow_the_rating_scale(split):
    small, large = (
        quick(ALS, solver="cholesky", dtype="f8", biased=False).fit(
            trainset_of([(u, i, k * r) for u, i, r in split[0].build_testset()], (k, 5 * k))
        )
        for k in (1, 20)
    )
    assert_allclose(estimates(large, split[1]), 20 * estimates(small, split[1]))
