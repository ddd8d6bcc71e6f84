"""The scorer of MostPopular."""

import numpy as np
from numpy.typing import NDArray

from ..data.trainset import USERS
from ..kernels.least_squares.problems import RowProblems
from .calibrated import CalibratedScorer
from .scorer import Known, State, merged, one_row


class PopularScorer(CalibratedScorer, kind="popular"):
    """Has no factors. An item's bias is its number of users."""

    def problem(self, side: int, others: NDArray, ratings: NDArray) -> tuple[NDArray, RowProblems]:
        design = self.design(side, others[:0])[0]
        return others[:0], RowProblems(one_row(ratings[:0]), design, 0, design[[0, 0]])

    def embed(self, side: int, row: int, known: Known) -> State:
        state = super().embed(side, row, known)
        return state if side == USERS else {"bi": np.count_nonzero(merged(*known[:2])[1] > 0)}
