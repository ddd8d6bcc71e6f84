"""The overlay against plain copies, over random trees of versions, and through a long life."""

import pickle
import tracemalloc
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import quick, random_rows
from numpy.testing import assert_array_equal

from surprise_mf import IALS, load_ratings
from surprise_mf.data.overlay import with_ratings, with_row
from surprise_mf.kernels import numeric
from surprise_mf.scoring import fitted


@pytest.mark.parametrize("seed", range(4))
def test_no_version_of_an_array_ever_changes(seed):
    rng = np.random.default_rng(seed)
    original = rng.normal(size=(5, 3))
    versions = [(original, original.copy())]
    for _ in range(300):
        array, plain = versions[-1 if rng.random() < 0.9 else rng.integers(len(versions))]
        row, value = min(int(rng.integers(len(plain) * 3 // 2)), len(plain)), rng.normal(size=3)
        array = with_row(array, row, value)
        plain = np.vstack([plain[:row], value, plain[row + 1 :]])
        versions.append((np.asarray(array) if rng.random() < 0.05 else array, plain))
    for array, plain in versions:
        rows = np.arange(len(plain), dtype=np.intc)
        assert_array_equal(np.asarray(array), plain)
        assert_array_equal(array[rows], plain)
        assert_array_equal(pickle.loads(pickle.dumps(array)), plain)
        zeros = np.zeros(len(plain))
        scorer = SimpleNamespace(level=0, pu=array, qi=plain, bu=zeros, bi=zeros, timed=False)
        scores = numeric("f8").Factors(scorer).many(rows, rows, None)
        assert scores == pytest.approx((plain**2).sum(axis=1))


@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_no_version_of_a_trainset_ever_changes(seed, adds):
    rng = np.random.default_rng(seed)
    rows = [(*row, 10**9 + k) for k, row in enumerate(random_rows(seed, 6, 6, 40))]
    versions = [(load_ratings(rows).build_full_trainset(), rows)]
    for _ in range(60):
        data, rows = versions[-1 if rng.random() < 0.8 else rng.integers(len(versions))]
        side, raw = int(rng.integers(2)), int(rng.integers(12))
        others = rng.integers(len(data.ids[1 - side]), size=4, dtype=np.intc)
        ratings = rng.integers(1, 6, 4).astype(float)
        pairs = [(raw, data.ids[1 - side][k])[:: 1 - 2 * side] for k in others]
        latest = max(row[3] for row in rows)
        rows = [row for row in rows if adds or row[:2] not in pairs]
        rows += [(*pair, rating, latest) for pair, rating in zip(pairs, ratings, strict=True)]
        data = with_ratings(data, side, raw, others, ratings, adds)
        versions.append((data.compacted() if rng.random() < 0.1 else data, rows))
    for k in rng.permutation(len(versions)):
        data, rows = versions[k]
        users, items = data.ids
        timed = Counter((users.find(u), items.find(i), r, t) for u, i, r, t in rows)
        for side in 0, 1:
            found = [
                (*(row, other)[:: 1 - 2 * side], r, t)
                for row in range(len(data.ids[side]))
                for other, r, t in zip(*data.history(side, row), strict=True)
            ]
            assert Counter(found) == timed
        wanted = Counter(row[:3] for row in timed.elements())
        by_user = data.histories(np.arange(data.n_users))
        assert Counter(zip(by_user.owners(), *by_user[1:], strict=True)) == wanted
        assert Counter(pickle.loads(pickle.dumps(data)).all_ratings()) == wanted
        assert_array_equal(data.item_counts, np.bincount([i for _, i, _ in wanted.elements()]))
        surplus = np.zeros((data.n_users, data.n_items))
        for u, i, r in wanted.elements():
            surplus[u, i] += r - 2.25
        assert_array_equal(data.like_counts(2.25), (surplus > 0).sum(axis=0))


def test_compacting_changes_no_answer(kind, split, monkeypatch):
    def answers(room):
        monkeypatch.setattr(fitted, "_OVERLAY_ROOM", room)
        model = quick(kind).fit(split[0])
        for k in range(6):
            model.fold_in_item(f"item {k % 4}", [(3, 5), (k, 2), (20, 4)])
            model.fold_in(("new", 3)[k % 2], [(f"item {k % 4}", 4), (k, 1)])
        return model.recommend_all(5), model.recommend("nobody"), model.similar_items(4)

    (merged, *others), (overlaid, *same) = answers(0), answers(np.inf)
    assert merged.equals(overlaid) and others == same


def test_the_overlay_stays_small_and_memory_linear():
    trainset = load_ratings(
        [row[:2] for row in random_rows(0, 100, 80, 2000)]
    ).build_full_trainset()
    model = quick(IALS).fit(trainset)
    tracemalloc.start()
    for k in range(1000):
        model.fold_in("listener", [4])
        model.fold_in(f"new {k}", [k % 80, 7, 9])
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert used < 1e6
    assert model.trainset.n_ratings == 6000
    assert len(getattr(model.fitted.scorer.pu, "rows", [])) < 400
