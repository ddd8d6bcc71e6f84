"""The scorers of MF, SVD and SVD++, whose trained rows solve no ridge problem."""

import numpy as np
from numpy.typing import NDArray

from ..data.trainset import USERS
from ..kernels.row_problems import RowProblems
from .fields import Axis, saved
from .patched import Array, known_rows
from .scorer import Scorer, State, one_row


class PriorScorer(Scorer, kind="prior"):
    """Solves a folded row under a normal prior with the trained rows' means and variances.

    The training penalty would not do: gradient descent owes much of its accuracy to stopping early.
    """

    row_means: NDArray = saved("_row_means", Axis.SIDES, Axis.UNKNOWNS, dtype=float)
    row_variances: NDArray = saved("_row_variances", Axis.SIDES, Axis.UNKNOWNS, dtype=float)
    noise: float = saved("_noise", dtype=float)  # the variance of a rating around its score

    def problem(self, side: int, others: NDArray, ratings: NDArray) -> tuple[NDArray, RowProblems]:
        design, rest = self.design(side, others)
        dim = self.qi.shape[1] + self.biased
        prior = np.zeros((3, design.shape[1]))
        prior[0, :dim] = self.noise / (self.row_variances[side] + 1e-6 * self.spread)
        prior[2, :dim] = prior[0, :dim] * self.row_means[side]
        rows = one_row(ratings - rest)
        return others, RowProblems(rows, design, dim, prior[:2], shifts=prior[2:])


class ImplicitTermsScorer(PriorScorer, kind="implicit terms"):
    """A user's vector is pu + zu, where zu sums the yj of their items and any further feedback."""

    yj: Array = saved("yj", Axis.ITEMS, Axis.FACTORS)
    zu: Array = saved("zu", Axis.USERS, Axis.FACTORS)
    yk: NDArray | None = saved("yk", Axis.FEEDBACK_ITEMS, Axis.FACTORS, optional=True)
    further_zu: Array | None = saved("_further_zu", Axis.USERS, Axis.FACTORS, optional=True)

    def embed(self, side: int, row: int, others: NDArray, ratings: NDArray) -> State:
        if side != USERS:
            return super().embed(side, row, others, ratings)
        rated = np.unique(others)
        zu = self.yj[rated].sum(axis=0) / max(len(rated), 1) ** 0.5
        if self.further_zu is not None:
            zu += known_rows(self.further_zu, np.array([row]))[0]
        left = ratings - np.einsum("ij,j->i", self.qi[others], zu)
        return super().embed(side, row, others, left) | {"zu": zu}
