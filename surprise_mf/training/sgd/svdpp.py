"""Gradient descent for SVD++ and timeSVD++."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import starmap

import numpy as np
from numpy.typing import NDArray

from ...data.rows import Rows, sort_by_key
from ...data.table import USERS
from ...kernels import numeric, padded_zeros
from ...kernels.threads import rating_spans
from ...scoring.prior import ImplicitTermsScorer
from ...scoring.scorer import Scorer
from ...scoring.timed import TimeScorer
from ..context import FitContext
from ..population import population
from .descent import DescentSettings, Run, Steps, descend, random_factors, start_core
from .replicas import Replicas
from .time_terms import TimeSettings, start_time_terms

Kind = tuple[Rows, int]  # each user's items in one kind of feedback, and the number of its items


def train_svdpp(
    context: FitContext,
    settings: DescentSettings,
    time: TimeSettings | None = None,
    *,
    in_order: bool,
) -> Scorer:
    """Trains with the rated items, and each further kind of feedback, as implicit terms."""
    context.require_memory(2 if in_order else 6)
    feedback = [
        (table.by_user_of(context.data.ids[USERS]), len(table.item_ids))
        for table in context.feedback
    ]
    for k, (rows, _) in enumerate(feedback):
        if not len(rows.columns):
            raise ValueError(f"feedback[{k}] shares no user with the trainset. Check its ids.")
    return descend(context, settings, partial(_start, feedback, time, in_order))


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
    in_order: bool,
    context: FitContext,
    settings: DescentSettings,
    rng: np.random.RandomState,
) -> Run:
    arrays, core, penalized = start_core(context, settings, rng, quick=not in_order)
    data, kernels, f = context.data, numeric(context.dtype), context.n_factors
    rows, kinds = data.by_user.astype(context.dtype), [(data.by_user, data.n_items), *feedback]
    implicit = _side_by_side(kinds, context.dtype)
    n_terms = sum(size for _, size in kinds)
    y = random_factors(
        context, settings.init_means[1], settings.init_std_dev, n_terms, rng, quick=not in_order
    )
    y[data.n_items :] = 0  # most are seen too seldom to unlearn a random start
    if context.start:
        context.start.fill("yj", y[: data.n_items, :f], settings.factor_fading)
    visits = np.repeat(rows.counts(), implicit.counts())
    penalized["yj"] = y, np.bincount(implicit.columns, visits, len(y)).astype(np.int64)
    time_fields, time_terms = (
        start_time_terms(context, time, penalized, settings.fading) if time else ({}, None)
    )
    spans = rating_spans(rows.starts, 2 * y.shape[1])
    of_items = {"qi": arrays[1], "bi": arrays[3], "yj": y} | (
        {"bin": time_fields["bin"]} if time else {}
    )
    # With few ratings for each item, merging the copies would take longer than stepping them.
    replicas = (
        None if in_order or data.n_ratings < 12 * len(y) else Replicas(of_items, rows, context.pool)
    )

    def visitor(steps: Steps, own: dict[str, NDArray]) -> Callable[[int, int], float]:
        terms = kernels.Feedback(implicit, own["yj"]), time_terms and time_terms(steps, own["bin"])
        shared: tuple = data.global_mean, steps, steps["yj"], *terms
        factors = arrays[0], own["qi"], arrays[2], own["bi"]
        return lambda start, stop: kernels.svdpp_pass(rows, start, stop, *shared, *factors)

    def epoch(steps: Steps) -> float:
        if replicas:
            return replicas.total([visitor(steps, own) for own in replicas.copies])
        return sum(starmap(visitor(steps, of_items), spans))

    def summed(weights: NDArray) -> NDArray:
        zu = padded_zeros(data.n_users, f, context.dtype)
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
