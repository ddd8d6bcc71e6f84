"""Gradient descent for MF and SVD."""

from functools import partial
from typing import Any

import numpy as np

from ...kernels import numeric
from ...kernels.threads import rating_spans
from ...scoring.prior import PriorScorer
from ...scoring.scorer import Scorer
from ..context import FitContext
from ..population import population
from .descent import DescentSettings, Run, descend, start_core
from .grid import Grid


def train_svd(
    context: FitContext, settings: DescentSettings, *, in_order: bool, q_follows_p: bool
) -> Scorer:
    """Visits ratings in Surprise's order or on the grid. q steps along the old p or the new."""
    context.require_memory(1)
    return descend(context, settings, partial(_start, in_order, q_follows_p))


def _start(
    in_order: bool,
    q_follows_p: bool,
    context: FitContext,
    settings: DescentSettings,
    rng: np.random.RandomState,
) -> Run:
    arrays, core, penalized = start_core(context, settings, rng, quick=not in_order)
    data, width = context.data, arrays[0].shape[1]
    rows, level = data.by_user.astype(context.dtype), data.global_mean * settings.biased

    def passing(ratings: tuple) -> Any:
        return numeric(context.dtype).Pass(ratings, level, context.n_factors, q_follows_p, arrays)

    def scorer() -> Scorer:
        return PriorScorer(**population(core, data))

    if in_order:
        users = data.table.users if rows.columns is data.table.items else rows.owners()
        visit = passing((users, *rows[1:])).in_order
        spans = rows.starts[rating_spans(rows.starts, width)].tolist()
        return Run(lambda steps: sum(visit(steps, *span) for span in spans), penalized, scorer)

    grid = Grid(rows, data.item_counts, context.pool)
    visit = passing(grid.ratings).on_grid
    return Run(lambda steps: grid.total(partial(visit, steps), width), penalized, scorer)
