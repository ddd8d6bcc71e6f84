"""Summarises any number of Gibbs draws in memory of a fixed size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...kernels import padded
from ...kernels.least_squares.problems import gram
from ...kernels.threads import ThreadPool, row_spans
from .gibbs import STRIDE, Sampler

_WINDOW = 8  # draws over which the factors' axes barely turn
_MOST_COLUMNS = 288


def _truncated(
    sides: list[NDArray], counts: list[NDArray], rank: int, pool: ThreadPool
) -> list[NDArray]:
    """The factors of the given rank whose product is closest to that of the padded `sides`.

    A row counts as often as it has ratings.
    """
    roots, inverses = [], []
    for side, weights in zip(sides, counts, strict=True):
        values, vectors = np.linalg.eigh(gram(side, pool, weights).astype(float))
        scales = np.sqrt(np.where(values > 1e-6 * values.max(initial=0), values, 0))
        roots.append(vectors * scales)
        inverses.append(vectors / np.where(scales > 0, scales, np.inf))
    left, values, right = np.linalg.svd(roots[0].T @ roots[1])
    scales = np.sqrt(values[:rank])
    maps = inverses[0] @ left[:, :rank] * scales, inverses[1] @ right[:rank].T * scales
    # BLAS would start threads of its own, and round differently with their number.
    pairs = [("ij,kj->ik", s, m.T.astype(s.dtype, "C")) for s, m in zip(sides, maps, strict=True)]
    return pool.map(np.einsum, pairs)


class Posterior:
    """Running sums of the draws.

    Within a window, the product of the mean rows stands in for the mean of the products: it has
    the rank of one draw, and less Monte Carlo noise. Windows' products are added and truncated.
    """

    def __init__(self, sampler: Sampler) -> None:
        self.sampler, self.count, self._in_window = sampler, 0, 0
        rows = [side.rows for side in sampler.sides]
        self._previous = [side.copy() for side in rows]
        self._sums = [np.zeros_like(side) for side in rows]
        # Variances come from successive draws, which the axes' slow turning does not inflate.
        self._jumps = [np.zeros_like(side) for side in rows]
        self._counts = [(own.counts() + 1).astype(rows[0].dtype) for own in sampler.ratings]
        self._windows: list[list[NDArray]] = []  # both sides' mean factors in each
        self.bias_sums = [np.zeros(len(side), side.dtype) for side in rows]
        self.day_sums, self.noise_sums = np.zeros_like(sampler.days), np.zeros(len(rows[0]))
        self.cut_sums: Any = 0.0

    def add(self) -> None:
        def accumulate(side: int, start: int, stop: int) -> None:
            rows = self.sampler.sides[side].rows[start:stop]
            previous = self._previous[side][start:stop]
            self._sums[side][start:stop] += rows
            previous -= rows
            self._jumps[side][start:stop] += np.square(previous, out=previous)
            previous[:] = rows

        parts = [
            (side, *span)
            for side, sums in enumerate(self._sums)
            for span in row_spans(len(sums), 20 * sums.shape[1])
        ]
        self.sampler.pool.map(accumulate, parts)
        self.day_sums += self.sampler.days
        self.noise_sums += 1 / self.sampler.noise_precisions
        self.cut_sums += self.sampler.ordinal.cuts[:, 1:-1] if self.sampler.ordinal else 0
        self.count += 1
        self._in_window += 1
        if self._in_window == _WINDOW:
            self._close_window()

    def _close_window(self) -> None:
        f = self.sampler.f
        self._windows.append([sums[:, :f] / self._in_window**0.5 for sums in self._sums])
        for sums, bias_sums in zip(self._sums, self.bias_sums, strict=True):
            bias_sums += sums[:, f]
            sums[:] = 0
        self._in_window, columns = 0, f * len(self._windows)
        # LAPACK leaves threads spinning beside ours, so windows are gathered where there is room.
        if columns + f > min(_MOST_COLUMNS, 2**24 / sum(map(len, self._sums))):
            self._truncate()

    def _truncate(self) -> None:
        if len(self._windows) > 1 and (f := self.sampler.f):
            sides = (np.hstack(side) for side in zip(*self._windows, strict=True))
            joined = [padded(side, side.dtype) for side in sides]
            self._windows = [_truncated(joined, self._counts, f, self.sampler.pool)]

    def finish(self) -> list[NDArray]:
        """The users' and the items' factors."""
        if self._in_window:
            self._close_window()
        self._truncate()
        return [side / self.count**0.5 for side in self._windows[0]]

    def uncertainties(self, side: int) -> tuple[NDArray, float]:
        """What each row's variance adds to that of a typical score, and what a new row's would."""
        own, other = self.sampler.sides[side].rows, self.sampler.sides[1 - side].rows
        # Half of the other side's variance is left for that side to count.
        partners = np.square(other).mean(axis=0) - self._jumps[1 - side].mean(axis=0) / (
            4 * STRIDE * self.count
        )
        partners[self.sampler.f] = 1
        partners = partners.clip(0).astype(float)
        by_row = np.einsum("ij,j->i", self._jumps[side], partners) / (2 * STRIDE * self.count)
        return by_row, float(own.var(axis=0) @ partners)
