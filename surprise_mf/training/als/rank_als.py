"""Alternating least squares on the differences between items."""

import numpy as np
from numpy.typing import NDArray

from ...data.rows import Rows
from ...kernels import numeric, padded
from ...kernels.least_squares.problems import RowProblems, gram
from ...kernels.threads import ThreadPool, rating_spans
from ...scoring.pairwise import PairwiseScorer, item_weights, targets, tilted
from ..calibration import calibrated, uncalibrated
from ..context import FitContext
from ..implicit import chosen_lean, observed, typical_amount, widened_if_diverse, with_popularity
from ..least_squares import chance_level, starting_sides

_POWER = 0.12
_NEWCOMER_LEAN = 1.5


def train_rank_als(
    context: FitContext, *, power: float | None, reg_all: float, reg_row: float | None
) -> PairwiseScorer:
    """Item weights are support^power. None asks for the defaults that suit any data."""
    ratings = observed(context, "mean")
    context = widened_if_diverse(context, ratings, 64)
    leans = power is None and context.n_factors > 1 and context.n_epochs > 0

    def train(context: FitContext, ratings: Rows) -> PairwiseScorer:
        return _alternate(context, ratings, power, reg_all, reg_row, context.n_factors - leans)

    scorer = train(context, ratings)
    if leans:
        lean = chosen_lean(
            context, ratings, scorer, lambda trial: train(trial, observed(trial, "mean"))
        )
        scorer = with_popularity(scorer, context, lean, _NEWCOMER_LEAN)
    return calibrated(scorer, context.data)


def _alternate(
    context: FitContext,
    ratings: Rows,
    power: float | None,
    reg_all: float,
    reg_row: float | None,
    n_learned: int,
) -> PairwiseScorer:
    """Solves the items and then the users in each epoch, exactly."""
    data, f, pool, is_automatic = context.data, context.n_factors, context.pool, power is None
    power = _POWER if power is None else power
    weights, counts = item_weights(ratings.support(data.n_items), power), ratings.counts()
    shares, scales = (weights / weights.sum()).astype(context.dtype), counts.astype(context.dtype)
    gain, signs_only = 0.0, is_automatic and typical_amount(ratings.values) > 0
    if is_automatic:
        values = np.sign(ratings.values) if signs_only else ratings.values
        values = tilted(values, shares[ratings.columns], np.repeat(counts, counts), 1).astype(
            context.dtype
        )
        gain = float(np.square(values, dtype=float).mean() ** -0.5)
        ratings = ratings._replace(values=values * gain)
    size = float(np.sqrt(np.square(ratings.values).mean(dtype=float)))
    if reg_row is None:
        reg_row = (0.25 if is_automatic else 0.35) * size * chance_level(ratings)
    context.choose(reg_row=float(reg_row), reg_all=float(reg_all))
    expected = ratings._replace(values=shares[ratings.columns] * ratings.values).sums()
    of_users = (np.repeat(each, counts) for each in (expected.astype(context.dtype), scales))
    by_user = ratings._replace(values=targets(ratings.values, shares[ratings.columns], *of_users))
    by_item, totals = by_user.transpose(data.n_items), ratings.sums()
    rated = ratings._replace(values=np.ones_like(ratings.values))
    deviation = 0.002 if is_automatic else 0.1 * size**0.5  # a small start settles sooner
    pu, qi = starting_sides(context, deviation, n_learned=n_learned)
    scorer = PairwiseScorer(
        **uncalibrated(context, pu, qi),
        shares=shares,
        expected=expected,
        counts=counts,
        moments=np.empty((2, f, f)),
        centre=np.empty(f, context.dtype),
        h=np.empty(f, context.dtype),
        reg_row=float(reg_row),
        reg_all=float(reg_all),
        share_unit=float(1 / weights.sum()),
        share_power=power,
        gain=gain,
        signs_only=signs_only,
    )

    def centred() -> tuple[NDArray, NDArray]:
        centre = np.einsum("i,if->f", shares, qi, dtype=float).astype(context.dtype)
        return centre, padded(qi - centre, context.dtype)

    for _ in context.epochs():
        items = scorer.problems(by_item, pu, gram(pu, pool, scales), shares)
        _solve_items(items, qi, centred()[0], _h(rated, totals, pu, qi, pool), pool)
        fixed = centred()[1]
        users = scorer.problems(by_user, fixed, gram(fixed, pool, shares), scales)
        users.solve(pu, "cholesky", pool)
    centre, fixed = centred()
    scorer.moments[:] = gram(fixed, pool, shares)[:f, :f], gram(pu, pool, scales)[:f, :f]
    scorer.centre[:], scorer.h[:] = centre[:f], _h(rated, totals, pu, qi, pool)[:f]
    return scorer


def _h(rated: Rows, totals: NDArray, pu: NDArray, qi: NDArray, pool: ThreadPool) -> NDArray:
    """The sum over users of p_u * (the sum of their scores - the sum of their ratings)."""
    kernels = numeric(pu.dtype)
    sums, feedback = np.zeros_like(pu), kernels.Feedback(rated, qi)

    def partial(start: int, stop: int) -> NDArray:
        feedback.sum_into(start, stop, sums)
        gaps = kernels.row_dots(pu[start:stop], sums[start:stop]) - totals[start:stop]
        return np.einsum("u,uf->f", gaps.astype(pu.dtype), pu[start:stop])

    spans = rating_spans(rated.starts, pu.shape[1] / 4, pu.shape[1])
    return np.sum(pool.map(partial, spans), axis=0)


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
