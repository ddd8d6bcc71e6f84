"""Gradient descent for SVD++ and timeSVD++."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..data.rows import Rows, sort_by_key
from ..data.trainset import USERS
from ..kernels import numeric, padded_zeros
from ..kernels.threads import rating_spans
from ..scoring.prior import ImplicitTermsScorer
from ..scoring.scorer import Scorer
from ..scoring.timed import TimeScorer
from .descent import Run, Schedule, Steps, descend, random_factors, start_core
from .job import Job
from .population import population
from .time_terms import TimeSettings, start_time_terms

Kind = tuple[Rows, int]  # each user's items in one kind of feedback, and the number of its items


def train_svdpp(job: Job, schedule: Schedule, time: TimeSettings | None = None) -> Scorer:
    """Trains with the rated items, and each further kind of feedback, as implicit terms."""
    job.require_memory(2)
    feedback = [
        (table.by_user_of(job.data.ids[USERS]), len(table.item_ids)) for table in job.feedback
    ]
    for k, (rows, _) in enumerate(feedback):
        if not len(rows.columns):
            raise ValueError(f"feedback[{k}] shares no user with the trainset. Check its ids.")
    return descend(job, schedule, partial(_start, feedback, time))


def _weighted(rows: Rows, n_columns: int, dtype: np.dtype) -> Rows:
    """Each row's distinct columns, each weighing 1 / sqrt(their number)."""
    rows = rows.distinct(n_columns, "last")
    counts = rows.counts()
    return rows._replace(values=np.repeat((np.maximum(counts, 1) ** -0.5).astype(dtype), counts))


def _side_by_side(kinds: list[Kind], dtype: np.dtype) -> Rows:
    """One row per user that lists all kinds, each kind's columns after those of the last."""
    parts = [_weighted(*kind, dtype) for kind in kinds]
    if len(parts) == 1:
        return parts[0]
    offsets = np.cumsum([0, *(size for _, size in kinds)]).tolist()
    users = np.concatenate([rows.owners() for rows in parts])
    columns = np.concatenate([rows.columns + k for rows, k in zip(parts, offsets, strict=False)])
    weights = np.concatenate([rows.values for rows in parts])
    return Rows(*sort_by_key(users, parts[0].n_rows, columns, weights))


def _start(
    feedback: Sequence[Kind],
    time: TimeSettings | None,
    job: Job,
    schedule: Schedule,
    rng: np.random.RandomState,
) -> Run:
    arrays, core, penalized = start_core(job, schedule, rng)
    data, kernels, f = job.data, numeric(job.dtype), job.n_factors
    rows, kinds = data.by_user.astype(job.dtype), [(data.by_user, data.n_items), *feedback]
    implicit = _side_by_side(kinds, job.dtype)
    y = random_factors(
        job, schedule.init_means[1], schedule.init_std_dev, sum(size for _, size in kinds), rng
    )
    y[data.n_items :] = 0  # most are seen too seldom to unlearn a random start
    if job.start:
        job.start.fill("yj", y[: data.n_items, :f], schedule.fading)
    visits = np.repeat(rows.counts(), implicit.counts())
    penalized["yj"] = y, np.bincount(implicit.columns, visits, len(y)).astype(np.int64)
    time_fields, time_terms = start_time_terms(job, time, penalized) if time else ({}, None)
    spans, terms = rating_spans(rows.starts, 2 * y.shape[1]), kernels.Feedback(implicit, y)

    def epoch(steps: Steps) -> float:
        timed = time_terms and time_terms(steps)
        shared: tuple = data.global_mean, steps, steps["yj"], terms, timed, *arrays
        return sum(kernels.svdpp_pass(rows, *span, *shared) for span in spans)

    def summed(weights: NDArray) -> NDArray:
        zu = padded_zeros(data.n_users, f, job.dtype)
        kernels.Feedback(implicit._replace(values=weights), y).sum_into(0, data.n_users, zu)
        return zu[:, :f]

    def scorer() -> Scorer:
        fields = population(core, data)
        fields |= {"yj": y[: data.n_items, :f], "zu": summed(implicit.values)}
        if feedback:
            fields["yk"] = y[data.n_items :, :f]
            fields["further_zu"] = summed(implicit.values * (implicit.columns >= data.n_items))
        return TimeScorer(**fields, **time_fields) if time else ImplicitTermsScorer(**fields)

    return Run(epoch, penalized, scorer)
