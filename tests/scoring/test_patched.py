"""Patched arrays and folded trainsets against plain copies, over random trees of versions."""

import pickle
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import random_rows
from numpy.testing import assert_array_equal

from surprise_mf import load_ratings
from surprise_mf.data.folded import with_ratings
from surprise_mf.kernels import numeric
from surprise_mf.scoring.patched import whole, with_row


@pytest.mark.parametrize("seed", range(4))
def test_no_version_of_an_array_ever_changes(seed):
    rng = np.random.default_rng(seed)
    original = rng.normal(size=(5, 3))
    versions = [(original, original.copy())]
    for _ in range(300):
        array, plain = versions[-1 if rng.random() < 0.9 else rng.integers(len(versions))]
        row, value = int(rng.integers(len(plain) * 3 // 2)), rng.normal(size=3)
        row = min(row, len(plain))
        array, plain = (
            with_row(array, row, value),
            np.vstack([plain[:row], value, plain[row + 1 :]]),
        )
        versions.append((array.settled() if rng.random() < 0.2 else array, plain))
    for array, plain in versions:
        rows = np.arange(len(plain), dtype=np.intc)
        assert_array_equal(whole(array), plain)
        assert_array_equal(array[rows], plain)
        assert_array_equal(pickle.loads(pickle.dumps(array)), plain)
        zeros = np.zeros(len(plain))
        scorer = SimpleNamespace(level=0, pu=array, qi=plain, bu=zeros, bi=zeros, timed=False)
        scores = numeric("f8").Factors(scorer).many(rows, rows, None)
        assert scores == pytest.approx((plain**2).sum(axis=1))


@pytest.mark.parametrize("seed", range(4))
def test_no_version_of_a_trainset_ever_changes(seed):
    rng = np.random.default_rng(seed)
    rows = random_rows(seed, 6, 6, 40)
    versions = [(load_ratings(rows).build_full_trainset(), rows)]
    for _ in range(60):
        data, rows = versions[-1 if rng.random() < 0.8 else rng.integers(len(versions))]
        side, raw = int(rng.integers(2)), int(rng.integers(12))
        others = rng.integers(len(data.ids[1 - side]), size=3).tolist()
        changes = {other: rng.integers(1, 6, rng.integers(1, 3)).tolist() for other in others}
        pairs = {k: (raw, data.ids[1 - side][k])[:: 1 - 2 * side] for k in changes}
        rows = [row for row in rows if row[:2] not in pairs.values()]
        rows += [(*pairs[k], rating) for k in changes for rating in changes[k]]
        versions.append((with_ratings(data, side, raw, changes), rows))
    for k in rng.permutation(len(versions)):
        data, rows = versions[k]
        users, items = data.ids
        wanted = Counter((users.find(u), items.find(i), r) for u, i, r in rows)
        by_user = data.histories(np.arange(data.n_users))
        assert Counter(zip(by_user.owners(), *by_user[1:], strict=True)) == wanted
        raters = [zip(*data.history(1, i), strict=True) for i in range(data.n_items)]
        assert Counter((u, i, r) for i, each in enumerate(raters) for u, r in each) == wanted
        assert Counter(pickle.loads(pickle.dumps(data)).all_ratings()) == wanted
        assert_array_equal(data.item_counts, np.bincount([i for _, i, _ in wanted.elements()]))
