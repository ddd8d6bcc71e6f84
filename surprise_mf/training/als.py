"""Alternating least squares on ratings."""

from ..data.trainset import ITEMS, USERS
from ..scoring.ridge import RidgeScorer
from .job import Job
from .least_squares import biases_lifted, random_sides


def train_als(
    job: Job,
    solver: str,
    *,
    biased: bool,
    reg_all: float | None,
    reg_row: float | None,
    reg_bias: float,
) -> RidgeScorer:
    """Solves items and users in turn. Users come last, so that explanations add up."""
    data, f = job.data, job.n_factors
    sides = random_sides(job, 0.1 * data.spread**0.5, biased)
    scorer = RidgeScorer(
        **job.core(sides[USERS], sides[ITEMS], biased),
        reg_all=float(0.035 * data.spread if reg_all is None else reg_all),
        reg_row=float(8 * data.spread if reg_row is None else reg_row),
        reg_bias=float(reg_bias),
    )
    by_user = data.by_user.astype(job.dtype)
    rows = by_user, by_user.transpose(data.n_items)
    for _ in job.epochs():
        for side in ITEMS, USERS:
            fixed = sides[1 - side]
            if biased:
                with biases_lifted(fixed, f) as biases:
                    problems = scorer.problems(rows[side], fixed, biases + scorer.mean)
                    problems.solve(sides[side], solver, job.team)
            else:
                scorer.problems(rows[side], fixed, None).solve(sides[side], solver, job.team)
    if not biased:
        return scorer
    return scorer.changed(bu=sides[USERS][:, f].copy(), bi=sides[ITEMS][:, f].copy())
