"""The scorer of RankALS."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.trainset import ITEMS, USERS
from ..kernels import widened
from ..kernels.row_problems import RowProblems
from .calibrated import CalibratedScorer
from .confidence import padded_squares
from .fields import Axis, saved
from .patched import Array, at
from .scorer import State, merged, one_row


def targets(ratings: Any, shares: Any, expected: Any, counts: Any) -> Any:
    """What both steps regress on, given each rating's item's share and its user's totals."""
    return ratings - expected + counts * (shares * ratings)


class PairwiseScorer(CalibratedScorer, kind="pairwise"):
    """A row minimises the squared errors of the differences between two items' scores.

    An item's share is its weight in the comparisons, and a user's `expected` is the sum of share *
    rating over their items. `moments` are the second moments of the items around `centre`, and of
    the users weighted by their counts. `h` sums each user's vector times their total error.
    """

    shares: Array = saved("_shares", Axis.ITEMS)
    expected: Array = saved("_expected", Axis.USERS, dtype=float)
    counts: Array = saved("_counts", Axis.USERS, dtype=np.int64)
    moments: NDArray = saved("_moments", Axis.SIDES, Axis.FACTORS, Axis.FACTORS, dtype=float)
    centre: NDArray = saved("_centre", Axis.FACTORS)
    h: NDArray = saved("_h", Axis.FACTORS)
    reg_row: float = saved("_ridge", dtype=float)
    reg_all: float = saved("_reg_all", dtype=float)
    share_per_rating: float = saved("_share_per_rating", dtype=float)  # 0 if all shares are equal

    @cached_property
    def _padded_moments(self) -> NDArray:
        return padded_squares(self.moments)

    def problems(
        self, rows: tuple, fixed: NDArray, moment: NDArray, scales: NDArray
    ) -> RowProblems:
        """The problems of `rows`, whose values are targets. Each row scales the moment."""
        f = len(self.centre)
        ridges = widened(np.full((f, 2), [self.reg_row, self.reg_all]).T, fixed)
        return RowProblems(rows, fixed, f, ridges, moment, scales)

    def _share(self, n_ratings: int) -> float:
        return self.share_per_rating * n_ratings or at(self.shares, 0)

    def problem(self, side: int, others: NDArray, ratings: NDArray) -> tuple[NDArray, RowProblems]:
        others, totals, repeats = merged(others, ratings)
        ratings, design, count = totals / repeats, self.design(side, others)[0], len(others)
        centre, moment = widened(self.centre, design), self._padded_moments[side]
        if side == USERS:
            shares = self.shares[others].astype(float)
            rows = one_row(targets(ratings, shares, shares @ ratings, count))
            return others, self.problems(rows, design - centre, moment, np.array([count], float))
        # The item joins the comparisons without moving the centre.
        share = self._share(count)
        values = targets(ratings, share, self.expected[others], self.counts[others])
        rows = one_row(values + design[:-1] @ centre)
        problem = self.problems(rows, design, moment, np.array([share]))
        return others, problem._replace(shifts=widened(share * self.h[None], design))

    def embed(self, side: int, row: int, others: NDArray, ratings: NDArray) -> State:
        state = super().embed(side, row, others, ratings)
        distinct, totals, repeats = merged(others, ratings)
        if side == ITEMS:
            return state | ({"shares": self._share(len(distinct))} if row < 0 else {})
        expected = self.shares[distinct] @ (totals / repeats)
        return state | {"counts": len(distinct), "expected": expected}
