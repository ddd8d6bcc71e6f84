"""The scorers of MF, SVD and SVD++, whose trained rows solve no ridge problem."""

import numpy as np
from numpy.typing import NDArray

from ..data.overlay import Array, row_of
from ..data.table import USERS
from ..kernels.least_squares.problems import RowProblems
from .fields import Axis, saved
from .scorer import Known, Scorer, State, one_row, padded_squares


class PriorScorer(Scorer, kind="prior"):
    """Solves a folded row under a normal prior with the trained rows' means and variances.

    The training penalty would not do: gradient descent owes much of its accuracy to stopping early.
    """

    row_means: NDArray = saved("_row_means", Axis.SIDES, Axis.UNKNOWNS, dtype=float)
    row_variances: NDArray = saved("_row_variances", Axis.SIDES, Axis.UNKNOWNS, dtype=float)
    noise: float = saved("_noise", dtype=float)  # the variance of a rating around its score
    # The inverse covariances, where the factors move together. They then replace the variances.
    row_precisions: NDArray | None = saved(
        "_row_precisions", Axis.SIDES, Axis.UNKNOWNS, Axis.UNKNOWNS, dtype=float, optional=True
    )

    @property
    def row_ridges(self) -> NDArray:
        """The penalties that the variances amount to."""
        return self.noise / (self.row_variances + 1e-6 * self.spread)

    def problem(self, side: int, others: NDArray, ratings: NDArray) -> tuple[NDArray, RowProblems]:
        others, ratings = self.counted(others, ratings)
        design, rest = self.design(side, others)
        dim = self.qi.shape[1] + self.biased
        prior = np.zeros((3, design.shape[1]))
        base = None
        if self.row_precisions is None:
            prior[0, :dim] = self.row_ridges[side]
            prior[2, :dim] = prior[0, :dim] * self.row_means[side]
        else:
            base = self.noise * self.cached("precisions", self.row_precisions, padded_squares)[side]
            prior[2, :dim] = base[:dim, :dim] @ self.row_means[side]
        rows = one_row(ratings - rest)
        return others, RowProblems(rows, design, dim, prior[:2], base, shifts=prior[2:])


class ImplicitTermsScorer(PriorScorer, kind="implicit terms"):
    """A user's vector is pu + zu, where zu sums the yj of their items and any further feedback."""

    yj: Array = saved("yj", Axis.ITEMS, Axis.FACTORS)
    zu: Array = saved("zu", Axis.USERS, Axis.FACTORS)
    yk: NDArray | None = saved("yk", Axis.FEEDBACK_ITEMS, Axis.FACTORS, optional=True)
    further_zu: Array | None = saved("_further_zu", Axis.USERS, Axis.FACTORS, optional=True)

    def embed(self, side: int, row: int, known: Known) -> State:
        if side != USERS:
            return super().embed(side, row, known)
        rated = np.unique(known.others)
        zu = self.yj[rated].sum(axis=0) / max(len(rated), 1) ** 0.5
        if self.further_zu is not None:
            zu += row_of(self.further_zu, row)
        left = known.ratings - np.einsum("ij,j->i", self.qi[known.others], zu)
        return super().embed(side, row, known._replace(ratings=left)) | {"zu": zu}
