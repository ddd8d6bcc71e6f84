"""timeSVD++, and how times travel."""

import pickle
import warnings
from collections import defaultdict
from datetime import datetime, timezone

import numpy as np
import pandas as pd
import pytest
from helpers import estimates, quick, rmse, stock_dataset
from numpy.testing import assert_allclose, assert_array_equal
from surprise import model_selection as selection

from surprise_mf import BayesianSVD, TimeSplit, TimeSVDpp, load_ratings, make_ratings

TERMS = "bin", "drift", "day", "factor_drift", "day_factors"
DAY = 86400


class PlainTimeSVDpp:
    """Koren's model, stepping every y_j for every rating. Takes its settings from `model`."""

    def __init__(self, model, rows, views):
        users, items = (list(dict.fromkeys(row[k] for row in rows)) for k in (0, 1))
        rng, f = np.random.RandomState(model.random_state), model.n_factors
        self.x = {t: defaultdict(float) for t in ("bu", "bi", "bin", "drift", "day")}
        for term, keys in ("pu", users), ("qi", items), ("yj", items):
            self.x[term] = dict(zip(keys, rng.normal(0, 0.05, (len(keys), f)), strict=True))
        self.x["yj"] |= {("view", j): np.zeros(f) for _, j in views}
        self.x |= {t: defaultdict(lambda: np.zeros(f)) for t in ("factor_drift", "day_factors")}
        self.mean, self.model = np.mean([row[2] for row in rows]), model
        self.days = {u: [t // DAY for v, _, _, t in rows if v == u] for u in users}
        self.first, self.last = min(t // DAY for *_, t in rows), max(t // DAY for *_, t in rows)
        self.kinds = {
            u: [{i for v, i, *_ in rows if v == u}, {("view", j) for v, j in views if v == u}]
            for u in users
        }
        on_bias = 0.5 / np.std([row[2] for row in rows])
        shrunk = {"pu": 1, "qi": 1, "yj": 6.7, "bu": on_bias, "bi": on_bias}
        for epoch in range(model.n_epochs):
            for term, multiple in shrunk.items():
                rate = model.chosen[f"lr_{term}"] * model.lr_decay**epoch
                for key, old in self.x[term].items():
                    self.x[term][key] = old * np.exp(-rate * multiple * model.reg_row)
            for u, i, r, t in sorted(rows, key=lambda row: users.index(row[0])):
                score, gradients = self.score(u, i, t)
                for term, key, gradient in gradients:
                    if term in TERMS and term not in model.time_terms:
                        continue
                    rate = model.chosen[f"lr_{term}"] * model.lr_decay**epoch
                    old = self.x[term][key]
                    self.x[term][key] = old + rate * (
                        (r - score) * gradient - model.chosen[f"reg_{term}"] * old
                    )

    def score(self, u, i, time):
        x, exact = self.x, None if time is None else time // DAY
        day = max(self.days[u]) if time is None else min(max(exact, self.first), self.last)
        gap = day - np.mean(self.days[u])
        dev, cell = (
            np.sign(gap) * abs(gap) ** 0.4,
            (i, (day - self.first) * 30 // (self.last - self.first + 1)),
        )
        q, ys = x["qi"][i], [(j, len(kind) ** -0.5) for kind in self.kinds[u] for j in kind]
        whole = x["pu"][u] + dev * x["factor_drift"][u] + x["day_factors"][u, exact]
        whole = whole + sum(weight * x["yj"][j] for j, weight in ys)
        scalars = [
            ("bu", u, 1),
            ("bi", i, 1),
            ("bin", cell, 1),
            ("drift", u, dev),
            ("day", (u, exact), 1),
        ]
        vectors = [
            ("pu", u, q),
            ("qi", i, whole),
            ("factor_drift", u, dev * q),
            ("day_factors", (u, exact), q),
        ]
        score = self.mean + sum(x[term][key] * by for term, key, by in scalars) + q @ whole
        return score, scalars + vectors + [("yj", j, weight * q) for j, weight in ys]


@pytest.mark.parametrize("terms", [TERMS, (), ("bin", "factor_drift"), ("day", "drift")])
def test_against_a_plain_loop(terms, instruction_set):
    rng = np.random.default_rng(0)
    rows = rng.integers([0, 0, 1, 0], [8, 12, 6, 9], (120, 4))
    rows[:, 3] = rows[:, 3] * 11 * DAY + 10**9
    rows, views = rows.tolist(), rng.integers([2, 0], [10, 30], (25, 2)).tolist()
    rows = list({tuple(row[:2]): row for row in rows}.values())
    trainset = load_ratings(pd.DataFrame(rows)).build_full_trainset()
    rates = {f"lr_{term}": 0.002 * (k + 1) for k, term in enumerate(TERMS)}
    model = quick(TimeSVDpp, n_epochs=3, time_terms=terms, dtype=np.float64, reg_drift=2, **rates)
    model.feedback, model.reg_row = [pd.DataFrame(views)], 3
    model.fit(trainset)
    plain = PlainTimeSVDpp(model, rows, views)
    for u, i, _, t in rows[:30]:
        for time in (t, t + DAY, None, 0, 2 * 10**9) if terms else [None]:
            found = model.predict(u, i, clip=False, timestamp=time).est
            assert found == pytest.approx(plain.score(u, i, time)[0], abs=1e-10)


@pytest.fixture(scope="module")
def drifting():
    trainset, testset = selection.train_test_split(
        make_ratings(300, 120, 24_000, n_factors=2, drift=0.4), random_state=0
    )
    return trainset, testset, rmse(TimeSVDpp(time_terms=(), random_state=0).fit(trainset), testset)


@pytest.mark.parametrize("term", TERMS)
def test_each_term_alone_lowers_the_error(term, drifting):
    trainset, testset, untimed = drifting
    assert (
        rmse(TimeSVDpp(time_terms=[term], random_state=0).fit(trainset), testset) < untimed - 0.001
    )


@pytest.mark.parametrize(
    "splitter",
    [
        selection.KFold(2),
        selection.RepeatedKFold(2, 1),
        selection.ShuffleSplit(1),
        selection.LeaveOneOut(1),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_times_pass_every_splitter(data, splitter):
    times = {(u, i): t for u, i, _, t in data.raw_ratings}
    trainset, testset = pickle.loads(pickle.dumps(next(splitter.split(data))))
    for rows in testset, trainset.build_testset():
        assert [r.timestamp for *_, r in rows] == [times[u, i] for u, i, _ in rows]
    assert trainset.timestamps.tolist() == [r.timestamp for *_, r in trainset.build_testset()]


def test_times_survive_sorting_and_filtering(split):
    model = quick(TimeSVDpp).fit(split[0])
    by_pair = {p[:2]: p.est for p in model.test(split[1])}
    some = sorted(row for row in split[1] if row[2] > 2)
    assert_array_equal(estimates(model, some), [by_pair[row[:2]] for row in some])
    assert (
        estimates(model, [(u, i, float(r)) for u, i, r in some]) != estimates(model, some)
    ).any()


def test_timestamp_forms(split):
    model = quick(TimeSVDpp).fit(split[0])
    when = datetime(2021, 3, 4, tzinfo=timezone.utc)
    forms = (
        when.timestamp(),
        str(int(when.timestamp())),
        when,
        when.date(),
        "2021-03-04",
        pd.Timestamp(when),
        np.datetime64("2021-03-04"),
    )
    (est,) = {model.predict(3, 4, timestamp=form).est for form in forms}
    assert est != model.predict(3, 4).est
    (best,) = model.recommend(3, candidates=[4], include_seen=True, timestamp=when)
    assert_allclose(best[1], est)
    for wrong in "soon", 1e13, np.nan:
        with pytest.raises(ValueError, match="timestamp"):
            model.predict(3, 4, timestamp=wrong)


def test_without_times_it_says_so_once(data):
    untimed = stock_dataset(data.raw_ratings)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cv = selection.KFold(3, random_state=0)
        results = selection.cross_validate(quick(TimeSVDpp), untimed, cv=cv)
    assert ["load_ratings" in str(warning.message) for warning in caught] == [True]
    without_terms = selection.cross_validate(quick(TimeSVDpp, time_terms=()), data, cv=cv)
    assert_array_equal(results["test_rmse"], without_terms["test_rmse"])


def test_time_split_trains_on_the_past_alone(data):
    data.raw_ratings = [
        (u, i, float(r), t // (20 * DAY) * 20 * DAY) for u, i, r, t in data.raw_ratings
    ]
    sizes = []
    for trainset, testset in TimeSplit(3).split(data):
        assert trainset.timestamps.max() < min(r.timestamp for *_, r in testset)
        sizes.append((trainset.n_ratings, trainset.n_ratings + len(testset)))
    assert [stop for _, stop in sizes] == [start for start, _ in sizes[1:]] + [3000]
    assert sizes[0][0] == pytest.approx(750, abs=100)


def test_time_split_needs_times(data):
    with pytest.raises(ValueError, match="needs a timestamp"):
        next(TimeSplit().split(stock_dataset(data.raw_ratings)))
    data.raw_ratings = [(*row[:3], 5) for row in data.raw_ratings]
    with pytest.raises(ValueError, match="too few distinct"):
        next(TimeSplit().split(data))


def test_time_split_keeps_the_dates_of_a_stock_dataset(data):
    stock = stock_dataset(data.raw_ratings)
    stock.raw_ratings = [
        (u, i, float(r), str(np.datetime64(t, "s"))) for u, i, r, t in data.raw_ratings
    ]
    ours, theirs = (next(TimeSplit(1).split(each))[0] for each in (data, stock))
    assert_array_equal(theirs.timestamps, ours.timestamps)


@pytest.mark.parametrize("term", TERMS)
def test_a_time_term_of_the_wrong_shape_is_refused(split, term):
    model = quick(TimeSVDpp).fit(split[0])
    array = getattr(model, term)
    setattr(model, term, array[:-1] if array.ndim == 1 else array[:, :0])
    with pytest.raises(ValueError, match="one (row|entry) per"):
        model.test(split[1])


def test_days_before_1970_keep_their_own_terms():
    rows = [(u, i, 3 + (-1) ** (u + i), (i % 2 - 0.5) * DAY) for u in range(6) for i in range(20)]
    trainset = load_ratings(rows, timestamp=3).build_full_trainset()
    model = quick(TimeSVDpp, time_terms=["day"], lr_day=0.1).fit(trainset)
    for u, i, rating, time in rows:
        assert model.predict(u, i, timestamp=time).est == pytest.approx(rating, abs=0.2)


@pytest.mark.parametrize("kind", [TimeSVDpp, BayesianSVD])
def test_predict_many_takes_a_time_for_each_pair(split, kind):
    model, rows = quick(kind).fit(split[0]), split[0].build_testset()[:50]
    users, items, ratings = zip(*rows, strict=True)
    seconds, wanted = [int(rating.timestamp) for rating in ratings], estimates(model, rows)
    dates = pd.to_datetime(seconds, unit="s")
    for times in seconds, np.array(seconds), pd.Series(dates), dates.to_numpy(), dates.astype(str):
        assert_array_equal(model.predict_many(users, items, timestamp=times), wanted)
    untimed = model.predict_many(users, items)
    assert (untimed != wanted).any()
    for none in None, np.nan, pd.NaT:
        assert_array_equal(model.predict_many(users, items, timestamp=[none] * 50), untimed)
    with pytest.raises(ValueError, match="50 pairs but 49 timestamps"):
        model.predict_many(users, items, timestamp=seconds[1:])
