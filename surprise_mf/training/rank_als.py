"""Alternating least squares on the differences between items."""

import numpy as np
from numpy.typing import NDArray

from ..data.rows import Rows
from ..kernels import numeric, padded
from ..kernels.row_problems import RowProblems, gram
from ..kernels.threads import Team, rating_spans
from ..scoring.pairwise import PairwiseScorer, targets
from .calibration import calibrated, uncalibrated
from .job import Job
from .least_squares import chance_level, observed, random_sides


def train_rank_als(
    job: Job, *, by_support: bool, reg_all: float, reg_row: float | None
) -> PairwiseScorer:
    """Solves the items and then the users in each epoch, exactly."""
    data, f, team = job.data, job.n_factors, job.team
    ratings = observed(job, "mean")
    size = float(np.sqrt(np.square(ratings.values).mean(dtype=float))) or 1.0
    if reg_row is None:
        reg_row = 0.35 * size * chance_level(ratings)
    counts, support = ratings.counts(), np.bincount(ratings.columns, minlength=data.n_items)
    weights = support if by_support else np.ones(data.n_items)
    shares, scales = (weights / weights.sum()).astype(job.dtype), counts.astype(job.dtype)
    expected = ratings._replace(values=shares[ratings.columns] * ratings.values).sums()
    of_users = (np.repeat(each, counts) for each in (expected.astype(job.dtype), scales))
    by_user = ratings._replace(values=targets(ratings.values, shares[ratings.columns], *of_users))
    by_item, totals = by_user.transpose(data.n_items), ratings.sums()
    rated = ratings._replace(values=np.ones_like(ratings.values))
    pu, qi = random_sides(job, 0.1 * size**0.5)
    scorer = PairwiseScorer(
        **uncalibrated(job, pu, qi),
        shares=shares,
        expected=expected,
        counts=counts,
        moments=np.empty((2, f, f)),
        centre=np.empty(f, job.dtype),
        h=np.empty(f, job.dtype),
        reg_row=float(reg_row),
        reg_all=float(reg_all),
        share_per_rating=by_support / len(ratings.values),
    )

    def centred() -> tuple[NDArray, NDArray]:
        centre = np.einsum("i,if->f", shares, qi, dtype=float).astype(job.dtype)
        return centre, padded(qi - centre, job.dtype)

    for _ in job.epochs():
        items = scorer.problems(by_item, pu, gram(pu, team, scales), shares)
        _solve_items(items, qi, centred()[0], _h(rated, totals, pu, qi, team), team)
        fixed = centred()[1]
        users = scorer.problems(by_user, fixed, gram(fixed, team, shares), scales)
        users.solve(pu, "cholesky", team)
    centre, fixed = centred()
    scorer.moments[:] = gram(fixed, team, shares)[:f, :f], gram(pu, team, scales)[:f, :f]
    scorer.centre[:], scorer.h[:] = centre[:f], _h(rated, totals, pu, qi, team)[:f]
    return calibrated(scorer, data)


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
