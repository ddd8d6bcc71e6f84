"""RankALS."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..data.rows import Rows
from ..data.trainset import ITEMS, USERS, ArrayTrainset
from ..kernels import numeric, padded
from ..kernels.threads import Team, rating_spans
from ..serving.folding import RowProblem, merged, other_side
from .base import Dtype, Seed
from .calibration import Calibrated
from .least_squares import RowProblems, chance_level, gram, widened


@dataclass(eq=False)
class RankALS(Calibrated):
    """Minimises, over users u, their items i and all items j, the sum of

        s_j * ((p_u . q_i - p_u . q_j) - (r_ui - r_uj))^2

    plus a penalty, where r is 0 if unobserved and the item weights s sum to 1 (Takács and Tikk
    2012). Repeated pairs are averaged. docs/models.md describes every parameter.
    """

    n_factors: int = 32
    n_epochs: int = 10
    item_weights: str = "uniform"
    reg_all: float = 0.02
    reg_row: float | None = None
    random_state: Seed = None
    verbose: bool = False
    n_threads: int | None = None
    dtype: Dtype = np.float32

    def _layout(self) -> dict[str, str]:
        return super()._layout() | {
            "_shares": "items",  # s
            "_expected": "users float64",  # the sum of s * r over a user's items
            "_counts": "users int64",
            "_ridge": "float64",
            # Of the items under s, then of the users weighted by their counts.
            "_moments": "sides factors factors float64",
            "_centre": "factors",
            "_h": "factors",
        }

    def _train(self, data: ArrayTrainset, team: Team) -> None:
        ratings = data.by_user.astype(self.dtype).distinct(data.n_items, "mean")
        size = float(np.sqrt(np.square(ratings.values).mean(dtype=float))) or 1.0
        self._ridge = float(
            0.35 * size * chance_level(data) if self.reg_row is None else self.reg_row
        )
        self._counts = counts = ratings.counts()
        support = np.bincount(ratings.columns, minlength=data.n_items)
        weights = support if self.item_weights == "support" else np.ones(data.n_items)
        self._shares = shares = (weights / weights.sum()).astype(self.dtype)

        # Both steps regress on r - expected_u + n_u * s_i * r.
        targets = ratings._replace(values=shares[ratings.columns] * ratings.values)
        self._expected, totals = targets.sums(), ratings.sums()
        scales = counts.astype(self.dtype)
        values = targets.values * np.repeat(scales, counts) + ratings.values
        values -= np.repeat(self._expected.astype(self.dtype), counts)
        by_user = ratings._replace(values=values)
        by_item = by_user.transpose(data.n_items)
        rated = ratings._replace(values=np.ones_like(values))

        f, (pu, qi) = self.n_factors, self._start(data, team, 0.1 * size**0.5)
        ridges = widened(np.full((f, 2), [self._ridge, self.reg_all]).T, pu)

        def centred() -> tuple[NDArray, NDArray]:
            centre = np.einsum("i,if->f", shares, qi, dtype=float).astype(self.dtype)
            return centre, padded(qi - centre, self.dtype)

        for _ in self._epochs():
            items = RowProblems(by_item, pu, f, ridges, gram(pu, team, scales), shares)
            _solve_items(items, qi, centred()[0], _h(rated, totals, pu, qi, team), team)
            fixed = centred()[1]
            users = RowProblems(by_user, fixed, f, ridges, gram(fixed, team, shares), scales)
            users.solve(pu, "cholesky", team)
        centre, fixed = centred()
        self._moments = np.array([gram(fixed, team, shares), gram(pu, team, scales)], float)[
            :, :f, :f
        ]
        self._centre, self._h = centre[:f], _h(rated, totals, pu, qi, team)[:f]
        self._calibrate(data)

    def _fold(self, side: int, row: int, others: NDArray, ratings: NDArray) -> None:
        distinct, totals, repeats = merged(others, ratings)
        if side == USERS:
            self._counts[row] = len(distinct)
            self._expected[row] = self._shares[distinct] @ (totals / repeats)
        elif not self._shares[row]:
            uniform = self.item_weights == "uniform"
            self._shares[row] = self._shares[0] if uniform else len(distinct) / self._counts.sum()
        super()._fold(side, row, others, ratings)

    def _row_problem(self, side: int, row: int, others: NDArray, ratings: NDArray) -> RowProblem:
        others, totals, repeats = merged(others, ratings)
        ratings, design = totals / repeats, other_side(self, side, others)
        ridge = (self._ridge + self.reg_all * len(others)) * np.eye(design.shape[1])
        if side == USERS:
            shares, n = self._shares[others].astype(float), len(others)
            targets = ratings - shares @ ratings + n * shares * ratings
            matrix = n * self._moments[USERS] + ridge
            return RowProblem(others, design - self._centre, 1, targets, matrix, 0)
        # The item joins the comparisons without moving the centre.
        share = float(self._shares[row])
        targets = ratings - self._expected[others] + self._counts[others] * share * ratings
        matrix = share * self._moments[ITEMS] + ridge
        return RowProblem(
            others, design, 1, targets + design @ self._centre, matrix, share * self._h
        )


def _h(rated: Rows, totals: NDArray, pu: NDArray, qi: NDArray, team: Team) -> NDArray:
    """The sum over users of p_u * (the sum of their scores - the sum of their ratings)."""
    kernels = numeric(pu.dtype)
    sums, feedback = np.zeros_like(pu), kernels.Feedback(rated, qi)

    def partial(start: int, stop: int) -> NDArray:
        feedback.sum_into(start, stop, sums)
        gaps = kernels.row_dots(pu[start:stop], sums[start:stop]) - totals[start:stop]
        return np.einsum("u,uf->f", gaps.astype(pu.dtype), pu[start:stop])

    spans = rating_spans(rated.starts, pu.shape[1] / 4, pu.shape[1])
    return np.sum(team.map(partial, spans), axis=0)


def _solve_items(
    problems: RowProblems, qi: NDArray, centre: NDArray, h: NDArray, team: Team
) -> None:
    """Threads factorize batches at once, and take turns to solve them."""
    sweep = numeric(qi.dtype).HalfSweep(problems, qi)
    most = max(1, 2**19 // (qi.shape[1] ** 2 * qi.itemsize))  # a batch's matrices stay in the cache
    batches = [
        (first, min(first + most, stop))
        for start, stop in problems.spans("cholesky")
        for first in range(start, stop, most)
    ]

    def solve(index: int, batch: tuple[int, int]) -> None:
        sweep.solve_coupled(*batch, centre, h, lambda: team.wait_for(index - 1) if index else None)

    team.map(solve, list(enumerate(batches)))
