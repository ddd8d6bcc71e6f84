"""The scorers of the list models, whose scores say what a user will choose."""

from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..data.ids import UNKNOWN
from ..data.overlay import Array, at
from ..data.rows import Rows
from ..data.table import ITEMS, USERS
from ..data.trainset import ArrayTrainset
from ..data.values import full_weight, implicit_weights, likes_in, logarithmic, strengths
from ..kernels import padded
from ..kernels.least_squares.problems import RowProblems
from ..kernels.threads import ThreadPool
from .fields import Axis, saved
from .fitted import pair_scores
from .scorer import Known, Scorer, State, one_row, padded_squares

Implicit = TypeVar("Implicit", bound="ImplicitScorer")

_MEAN_SHRINKAGE = 3  # a user's mean rating is pulled to the global one by this many ratings
_CURVE_SAMPLE = 6  # ratings of each user that the curve is fitted to
_LEAST_FACTOR_WEIGHT = 1e-9  # so that a user's own solution can be recovered from their vector


class ImplicitScorer(Scorer, kind="popular"):
    """What the list models share: likes, the blend, and a curve onto the rating scale.

    The blend has a row of weights for each of `blend_lengths`, which are numbers of items in a
    history: a divisor, the weight of the factors, and that of popularity. If `popularity_unit` is
    set, the last factor is not learned. It holds an item's popularity, or a user's weight for it.

    The curve is est = squash(offset_u + slope * score), which rises strictly and stays inside the
    scale. A slope of 0 marks ratings that are all the same.

    By itself this class is the scorer of MostPopular: it has no factors, and biases count likes.
    """

    implicit = additive = True

    like_above: float = saved("_like_above", dtype=float)
    full_weight: float = saved("_full_weight", dtype=float)  # a lighter like counts only in part
    blend_lengths: NDArray = saved("_blend_lengths", Axis.LENGTHS, dtype=float)
    blend: NDArray = saved("_blend", Axis.LENGTHS, Axis.PARTS, dtype=float)
    factor_weights: Array = saved("_factor_weights", Axis.USERS, dtype=float)
    popularity_unit: float = saved("_popularity_unit", dtype=float)
    offsets: Array = saved("_offsets", Axis.USERS, dtype=float)
    slope: float = saved("_slope", dtype=float)
    low: float = saved("_low", dtype=float)
    high: float = saved("_high", dtype=float)
    # Before format 4, popularity was the plain count of all positive values, dislikes included.
    plain_popularity: bool = saved("_plain_popularity", dtype=bool)

    @staticmethod
    def plain_fields(data: ArrayTrainset) -> dict[str, Any]:
        """The fields of a scorer that has no blend and no curve yet."""
        return {
            "like_above": data.like_above,
            "full_weight": full_weight(data.table.ratings, data.like_above),
            "blend_lengths": np.ones(1),
            "blend": np.array([[1.0, 1.0, 0.0]]),
            "factor_weights": np.ones(data.n_users),
            "popularity_unit": 0.0,
            "offsets": np.zeros(data.n_users),
            "slope": 0.0,
            "low": float(data.rating_scale[0]),
            "high": float(data.rating_scale[1]),
            "plain_popularity": False,
        }

    def check(self) -> None:
        if self.blend.shape[1] != 3 or self.blend[:, 0].min() <= 0 or self.blend_lengths.min() < 1:
            raise ValueError("its blend is wrong")

    # Likes

    @property
    def like(self) -> float:
        return self.high if self.like_above else 1.0

    def liked(self, histories: Rows) -> Rows:
        """The distinct likes of each history, and their strengths."""
        # One more column, for an item that is just being folded in.
        likes = likes_in(histories, len(self.qi) + 1, self.like_above)
        return Rows(likes.starts, likes.columns, strengths(likes.values, self.full_weight))

    def popularity(self, data: ArrayTrainset) -> NDArray:
        return data.like_counts(0.0 if self.plain_popularity else self.like_above)

    # The blend

    @property
    def n_learned(self) -> int:
        return self.qi.shape[1] - bool(self.popularity_unit)

    @property
    def n_compared(self) -> int:
        return self.qi.shape[1] if self.plain_popularity else self.n_learned

    def blend_weights(self, lengths: Any) -> tuple[Any, Any]:
        """The weights of the factors and of popularity, for histories of so many items."""
        places, known = np.log(np.maximum(lengths, 1)), np.log(self.blend_lengths)
        divisor, factors, popularity = (np.interp(places, known, part) for part in self.blend.T)
        return np.maximum(factors / divisor, _LEAST_FACTOR_WEIGHT), popularity / divisor

    def blended(
        self: Implicit, data: ArrayTrainset, lengths: NDArray, blend: NDArray, popularity: bool
    ) -> Implicit:
        """Writes a blend into the vectors, whose last factor is still empty if `popularity`."""
        scorer = self.changed(blend_lengths=lengths, blend=blend)
        histories = data.by_user.without_zeros().distinct(data.n_items, "last")
        of_factors, of_popularity = scorer.blend_weights(histories.counts())
        pu, qi, unit = np.asarray(self.pu), np.asarray(self.qi), 0.0
        pu *= of_factors[:, None].astype(pu.dtype)
        if popularity:
            # A factor far larger than the others would loosen the bounds that lists rely on.
            unit = float(np.abs(qi[:: len(qi) // 1000 + 1]).mean()) or 1.0
            qi[:, -1] = unit * np.log1p(self.popularity(data))
            pu[:, -1] = of_popularity / unit
        return scorer.changed(factor_weights=of_factors, popularity_unit=unit)

    def unblended(self) -> Scorer:
        weights = np.asarray(self.factor_weights)[:, None]
        pu, qi = (np.asarray(self.pu) / weights).astype(self.pu.dtype), np.array(self.qi)
        pu[:, self.n_learned :] = qi[:, self.n_learned :] = 0
        return self.changed(pu=pu, qi=qi)

    def factor_weight(self, user: int) -> float:
        return self.factor_weights.item(user)

    # The curve

    @cached_property
    def clips(self) -> bool:
        return bool(self.slope)

    def _position(self, ratings: Any) -> Any:
        """Where ratings lie on the scale, from -1 to 1 exclusive."""
        position = (2 * ratings - self.low - self.high) / (self.high - self.low)
        return np.minimum(np.maximum(position, -0.999), 0.999)

    def _offset(self, totals: Any, counts: Any, typical_scores: Any) -> Any:
        """What takes users' typical scores to their mean ratings, given the ratings' sums."""
        means = (totals + _MEAN_SHRINKAGE * self.mean) / (counts + _MEAN_SHRINKAGE)
        position = self._position(means)
        return position / np.sqrt(1 - position**2) - self.slope * typical_scores / 2

    def calibrated(self: Implicit, data: ArrayTrainset) -> Implicit:
        """The scorer with its curve fitted: the slope regresses ratings on scores within users."""
        rows = data.by_user.without_zeros()
        if rows.values.min() == rows.values.max() or self.low >= self.high:
            return self
        counts = rows.counts()
        taken = np.minimum(counts, _CURVE_SAMPLE)
        users = np.repeat(np.arange(data.n_users, dtype=np.intc), taken)
        numbers = np.arange(len(users)) - (taken.cumsum() - taken)[users]
        places = rows.starts[users] + numbers * counts[users] // taken[users]
        scores = pair_scores(self, data, users, rows.columns[places])
        typical = np.bincount(users, scores, data.n_users) / np.maximum(taken, 1)
        gaps = scores - typical[users]
        # Scores of unseen pairs fall well short of training scores. The halves allow for that, here
        # and in the offsets. The floor keeps the order of the scores.
        variance = np.mean(gaps**2) + np.mean((scores / 2) ** 2) + 1e-12
        slope = np.mean(gaps * self._position(rows.values[places].astype(float))) / variance
        scorer = self.changed(slope=float(max(slope / 2, 1e-3 / np.sqrt(variance))))
        return scorer.changed(offsets=scorer._offset(rows.sums(), counts, typical))

    def estimates(self, users: Any, items: Any, scores: Any) -> tuple[Any, dict[str, Any]]:
        if not self.slope:
            return scores, {"score": scores}
        x, low, high = at(self.offsets, users, 0) + self.slope * scores, self.low, self.high
        estimates = (low + high + (high - low) * x / (1 + x * x) ** 0.5) / 2
        return estimates * (users >= 0) + self.mean * (users < 0), {"score": scores}

    # Rows from ratings

    def solve_users(self, histories: Rows, pool: ThreadPool) -> NDArray:
        """The vectors of visitors with these histories, before any blend is written."""
        raise NotImplementedError

    def design(self, side: int, others: NDArray) -> tuple[NDArray, NDArray]:
        design, rest = super().design(side, others)
        design[:, self.n_learned :] = 0
        if side == ITEMS:
            design[:-1] /= self.factor_weights[others][:, None]
        return design, rest

    def problem(self, side: int, others: NDArray, ratings: NDArray) -> tuple[NDArray, RowProblems]:
        design = self.design(side, others[:0])[0]
        return others[:0], RowProblems(one_row(ratings[:0]), design, 0, design[[0, 0]])

    def embed(self, side: int, row: int, known: Known) -> State:
        state, (others, ratings, _) = super().embed(side, row, known), known
        if side == ITEMS:
            likes = likes_in(one_row(ratings, others), len(self.pu), self.like_above)
            n_likes = len(likes.columns)
            if not self.qi.shape[1]:
                state["bi"] = n_likes
            elif self.popularity_unit:
                size = n_likes if self.plain_popularity else np.log1p(n_likes)
                state["qi"][-1] = self.popularity_unit * size
            return state
        length = len(set(others.tolist()))
        if ((ratings > self.like_above) & (ratings < self.like_above + self.full_weight)).any():
            length -= (1 - self.liked(one_row(ratings, others)).values).sum()
        state["factor_weights"], of_popularity = self.blend_weights(length)
        state["pu"] *= state["factor_weights"]
        if self.popularity_unit:
            state["pu"][-1] = of_popularity / self.popularity_unit
        return self.with_offset(state, known)

    def with_offset(self, state: State, known: Known) -> State:
        """A user's state with their place on the curve."""
        others, ratings, _ = known
        if self.slope:
            total = self.qi[others].sum(axis=0) @ state["pu"] + self.bi[others].sum()
            typical = total / max(len(others), 1)
            state["offsets"] = self._offset(ratings.sum(), len(ratings), typical)
        return state


class ConfidenceScorer(ImplicitScorer, kind="confidence"):
    """A row minimises the sum of c * (p - score)^2 over every pair that it is in, plus a penalty.

    `bases` and `shifts` are, for each side, the matrix and right-hand side of a row that observed
    nothing. The matrix includes the row's fixed penalty.
    """

    alpha: float = saved("_alpha", dtype=float)
    epsilon: float = saved("_epsilon", dtype=float)  # 0 for linear confidence
    c0: float = saved("_c0", dtype=float)
    p0: float = saved("_p0", dtype=float)
    p1: float = saved("_p1", dtype=float)  # the target of a like, which is 1 since format 4
    reg_all: float = saved("_reg_all", dtype=float)
    bases: NDArray = saved("_bases", Axis.SIDES, Axis.FACTORS, Axis.FACTORS, dtype=float)
    shifts: NDArray = saved("_shifts", Axis.SIDES, Axis.FACTORS, dtype=float)

    def problems(self, rows: tuple, fixed: NDArray, base: NDArray, shift: NDArray) -> RowProblems:
        """The problems of `rows`, whose values are implicit weights."""
        f = len(shift)
        terms = np.zeros((3, fixed.shape[1]), fixed.dtype)
        terms[1, :f], terms[2, :f] = self.reg_all, shift
        confidence = self.alpha, self.c0, self.p0, self.p1
        return RowProblems(rows, fixed, f, terms[:2], base, shifts=terms[2:], confidence=confidence)

    def problem(self, side: int, others: NDArray, ratings: NDArray) -> tuple[NDArray, RowProblems]:
        history, n_others = one_row(ratings.astype(float), others), self.n_rows(1 - side)
        _, others, weights = implicit_weights(history, n_others, self.like_above)
        base = self.cached("bases", self.bases, padded_squares)[side]
        design = self.design(side, others)[0]
        # Confidence alone could not fade a like out, since even the lightest has the target 1.
        design[:-1] *= strengths(weights, self.full_weight)[:, None]
        rows = one_row(logarithmic(weights, self.epsilon))
        return others, self.problems(rows, design, base, self.shifts[side])

    def solve_users(self, histories: Rows, pool: ThreadPool) -> NDArray:
        qi = padded(np.asarray(self.qi), self.qi.dtype)
        weights = implicit_weights(
            histories.astype(qi.dtype), len(qi), self.like_above, self.epsilon
        )
        base = padded_squares(self.bases, qi.dtype)[USERS]
        problems = self.problems(weights, qi, base, self.shifts[USERS])
        problems = self.pulled(problems, USERS, self.prior_of(USERS, UNKNOWN))
        return problems.solutions(pool)

    def unblended(self) -> Scorer:
        scorer, root = super().unblended(), (self.p1 or 1) ** 0.5
        return scorer.changed(pu=np.asarray(scorer.pu) / root, qi=np.asarray(scorer.qi) / root)
