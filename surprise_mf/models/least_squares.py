"""The half-sweep that ALS, iALS, rankALS and the Gibbs sampler share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from surprise.utils import get_rng

from ..data.rows import Rows
from ..data.trainset import ArrayTrainset
from ..kernels import numeric, padded_zeros
from ..kernels.normals import fill_normal
from ..kernels.threads import Span, Team, even_spans, rating_spans
from .base import Model


class RowProblems(NamedTuple):
    """For each of `rows`, whose n columns pick the rows y of `fixed`, the system

        (base_scale * base + diag(ridges[0] + n * ridges[1]) + sum w y y') x = shift + sum t y

    w is 1, or the row's or the column's weight, and t is w * (value - the column's offset - the
    group's). With a `confidence` of (alpha, c0, p0),
    w is c - c0 and t is c * (value > 0) - c0 * p0, for c = 1 + alpha * |value|.
    Matrices and ridges are padded, and all share one dtype.
    """

    rows: Rows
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
    confidence: tuple[float, float, float] | None = None

    def spans(self, solver: str) -> list[Span]:
        width = self.fixed.shape[1]
        if solver == "cholesky":
            return rating_spans(
                self.rows.starts, width * (width / 2 + 4), width**2 * (width / 6 + 30)
            )
        return rating_spans(self.rows.starts, 10 * width, width * (4 * width + 100))

    def solve(self, solved: NDArray, solver: str, team: Team) -> None:
        sweep = numeric(solved.dtype).HalfSweep(self, solved)
        if solver == "cholesky":
            team.map(sweep.solve, self.spans(solver))
        else:
            team.map(
                sweep.improve, [(*span, solver == "coordinate") for span in self.spans(solver)]
            )


def chance_level(data: ArrayTrainset) -> float:
    """The largest singular value that as many ones, scattered at random, have beyond their mean.

    A ridge penalty on both sides drops directions weaker than itself, so a multiple of this suits
    data of any size and density.
    """
    return (data.n_ratings / data.n_users) ** 0.5 + (data.n_ratings / data.n_items) ** 0.5


def widened(values: NDArray, like: NDArray) -> NDArray:
    """`values` padded to the width and dtype of a padded matrix."""
    result = np.zeros((*values.shape[:-1], like.shape[1]), like.dtype)
    result[..., : values.shape[-1]] = values
    return result


def gram(rows: NDArray, team: Team, weights: NDArray | None = None) -> NDArray:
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

    count = int(np.clip(len(rows) * width**2 / 2e7, 1, 16))
    first, *others = team.map(partial, even_spans(np.arange(len(rows) + 1), count))
    for other in others:
        first += other
    np.copyto(first, first.T, where=~np.tri(width, dtype=bool))
    return first


class LeastSquares(Model):
    """Items and users are solved in turn, users last, so that explanations add up."""

    _additive = True

    def _values_needed(self, data: ArrayTrainset) -> float:
        return 1.5 * super()._values_needed(data) + 20 * self.n_factors**2

    def _start(self, data: ArrayTrainset, team: Team, deviation: float) -> list[NDArray]:
        """Padded rows for both sides: the factors, then any bias. Attributes become views."""
        f = self.n_factors
        sides = [padded_zeros(len(ids), f + self.biased, self.dtype) for ids in data.ids]
        self.pu, self.qi = sides[0][:, :f], sides[1][:, :f]
        self.bu, self.bi = (np.zeros(len(ids), self.dtype) for ids in data.ids)
        rng = get_rng(self.random_state)
        for factors in self.pu, self.qi:
            fill_normal(factors, deviation, rng, team)
        return sides
