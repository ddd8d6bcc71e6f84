"""iALS and iALS1."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..data.trainset import ITEMS, USERS, ArrayTrainset
from ..kernels.threads import Team
from ..serving.folding import RowProblem, merged, other_side
from .base import Dtype, Seed
from .calibration import Calibrated
from .least_squares import RowProblems, chance_level, gram, widened


@dataclass(eq=False)
class _ImplicitALS(Calibrated):
    n_factors: int = 64
    n_epochs: int = 10
    confidence: str = "linear"
    alpha: float | None = None
    epsilon: float = 1.0
    p0: float = 0.0
    c0: float = 1.0
    reg_all: float = 0.03
    reg_row: float | None = None
    random_state: Seed = None
    verbose: bool = False
    n_threads: int | None = None
    dtype: Dtype = np.float32

    solver = "coordinate"

    def _layout(self) -> dict[str, str]:
        return super()._layout() | {
            "_alpha": "float64",
            "_bases": "sides factors factors float64",
            "_shifts": "sides factors float64",
        }

    def _strengths(self, values: NDArray) -> NDArray:
        """What alpha multiplies, with the value's sign."""
        if self.confidence == "linear":
            return values
        return np.copysign(np.log1p(np.abs(values) / self.epsilon), values)

    def _without_feedback(self, fixed: NDArray, team: Team) -> tuple[NDArray, NDArray]:
        """The matrix and right-hand side of a row that observed nothing."""
        base = gram(fixed, team)
        base *= self.c0
        total = fixed.sum(axis=0, dtype=float) if self.p0 else np.zeros(fixed.shape[1])
        return base, (self.c0 * self.p0 * total).astype(fixed.dtype)

    def _train(self, data: ArrayTrainset, team: Team) -> None:
        by_user = data.by_user.astype(self.dtype).distinct(data.n_items, "sum").without_zeros()
        if not len(by_user.values):
            raise ValueError("Every value is 0, which iALS counts as unobserved. Use 1 instead.")
        by_user = by_user._replace(values=self._strengths(by_user.values)).astype(self.dtype)
        typical = np.abs(by_user.values).mean(dtype=float)
        self._alpha = float(1 / typical if self.alpha is None else self.alpha)
        suited = 0.45 * (1 + self._alpha * typical) * chance_level(data)
        ridge = suited if self.reg_row is None else self.reg_row
        rows = by_user, by_user.transpose(data.n_items)
        f, sides = self.n_factors, self._start(data, team, 0.1 / self.n_factors**0.5)
        ridges = widened(np.full((f, 2), [ridge, self.reg_all]).T, sides[USERS])
        confidence = self._alpha, self.c0, self.p0
        for _ in self._epochs():
            for side in ITEMS, USERS:
                fixed = sides[1 - side]
                base, shift = self._without_feedback(fixed, team)
                problems = RowProblems(
                    rows[side], fixed, f, ridges, base, shifts=shift[None], confidence=confidence
                )
                problems.solve(sides[side], self.solver, team)
        self._bases, self._shifts = np.empty((2, f, f)), np.empty((2, f))
        for side in ITEMS, USERS:
            base, shift = self._without_feedback(sides[1 - side], team)
            self._bases[side] = base[:f, :f] + ridge * np.eye(f)
            self._shifts[side] = shift[:f]
        self._calibrate(data)

    def _row_problem(self, side: int, row: int, others: NDArray, ratings: NDArray) -> RowProblem:
        others, values, _ = merged(others, ratings)
        others, values = others[values != 0], values[values != 0]
        confidences = 1 + self._alpha * np.abs(self._strengths(values))
        targets = confidences * (values > 0) - self.c0 * self.p0
        design = other_side(self, side, others)
        matrix = self._bases[side] + self.reg_all * len(others) * np.eye(design.shape[1])
        return RowProblem(
            others, design, confidences - self.c0, targets, matrix, self._shifts[side]
        )


@dataclass(eq=False)
class IALS(_ImplicitALS):
    """Minimises the sum over all pairs of c * (p - p_u . q_i)^2, plus a penalty.

    An observed pair has p = 1 and c = 1 + alpha * r, or 1 + alpha * log(1 + r / epsilon). Any other
    has (p0, c0) (Hu, Koren and Volinsky 2008). Repeated pairs add up, 0 is unobserved, and a
    negative r has p = 0. docs/models.md describes every parameter.
    """

    solver: str = field(default="cg", kw_only=True)


class IALS1(_ImplicitALS):
    """The model and objective of IALS, by one pass of coordinate descent per row."""
