"""The scorer of RankALS."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.overlay import Array
from ..data.rows import Rows
from ..data.table import ITEMS, USERS
from ..data.values import implicit_weights, strengths
from ..kernels import padded, widened
from ..kernels.least_squares.problems import RowProblems
from ..kernels.threads import ThreadPool
from .fields import Axis, saved
from .implicit import ImplicitScorer
from .scorer import Known, State, one_row, padded_squares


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


class PairwiseScorer(ImplicitScorer, kind="pairwise"):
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

    def problems(
        self, rows: tuple, fixed: NDArray, moment: NDArray, scales: NDArray
    ) -> RowProblems:
        """The problems of `rows`, whose values are targets. Each row scales the moment."""
        f = len(self.centre)
        ridges = widened(np.full((f, 2), [self.reg_row, self.reg_all]).T, fixed)
        return RowProblems(rows, fixed, f, ridges, moment, scales)

    def _share(self, n_ratings: int) -> float:
        return self.share_unit * item_weights(n_ratings, self.share_power)

    def ratings_of(self, histories: Rows, n_columns: int) -> Rows:
        """r for each observed pair, before it is tilted."""
        weights = implicit_weights(histories, n_columns, self.like_above, repeats="mean")
        if not self.signs_only:
            return weights
        signs = np.sign(weights.values) * strengths(weights.values, self.full_weight)
        return weights._replace(values=signs)

    def user_targets(self, ratings: Rows) -> tuple[Rows, NDArray]:
        """What users with these untilted r regress on, and the `expected` of each."""
        counts, shares = ratings.counts(), self.shares[ratings.columns]
        own_counts, values = np.repeat(counts, counts).astype(ratings.values.dtype), ratings.values
        values = tilted(values, shares, own_counts, self.gain) if self.gain else values
        expected = ratings._replace(values=shares * values).sums()
        own_expected = np.repeat(expected.astype(values.dtype), counts)
        return ratings._replace(values=targets(values, shares, own_expected, own_counts)), expected

    def solve_users(self, histories: Rows, pool: ThreadPool) -> NDArray:
        dtype = self.qi.dtype
        rows = self.user_targets(self.ratings_of(histories.astype(dtype), len(self.qi)))[0]
        fixed = padded(np.asarray(self.qi) - self.centre, dtype)
        moment = padded_squares(self.moments, dtype)[USERS]
        return self.problems(rows, fixed, moment, rows.counts().astype(dtype)).solutions(pool)

    def _own_ratings(self, side: int, others: NDArray, values: NDArray) -> Rows:
        return self.ratings_of(one_row(values.astype(float), others), self.n_rows(1 - side))

    def problem(self, side: int, others: NDArray, ratings: NDArray) -> tuple[NDArray, RowProblems]:
        own = self._own_ratings(side, others, ratings)
        others, count = own.columns, len(own.columns)
        design = self.design(side, others)[0]
        centre = widened(self.centre, design)
        moment = self.cached("moments", self.moments, padded_squares)[side]
        if side == USERS:
            rows = one_row(self.user_targets(own)[0].values)
            return others, self.problems(rows, design - centre, moment, np.array([count], float))
        # The item joins the comparisons without moving the centre.
        share, counts = self._share(count), self.counts[others]
        values = tilted(own.values, share, counts, self.gain) if self.gain else own.values
        values = targets(values, share, self.expected[others], counts) + design[:-1] @ centre
        problem = self.problems(one_row(values), design, moment, np.array([share]))
        return others, problem._replace(shifts=widened(share * self.h[None], design))

    def embed(self, side: int, row: int, known: Known) -> State:
        state = super().embed(side, row, known)
        own = self._own_ratings(side, known.others, known.ratings)
        if side == ITEMS:
            return state | ({"shares": self._share(len(own.columns))} if row < 0 else {})
        return state | {"counts": len(own.columns), "expected": self.user_targets(own)[1].item()}
