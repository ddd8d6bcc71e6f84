"""Alternating least squares on the differences between items."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.rows import Rows
from ...data.trainset import ArrayTrainset
from ...data.values import chance_level
from ...kernels import numeric, padded
from ...kernels.least_squares.problems import RowProblems, gram
from ...kernels.threads import ThreadPool, rating_spans
from ...scoring.pairwise import PairwiseScorer, item_weights, tilted
from ...scoring.scorer import Scorer
from ..context import FitContext
from ..holdout import train_blended
from .ials import observed

# For each choice of item_weights, the power of an item's support that its share follows.
POWERS = {"damped": 0.12, "uniform": 0.0, "support": 1.0}
_PENALTY = 0.25  # reg_row as a share of the strongest pattern that chance makes
_START = 0.002  # the deviation of the starting factors. A small start settles sooner.


@dataclass(frozen=True)
class RankALSSettings:
    """The parameters of RankALS, with none left as None."""

    item_weights: str
    reg_all: float
    reg_row: float
    popularity: bool


def _ratings(data: ArrayTrainset, dtype: Any = None) -> Rows:
    """r for each observed pair. How often something was played says little about its order."""
    weights = observed(data, repeats="mean", dtype=dtype)
    return weights if data.kind == "ratings" else weights._replace(values=np.sign(weights.values))


def default_pairwise_reg_row(data: ArrayTrainset, item_weights: str) -> float:
    """A penalty in proportion to the size of r, and to the patterns that chance makes."""
    ratings = _ratings(data)
    size = 1.0 if item_weights == "damped" else np.square(ratings.values, dtype=float).mean() ** 0.5
    return float(_PENALTY * size * chance_level(ratings))


class RankALSTrainer:
    """Solves the items and then the users in each epoch, exactly. Each call continues the last."""

    def __init__(self, settings: RankALSSettings, context: FitContext) -> None:
        self.settings, self.context = settings, context
        n_learned = context.n_factors - settings.popularity
        self.pu, self.qi = context.starting_rows(_START, n_learned=n_learned)

    def _scorer(self, ratings: Rows) -> PairwiseScorer:
        """A scorer that views the factors, and whose sums over them are still to be filled."""
        context, f, power = self.context, self.context.n_factors, POWERS[self.settings.item_weights]
        weights, counts = (
            item_weights(ratings.support(context.data.n_items), power),
            ratings.counts(),
        )
        shares, gain = (weights / weights.sum()).astype(context.dtype), 0.0
        if self.settings.item_weights == "damped":  # the gain gives r a mean square of 1
            values = tilted(ratings.values, shares[ratings.columns], np.repeat(counts, counts), 1)
            gain = float(np.square(values, dtype=float).mean() ** -0.5)
        return PairwiseScorer(
            **context.core(self.pu, self.qi, biased=False),
            **PairwiseScorer.plain_fields(context.data),
            shares=shares,
            expected=np.empty(len(counts)),
            counts=counts,
            moments=np.empty((2, f, f)),
            centre=np.empty(f, context.dtype),
            h=np.empty(f, context.dtype),
            reg_row=self.settings.reg_row,
            reg_all=self.settings.reg_all,
            share_unit=float(1 / weights.sum()),
            share_power=power,
            gain=gain,
            signs_only=context.data.kind != "ratings",
        )

    def __call__(self, data: ArrayTrainset, epochs: Iterable[int]) -> PairwiseScorer:
        pu, qi, f, pool = self.pu, self.qi, self.context.n_factors, self.context.pool
        ratings = _ratings(data, qi.dtype)
        scorer = self._scorer(ratings)
        by_user, expected = scorer.user_targets(ratings)
        by_item = by_user.transpose(data.n_items)
        shares, counts = np.asarray(scorer.shares), ratings.counts().astype(qi.dtype)
        rated = ratings._replace(values=np.ones_like(ratings.values))
        totals = by_user.sums()  # the sum of a user's targets is that of their r

        def centred() -> tuple[NDArray, NDArray]:
            centre = np.einsum("i,if->f", shares, qi, dtype=float).astype(qi.dtype)
            return centre, padded(qi - centre, qi.dtype)

        for _ in epochs:
            items = scorer.problems(by_item, pu, gram(pu, pool, counts), shares)
            _solve_items(items, qi, centred()[0], _h(rated, totals, pu, qi, pool), pool)
            fixed = centred()[1]
            users = scorer.problems(by_user, fixed, gram(fixed, pool, shares), counts)
            users.solve(pu, "cholesky", pool)
        centre, fixed = centred()
        scorer.moments[:] = gram(fixed, pool, shares)[:f, :f], gram(pu, pool, counts)[:f, :f]
        scorer.centre[:], scorer.h[:] = centre[:f], _h(rated, totals, pu, qi, pool)[:f]
        return scorer.changed(expected=expected)


def train_rank_als(context: FitContext, settings: RankALSSettings) -> Scorer:
    """Trains the factors, and blends them with popularity if the settings ask for that."""
    return train_blended(context, partial(RankALSTrainer, settings), settings.popularity)


def _h(rated: Rows, totals: NDArray, pu: NDArray, qi: NDArray, pool: ThreadPool) -> NDArray:
    """The sum over users of p_u * (the sum of their scores - the sum of their ratings)."""
    kernels = numeric(pu.dtype)
    sums, feedback = np.zeros_like(pu), kernels.Feedback(rated, qi)

    def part(start: int, stop: int) -> NDArray:
        feedback.sum_into(start, stop, sums)
        gaps = kernels.row_dots(pu[start:stop], sums[start:stop]) - totals[start:stop]
        return np.einsum("u,uf->f", gaps.astype(pu.dtype), pu[start:stop])

    spans = rating_spans(rated.starts, pu.shape[1] / 4, pu.shape[1])
    return np.sum(pool.map(part, spans), axis=0)


def _solve_items(
    problems: RowProblems, qi: NDArray, centre: NDArray, h: NDArray, pool: ThreadPool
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
        sweep.solve_coupled(*batch, centre, h, lambda: pool.wait_for(index - 1) if index else None)

    pool.map(solve, list(enumerate(batches)))
