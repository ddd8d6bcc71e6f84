"""A model that is served, changed, saved and refitted again and again loses nothing."""

import io
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from helpers import quick, random_rows, rmse
from surprise.model_selection import train_test_split

from surprise_mf import (
    ALS,
    MF,
    SVD,
    BayesianSVD,
    SVDpp,
    TimeSVDpp,
    load,
    load_ratings,
    make_ratings,
)


def saved(model):
    model.save(file := io.BytesIO())
    return file.getvalue()


def reloaded(model):
    return load(io.BytesIO(saved(model)))


def assert_knows(model, record):
    """`record` has a dict for each user, with the list of ratings for each of their items."""
    trainset, found = model.trainset, {}
    for uid, iid, rating in trainset.build_testset():
        found.setdefault(uid, {}).setdefault(iid, []).append(rating)
    assert {uid: items for uid, items in record.items() if items} == found
    items = {trainset.to_raw_iid(i) for i in trainset.all_items()}
    lists = model.recommend_all(len(items), users=list(found))
    for uid, own in found.items():
        best = model.recommend(uid, len(items))
        assert {iid for iid, _ in best} == items - set(own) == set(lists.item[lists.user == uid])
        assert np.isfinite([score for _, score in best]).all()


@pytest.mark.filterwarnings("ignore:The trainset has no timestamps")
@pytest.mark.parametrize("seed", range(2))
def test_any_sequence_of_changes_against_a_plain_record(kind, seed):
    rng, record = np.random.default_rng(seed), {}
    rows = random_rows(seed, 12, 15, 90)
    for uid, iid, rating in rows:
        record.setdefault(uid, {}).setdefault(iid, []).append(rating)
    model = quick(kind, n_epochs=3).fit(load_ratings(rows, kind="ratings").build_full_trainset())

    def note(uid, iid, rating):
        own = record.setdefault(uid, {})
        own[iid] = own.get(iid, []) * (kind.task == "lists") + [rating]

    for step in range(30):
        action = rng.choice(["user", "user", "item", "forget", "save", "pickle", "fit", "warm"])
        uid = list(record)[rng.integers(len(record))]
        iid = model.trainset.to_raw_iid(int(rng.integers(model.trainset.n_items)))
        rating, is_new = int(rng.integers(1, 6)), rng.random() < 0.5
        if action == "user":
            uid = f"user {step}" if is_new else uid
            model.fold_in(uid, [(iid, rating)]), note(uid, iid, rating)
        elif action == "item":
            iid = f"item {step}" if is_new else iid
            model.fold_in_item(iid, [(uid, rating)]), note(uid, iid, rating)
        elif action == "forget":
            model.forget(uid), record.pop(uid)
            assert model.recommend(uid) == model.recommend("nobody")
        elif action in ("save", "pickle"):
            before = model.recommend_all()
            model = reloaded(model) if action == "save" else pickle.loads(pickle.dumps(model))
            assert model.recommend_all().equals(before)
        else:
            model.fit(model.trainset, start_from=model if action == "warm" else None)
        assert_knows(model, record)


def test_changes_during_a_refit_are_kept(split):
    started, changed = threading.Event(), threading.Event()

    class Slow(ALS):
        def _train(self, context):
            started.set(), changed.wait(60)
            return super()._train(context)

    changed.set()
    model = quick(Slow).fit(split[0])
    model.fold_in_item("gone", [(5, 4)])
    started.clear(), changed.clear()
    refit = threading.Thread(target=model.fit, args=[split[0]])
    with pytest.warns(UserWarning, match="during the fit.*'gone'"):
        refit.start(), started.wait(60)
        model.fold_in("new", [(4, 5)]), model.fold_in(6, ["gone"]), model.forget(3)
        changed.set(), refit.join()
    expected = quick(ALS).fit(split[0])
    expected.fold_in("new", [(4, 5)]), expected.forget(3)
    assert model.recommend_all().equals(expected.recommend_all())


@pytest.mark.parametrize("kind", [MF, SVD, SVDpp, TimeSVDpp, ALS])
def test_nightly_refits_do_not_drift(kind):
    trainset, testset = train_test_split(make_ratings(300, 200, noise=1), random_state=0)
    model = kind(random_state=0).fit(trainset)
    fresh = rmse(model, testset)
    for _ in range(40):
        model.fit(trainset, start_from=model)
    assert rmse(model, testset) < fresh + 0.003


@pytest.mark.parametrize("kind", [ALS, BayesianSVD])
def test_folded_features_outlast_saving_and_refits(kind, split):
    means = pd.DataFrame(split[0].build_testset()).groupby(1)[2].mean()
    table = pd.DataFrame({"kind": np.where(means > means.median(), "good", "poor")}, means.index)
    model = quick(kind, item_features=table).fit(split[0])
    for name in "good", "poor":
        model.fold_in_item(name, features=pd.Series({"kind": name}))
    model = reloaded(model)
    model.item_features = table
    for _ in range(2):
        model.fit(model.trainset).forget(model.trainset.to_raw_uid(0))
        assert model.predict("nobody", "good").est > model.predict("nobody", "poor").est + 0.2


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y-%m-%d", None])
def test_a_fold_in_reads_dates_as_its_table_did(form, split):
    days = pd.Series(pd.date_range("2020-01-01", periods=90, freq="3D"))
    table = pd.DataFrame({"day": days.dt.strftime(form) if form else days})
    model = reloaded(quick(ALS, item_features=table).fit(split[0]))
    for item in 1, 2, 11:
        model.fold_in_item(f"like {item}", features=table.loc[item])
        model.fold_in_item(f"plain {item}", features={"day": days[item].to_pydatetime()})
        assert model.predict(3, f"like {item}").est == model.predict(3, f"plain {item}").est
    assert model.predict(3, "like 1").est != model.predict(3, "like 11").est


@pytest.mark.parametrize("through", [lambda model: model, reloaded])
def test_forgetting_leaves_no_trace(through, split):
    rows = [*split[0].build_testset(), ("secret-1", 4, 3)]
    views = pd.DataFrame([(3, "x"), ("secret-1", "secret page"), ("secret-2", "x"), (5, "y")])
    people = pd.DataFrame(
        {"town": ["secretville"] + ["oslo", "rome"] * 5}, ["secret-1", *range(10)]
    )
    people = people.astype("category").assign(pay=[987654.25, *range(10)])
    for kind, given in (SVDpp, {"feedback": [views]}), (ALS, {"user_features": people}):
        model = through(quick(kind, **given).fit(load_ratings(rows).build_full_trainset()))
        model.fold_in("secret-2", [4], features={"town": "secret isle"} if kind is ALS else None)
        others = model.recommend_all(users=range(10))
        assert b"secret" in saved(model)
        model.forget("secret-1"), model.forget("secret-2")
        for trace in b"secret", b"987654.25":
            assert trace not in saved(model) + pickle.dumps(model)
        assert reloaded(model).recommend_all(users=range(10)).equals(others)
    assert (len(views), len(people)) == (4, 11)


def test_a_user_with_only_further_feedback_is_forgotten(split):
    model = quick(SVDpp, feedback=[[(3, "x"), ("secret", "x")]]).fit(split[0])
    model.forget("secret")
    assert b"secret" not in saved(model) + pickle.dumps(model)
    with pytest.raises(ValueError, match="never seen"):
        model.forget("secret")
