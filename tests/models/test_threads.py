"""One model under several threads, and calls that are interrupted."""

import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from helpers import quick
from surprise.model_selection import KFold, cross_validate

import surprise_mf
from surprise_mf import IALS, SVD, cross_validate_ranking, load, make_ratings, tune


@pytest.fixture
def restless():
    """Makes Python switch threads as often as it can."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def while_running(write, *reads):
    """Repeats each read in a thread of its own until `write` has ended."""
    done = threading.Event()

    def repeat(read):
        while not done.is_set():
            read()

    with ThreadPoolExecutor(len(reads)) as pool:
        readers = [pool.submit(repeat, read) for read in reads]
        try:
            write()
        finally:
            done.set()
        for reader in readers:
            reader.result()


def test_each_read_sees_one_whole_state(model, split, tmp_path, restless):
    other = make_ratings(40, 30, random_state=1).build_full_trainset()

    def write():
        for turn in range(4):
            for k in range(8):
                model.fold_in_item(f"item {k}", [(3, 5), (k, 2)])
                model.fold_in(f"user {k}", [(f"item {k}", 4), (4, 1)])
            model.fit((other, split[0])[turn % 2])

    def lists():
        frame = model.recommend_all(999, include_seen=True)
        assert len(frame) == frame["user"].nunique() * frame["item"].nunique()

    def saved():
        model.save(tmp_path / "model")
        loaded = load(tmp_path / "model")
        assert len(loaded.qi) == loaded.trainset.n_items

    def singles():
        assert len({p.est for p in model.test([(3, 4, 1)] * 50)}) == 1
        assert model.recommend("nobody") and model.similar_items(4) and len(model.pu)
        assert model.explain(3, 4).ratings

    while_running(write, lists, saved, singles)


def test_no_folded_rating_is_lost(split, tmp_path, restless):
    model = quick(SVD).fit(split[0])

    def write():
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda k: model.fold_in(f"new {k}", [(4, 5)]), range(200)))

    while_running(write, lambda: model.recommend("nobody"), lambda: model.recommend_all(1))
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").trainset.n_ratings == split[0].n_ratings + 200


@pytest.mark.parametrize("uid", [3, "new"])
def test_a_fold_in_interrupted_at_any_line_changes_nothing(split, uid):
    model, clean = (quick(IALS).fit(split[0]) for _ in range(2))
    for each in model, clean:
        each.fold_in("first", [(4, 5)])
    before, package = model.recommend_all(3), surprise_mf.__path__[0]

    def interrupt(frame, event, argument):
        nonlocal lines_left
        if not frame.f_code.co_filename.startswith(package) or frame.f_code.co_name == "fitted":
            return None
        if event == "line" and frame.f_code.co_name not in ("_fold_in", "_write", "__setattr__"):
            lines_left -= 1
            if lines_left < 0:
                raise KeyboardInterrupt
        return interrupt

    for limit in range(1000):
        lines_left, previous = limit, sys.gettrace()
        sys.settrace(interrupt)
        try:
            model.fold_in(uid, [(9, 1), (7, 5)])
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(previous)
        assert model.recommend_all(3).equals(before)
    assert limit > 50
    clean.fold_in(uid, [(9, 1), (7, 5)])
    assert model.recommend_all(3).equals(clean.recommend_all(3))


def test_a_fold_in_and_the_next_call_copy_nothing_large(kind):
    model = quick(kind, n_factors=32, n_epochs=1)
    model.fit(make_ratings(20_000, 300, 300_000).build_full_trainset())
    model.recommend("nobody"), model.recommend(3), model.fold_in("first", [(4, 5)])
    tracemalloc.start()
    for uid in "new", 3:
        model.fold_in(uid, [(4, 5), (9, 1)])
        model.recommend("nobody"), model.recommend_all(users=[uid]), model.test([(uid, 4, 1)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 300_000 / 2  # half of one column of the ratings


@pytest.mark.parametrize("backend", ["threading", "multiprocessing", "loky"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_every_backend_gives_the_same_folds(backend, data, restless):
    cv, grid = KFold(6, random_state=0), {"n_factors": [2, 4]}

    def run(n_jobs):
        return (
            cross_validate(quick(SVD), data, cv=cv, n_jobs=n_jobs)["test_rmse"].tolist(),
            cross_validate_ranking(quick(IALS), data, cv=cv, n_jobs=n_jobs)["test_ndcg"].tolist(),
            tune(IALS, data, grid, cv=cv, n_jobs=n_jobs).results["mean"].tolist(),
        )

    with joblib.parallel_config(backend=backend):
        shared = run(3)
    assert shared == run(1)


def test_a_subclass_that_threads_share_names_the_cause(data):
    fitted = threading.Barrier(2)

    class Own(SVD):
        def fit(self, trainset):
            super().fit(trainset)
            fitted.wait(30)

        def estimate(self, u, i):
            return 3

    with (
        joblib.parallel_config(backend="threading"),
        pytest.raises(RuntimeError, match="threading"),
    ):
        cross_validate(quick(Own), data, cv=2, n_jobs=2)
