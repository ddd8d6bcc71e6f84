"""The ridge problems that least-squares training, folding in and explaining all solve."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import numeric, padded_zeros, widened
from ..threads import Span, ThreadPool, even_spans, rating_spans


class RowProblems(NamedTuple):
    """For each of `rows`, whose n columns pick the rows y of `fixed`, the system

        (base_scale * base + diag(ridges[0] + n * ridges[1]) + sum w y y') x = shift + sum t y

    w is 1, or the row's or the column's weight, and t is w * (value - the column's offset - the
    group's). With a `confidence` of (alpha, c0, p0, p1),
    w is c - c0 and t is c * p1 * (value > 0) - c0 * p0, for c = 1 + alpha * |value|.
    Matrices and ridges are padded, and all share one dtype.
    """

    rows: tuple[NDArray, NDArray, NDArray]  # starts, columns and values
    fixed: NDArray
    dim: int
    ridges: NDArray  # two rows: the ridge of a row, and that of each of its ratings
    base: NDArray | None = None
    base_scales: NDArray | None = None  # one per row
    shifts: NDArray | None = None  # one per row, or one for all
    offsets: NDArray | None = None  # one per column
    groups: NDArray | None = None  # one per rating
    group_offsets: NDArray | None = None
    row_weights: NDArray | None = None
    column_weights: NDArray | None = None
    confidence: tuple[float, float, float, float] | None = None

    def spans(self, solver: str) -> list[Span]:
        width = self.fixed.shape[1]
        if solver == "cholesky":
            return rating_spans(self.rows[0], width * (width / 2 + 4), width**2 * (width / 6 + 30))
        return rating_spans(self.rows[0], 10 * width, width * (4 * width + 100))

    def solve(self, solved: NDArray, solver: str, pool: ThreadPool) -> None:
        sweep = numeric(solved.dtype).HalfSweep(self, solved)
        if solver == "cholesky":
            pool.map(sweep.solve, self.spans(solver))
        else:
            pool.map(
                sweep.improve, [(*span, solver == "coordinate") for span in self.spans(solver)]
            )

    def solutions(self, pool: ThreadPool) -> NDArray:
        """The exact solution of each row."""
        solved = padded_zeros(len(self.rows[0]) - 1, self.dim, self.fixed.dtype)
        self.solve(solved, "cholesky", pool)
        return solved[:, : self.dim]

    def _single_sweep(self, solved: NDArray | None) -> Any:
        width = self.fixed.shape[1]
        if self.dim > width or (self.base is not None and self.base.shape != (width, width)):
            raise ValueError("The factors no longer have the length that they were trained with.")
        return numeric(self.fixed.dtype).HalfSweep(self, solved)

    def solution(self) -> NDArray:
        """The exact solution, where there is one row."""
        solved = np.zeros((1, self.fixed.shape[1]), self.fixed.dtype)
        self._single_sweep(solved).solve(0, 1)
        return solved[0, : self.dim]

    def shares(self, probe: NDArray) -> tuple[NDArray, float]:
        """Splits probe . solution() into a part for each column, and the shift's part."""
        parts = np.empty(len(self.rows[1]), self.fixed.dtype)
        return parts, self._single_sweep(None).shares(widened(probe, self.fixed), parts)


def gram(rows: NDArray, pool: ThreadPool, weights: NDArray | None = None) -> NDArray:
    """The sum of weight * y y' over the rows y of a padded matrix.

    BLAS would start threads of its own beside ours, and round differently with their number.
    """
    width = rows.shape[1]

    def partial(start: int, stop: int) -> NDArray:
        out = padded_zeros(width, width, rows.dtype)
        for first in range(start, stop, 4096):
            part = slice(first, min(first + 4096, stop))
            left = rows[part] if weights is None else rows[part] * weights[part, None]
            numeric(rows.dtype).gram(left, rows[part], out)
        return out

    count = 2 ** int(np.log2(np.clip(len(rows) * width**2 / 4e6, 1, 16)))
    first, *others = pool.map(partial, even_spans(np.arange(len(rows) + 1), count))
    for other in others:
        first += other
    np.copyto(first, first.T, where=~np.tri(width, dtype=bool))
    return first


@contextmanager
def biases_lifted(rows: NDArray, column: int) -> Iterator[NDArray]:
    """Yields a side's biases, and meanwhile puts 1 in their column, to partner the other side's."""
    biases = rows[:, column].copy()
    rows[:, column] = 1
    yield biases
    rows[:, column] = biases
