"""ALS and ALS1."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..data.trainset import ITEMS, USERS, ArrayTrainset
from ..kernels.threads import Team
from ..serving.folding import RowProblem, regression
from .base import Dtype, Seed
from .least_squares import LeastSquares, RowProblems, widened


@contextmanager
def biases_lifted(rows: NDArray, column: int) -> Iterator[NDArray]:
    """Yields a side's biases, and meanwhile puts 1 in their column, to partner the other side's."""
    biases = rows[:, column].copy()
    rows[:, column] = 1
    yield biases
    rows[:, column] = biases


@dataclass(eq=False)
class _ExplicitALS(LeastSquares):
    n_factors: int = 31
    n_epochs: int = 10
    biased: bool = True
    reg_all: float | None = None
    reg_row: float | None = None
    reg_bias: float = 5.0
    random_state: Seed = None
    verbose: bool = False
    n_threads: int | None = None
    dtype: Dtype = np.float32

    solver = "coordinate"

    def _ridges(self) -> NDArray:
        """The penalty on each unknown: per row, and per rating."""
        per_row = 8 * self._spread if self.reg_row is None else self.reg_row
        per_rating = 0.035 * self._spread if self.reg_all is None else self.reg_all
        f = self.qi.shape[1]
        columns = [(per_row, per_rating)] * f + [(self.reg_bias, 0)] * self.biased
        return np.array(columns, float).T

    def _train(self, data: ArrayTrainset, team: Team) -> None:
        f, sides = self.n_factors, self._start(data, team, 0.1 * self._spread**0.5)
        by_user = data.by_user.astype(self.dtype)
        rows = by_user, by_user.transpose(data.n_items)
        ridges = widened(self._ridges(), sides[USERS])
        for _ in self._epochs():
            for side in ITEMS, USERS:
                problems = RowProblems(rows[side], sides[1 - side], f + self.biased, ridges)
                if self.biased:
                    with biases_lifted(problems.fixed, f) as biases:
                        problems = problems._replace(offsets=biases + self._mean)
                        problems.solve(sides[side], self.solver, team)
                else:
                    problems.solve(sides[side], self.solver, team)
        if self.biased:
            self.bu, self.bi = sides[USERS][:, f].copy(), sides[ITEMS][:, f].copy()

    def _row_problem(self, side: int, row: int, others: NDArray, ratings: NDArray) -> RowProblem:
        design, targets = regression(self, side, row, others, ratings)
        per_row, per_rating = self._ridges()
        return RowProblem(
            others, design, 1, targets, np.diag(per_row + len(others) * per_rating), 0
        )


@dataclass(eq=False)
class ALS(_ExplicitALS):
    """r = mean + b_u + b_i + p_u . q_i, by alternating least squares.

    Minimises the squared error + (reg_all * n + reg_row) * |factors|^2 + reg_bias * bias^2 over
    the rows of both sides, where n is a row's number of ratings. Left as None, reg_all and reg_row
    follow the spread of the ratings. docs/models.md describes every parameter.
    """

    solver: str = field(default="cg", kw_only=True)


class ALS1(_ExplicitALS):
    """The model and objective of ALS, by one pass of coordinate descent per row.

    An epoch takes time linear in n_factors (Pilászy, Zibriczky and Tikk 2010).
    """
