"""Gradient descent for MF and SVD."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..kernels import numeric
from ..kernels.threads import Team, rating_spans
from ..scoring.prior import PriorScorer
from ..scoring.scorer import Scorer
from .descent import Run, Schedule, Steps, descend, start_core
from .grid import Block, Grid
from .job import Job
from .population import population


def train_svd(job: Job, schedule: Schedule, *, in_order: bool, q_follows_p: bool) -> Scorer:
    """Visits ratings in Surprise's order or on the grid. q steps along the old p or the new."""
    job.require_memory(1)
    return descend(job, schedule, partial(_start, in_order, q_follows_p))


def _start(
    in_order: bool, q_follows_p: bool, job: Job, schedule: Schedule, rng: np.random.RandomState
) -> Run:
    (pu, qi, bu, bi), core, penalized = start_core(job, schedule, rng, quick=not in_order)
    data, kernels = job.data, numeric(job.dtype)
    rows, level = data.by_user.astype(job.dtype), data.global_mean * schedule.biased

    def step(steps: Steps, block: Block, qi: NDArray, bi: NDArray) -> float:
        return kernels.sgd_pass(*block, level, steps, q_follows_p, in_order, pu, qi, bu, bi)

    def scorer() -> Scorer:
        return PriorScorer(**population(core, data))

    if in_order:
        users = data.table.users if rows.columns is data.table.items else rows.owners()
        spans = rating_spans(rows.starts, pu.shape[1])
        parts = [slice(rows.starts[first], rows.starts[last]) for first, last in spans]
        blocks = [(users[part], rows.columns[part], rows.values[part]) for part in parts]
        return Run(lambda steps: sum(step(steps, b, qi, bi) for b in blocks), penalized, scorer)

    def visit(steps: Steps, block: Block, items: slice) -> float:
        own_biases = bi[items].copy()  # threads would otherwise share cache lines
        errors = step(steps, block, qi[items], own_biases)
        bi[items] = own_biases
        return errors

    # On little data, waking a thread would take longer than a block.
    is_small = data.n_ratings * (pu.shape[1] + 50) < 5e6
    grid = Grid(rows, data.item_counts, Team(1) if is_small else job.team)
    return Run(lambda steps: grid.total(partial(visit, steps)), penalized, scorer)
