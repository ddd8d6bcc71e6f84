"""The scorer of iALS and iALS1."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..kernels.least_squares.problems import RowProblems
from .calibrated import CalibratedScorer
from .fields import Axis, saved
from .scorer import one_row, padded_squares


def strengths(values: NDArray, epsilon: float) -> NDArray:
    """What alpha multiplies: the values, or with an epsilon above 0, their signed logarithms."""
    return np.copysign(np.log1p(np.abs(values) / epsilon), values) if epsilon else values


class ConfidenceScorer(CalibratedScorer, kind="confidence"):
    """A row minimises the sum of c * (p - score)^2 over every pair that it is in, plus a penalty.

    `bases` and `shifts` are, for each side, the matrix and right-hand side of a row that observed
    nothing. The matrix includes the row's fixed penalty.
    """

    alpha: float = saved("_alpha", dtype=float)
    epsilon: float = saved("_epsilon", dtype=float)  # 0 for linear confidence
    c0: float = saved("_c0", dtype=float)
    p0: float = saved("_p0", dtype=float)
    p1: float = saved("_p1", dtype=float)  # the target of a like
    reg_all: float = saved("_reg_all", dtype=float)
    bases: NDArray = saved("_bases", Axis.SIDES, Axis.FACTORS, Axis.FACTORS, dtype=float)
    shifts: NDArray = saved("_shifts", Axis.SIDES, Axis.FACTORS, dtype=float)

    @cached_property
    def _padded_bases(self) -> NDArray:
        return padded_squares(self.bases)

    def problems(self, rows: tuple, fixed: NDArray, base: NDArray, shift: NDArray) -> RowProblems:
        """The problems of `rows`, whose values are strengths."""
        f = len(shift)
        terms = np.zeros((3, fixed.shape[1]), fixed.dtype)
        terms[1, :f], terms[2, :f] = self.reg_all, shift
        confidence = self.alpha, self.c0, self.p0, self.p1
        return RowProblems(rows, fixed, f, terms[:2], base, shifts=terms[2:], confidence=confidence)

    def problem(self, side: int, others: NDArray, ratings: NDArray) -> tuple[NDArray, RowProblems]:
        others, values = self.amounts(others, ratings)
        rows, design = one_row(strengths(values, self.epsilon)), self.design(side, others)[0]
        return others, self.problems(rows, design, self._padded_bases[side], self.shifts[side])
