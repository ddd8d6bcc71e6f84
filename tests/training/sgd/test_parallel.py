"""How work is shared between threads, counted rather than timed."""

import heapq

import numpy as np
import pytest
from helpers import estimates, rmse
from surprise.model_selection import train_test_split

from surprise_mf import SVD, SVDpp, TimeSVDpp, make_ratings
from surprise_mf.data.rows import Rows
from surprise_mf.kernels import cpu
from surprise_mf.kernels.threads import ThreadPool
from surprise_mf.training.sgd import grid


def skewed_grid(n_users, per_user, n_items):
    rng = np.random.default_rng(0)
    counts = np.ceil(per_user * rng.lognormal(-0.3, 0.8, n_users)).astype(np.int64)
    ends = rng.lognormal(0, 1.2, n_items).cumsum()
    table = np.searchsorted(ends, np.arange(2**16) * ends[-1] / 2**16).astype(np.intc)
    items = table[rng.integers(2**16, size=counts.sum(), dtype=np.uint16)]
    rows = Rows(np.append(0, counts.cumsum()), items, np.ones(len(items), np.float32))
    return grid.Grid(rows, rows.support(n_items), ThreadPool(1))


@pytest.mark.parametrize(("n_cores", "shape"), [(16, (6000, 150, 4000)), (64, (25_000, 520, 9000))])
def test_the_grid_keeps_many_cores_busy(n_cores, shape):
    """A block takes as long as it has ratings, and the first free core takes the next block."""
    found, free, ends = skewed_grid(*shape), [0] * n_cores, []
    for (first, last, *_), after in zip(found.blocks.tolist(), found.after.tolist(), strict=True):
        ends.append(
            max(heapq.heappop(free), *(ends[k] if k >= 0 else 0 for k in after)) + last - first
        )
        heapq.heappush(free, ends[-1])
    assert len(found.ratings[0]) / max(ends) > 0.8 * n_cores


def test_blocks_that_share_a_row_follow_one_another():
    found, latest = skewed_grid(600, 400, 20), {}
    earlier = [set() for _ in found.blocks]
    assert np.diff(found.blocks[:, :2]).sum() == len(found.ratings[0])
    for k, (first, last, *_) in enumerate(found.blocks):
        earlier[k] = {n for j in found.after[k] if j >= 0 for n in (j, *earlier[j])}
        for side in 0, 1:
            for row in np.unique(found.ratings[side][first:last]):
                assert latest.get((side, row), k) in earlier[k] | {k}
                latest[side, row] = k


def test_a_long_epoch_is_cut_up_without_changing_it(split, monkeypatch):
    whole = SVD(70, 3, random_state=0, n_threads=2).fit(split[0])
    monkeypatch.setattr(grid, "_LONGEST_CALL", 1e4)
    cut = SVD(70, 3, random_state=0, n_threads=2).fit(split[0])
    assert (cut.qi == whole.qi).all()


@pytest.mark.parametrize("kind", [SVDpp, TimeSVDpp])
def test_two_copies_match_one_in_accuracy(kind):
    trainset, testset = train_test_split(make_ratings(1500, 200, 70_000), random_state=0)
    one, two, five = (kind(random_state=0, n_threads=n).fit(trainset) for n in (1, 2, 5))
    assert rmse(two, testset) < 1.01 * rmse(one, testset)
    assert (estimates(two, testset) == estimates(five, testset)).all()


def test_only_kernels_that_were_built_are_offered(monkeypatch):
    monkeypatch.setattr(cpu, "find_spec", lambda name: "baseline" in name)
    assert cpu.instruction_sets() == ["baseline"]
