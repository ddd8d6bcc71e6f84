"""The scorer of ALS and ALS1."""

import numpy as np
from numpy.typing import NDArray

from ..kernels import widened
from ..kernels.least_squares.problems import RowProblems
from .fields import saved
from .scorer import Scorer, one_row


class RidgeScorer(Scorer, kind="ridge"):
    """A row minimises squared errors + (reg_all * n + reg_row) |factors|^2 + reg_bias bias^2."""

    additive = True

    reg_all: float = saved("_reg_all", dtype=float)
    reg_row: float = saved("_reg_row", dtype=float)
    reg_bias: float = saved("_reg_bias", dtype=float)

    def problems(self, rows: tuple, fixed: NDArray, offsets: NDArray | None) -> RowProblems:
        """The problems of `rows`, whose ratings less `offsets` are regressed on `fixed`."""
        f = self.qi.shape[1]
        ridges = np.zeros((2, f + self.biased))
        ridges[0, :f], ridges[1, :f], ridges[0, f:] = self.reg_row, self.reg_all, self.reg_bias
        return RowProblems(rows, fixed, f + self.biased, widened(ridges, fixed), offsets=offsets)

    def problem(self, side: int, others: NDArray, ratings: NDArray) -> tuple[NDArray, RowProblems]:
        others, ratings = self.counted(others, ratings)
        return others, self.problems(one_row(ratings), *self.design(side, others))
