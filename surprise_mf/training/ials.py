"""Alternating least squares on implicit feedback."""

import numpy as np
from numpy.typing import NDArray

from ..data.trainset import ITEMS, USERS
from ..kernels.row_problems import gram
from ..scoring.confidence import ConfidenceScorer, strengths
from .calibration import calibrated, uncalibrated
from .job import Job
from .least_squares import chance_level, observed, random_sides


def train_ials(
    job: Job,
    solver: str,
    *,
    alpha: float | None,
    epsilon: float,
    p0: float,
    c0: float,
    reg_all: float,
    reg_row: float | None,
) -> ConfidenceScorer:
    """Solves the items and then the users in each epoch. An epsilon of 0 is linear confidence."""
    data, f, by_user = job.data, job.n_factors, observed(job, "sum")
    by_user = by_user._replace(values=strengths(by_user.values, epsilon)).astype(job.dtype)
    typical = np.abs(by_user.values).mean(dtype=float)
    alpha = float(1 / typical if alpha is None else alpha)
    if reg_row is None:
        reg_row = 0.45 * (1 + alpha * typical) * chance_level(by_user)
    rows, sides = (by_user, by_user.transpose(data.n_items)), random_sides(job, 0.1 / f**0.5)
    for side in USERS, ITEMS:
        sides[side][rows[side].counts() == 0] = 0  # where it ends, too, unless p0 is set
    scorer = ConfidenceScorer(
        **uncalibrated(job, *sides),
        alpha=alpha,
        epsilon=float(epsilon),
        c0=float(c0),
        p0=float(p0),
        reg_all=float(reg_all),
        bases=np.empty((2, f, f)),
        shifts=np.empty((2, f)),
    )

    def without_feedback(fixed: NDArray) -> tuple[NDArray, NDArray]:
        base = gram(fixed, job.team)
        base *= c0
        base[range(f), range(f)] += reg_row
        return base, c0 * p0 * fixed.sum(axis=0, dtype=float)[:f] if p0 else np.zeros(f)

    for _ in job.epochs():
        for side in ITEMS, USERS:
            fixed = sides[1 - side]
            problems = scorer.problems(rows[side], fixed, *without_feedback(fixed))
            problems.solve(sides[side], solver, job.team)
    for side in ITEMS, USERS:
        base, scorer.shifts[side] = without_feedback(sides[1 - side])
        scorer.bases[side] = base[:f, :f]
    return calibrated(scorer, data)
