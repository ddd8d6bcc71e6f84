"""The scorer of RankALS."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.trainset import ITEMS, USERS
from ..kernels import widened
from ..kernels.least_squares.problems import RowProblems
from .calibrated import CalibratedScorer
from .fields import Axis, saved
from .patched import Array
from .scorer import Known, State, merged, one_row, padded_squares


def item_weights(support: Any, power: float) -> Any:
    """What items' shares are proportional to: 1, their support, or something between."""
    return (support + (5.0 if 0 < power < 1 else 0.0)) ** power


def tilted(ratings: Any, shares: Any, counts: Any, gain: float) -> Any:
    """Ratings that grow with their item's share, and shrink with their user's count.

    An observed pair weighs so much more than another that popular and rare items would otherwise
    score alike, and users with long histories would decide the factors.
    """
    return ratings * (gain * shares) * np.maximum(counts, 1).astype(np.float32) ** -0.5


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
    share_unit: float = saved("_share_unit", dtype=float)
    share_power: float = saved("_share_power", dtype=float)
    gain: float = saved("_gain", dtype=float)  # for `tilted`, or 0 to take ratings as they are
    signs_only: bool = saved("_signs_only", dtype=bool)  # whether a value's size is ignored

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
        return self.share_unit * item_weights(n_ratings, self.share_power)

    def _ratings(self, side: int, others: NDArray, values: NDArray) -> tuple[NDArray, Any, NDArray]:
        """The distinct others, the share of each pair's item, and r."""
        others, totals, repeats = merged(others, values)
        others, ratings = others[totals != 0], (totals / repeats)[totals != 0]
        shares = self.shares[others].astype(float) if side == USERS else self._share(len(others))
        counts = len(others) if side == USERS else self.counts[others]
        ratings = np.sign(ratings) if self.signs_only else ratings
        return others, shares, tilted(ratings, shares, counts, self.gain) if self.gain else ratings

    def problem(self, side: int, others: NDArray, ratings: NDArray) -> tuple[NDArray, RowProblems]:
        others, shares, ratings = self._ratings(side, others, ratings)
        design, count = self.design(side, others)[0], len(others)
        centre, moment = widened(self.centre, design), self._padded_moments[side]
        if side == USERS:
            rows = one_row(targets(ratings, shares, shares @ ratings, count))
            return others, self.problems(rows, design - centre, moment, np.array([count], float))
        # The item joins the comparisons without moving the centre.
        values = targets(ratings, shares, self.expected[others], self.counts[others])
        problem = self.problems(
            one_row(values + design[:-1] @ centre), design, moment, np.array([shares])
        )
        return others, problem._replace(shifts=widened(shares * self.h[None], design))

    def embed(self, side: int, row: int, known: Known) -> State:
        state = super().embed(side, row, known)
        others, shares, ratings = self._ratings(side, known.others, known.ratings)
        if side == ITEMS:
            return state | ({"shares": shares} if row < 0 else {})
        return state | {"counts": len(others), "expected": shares @ ratings}
