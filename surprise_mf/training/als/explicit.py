"""Alternating least squares on ratings."""

from contextlib import nullcontext
from functools import partial

import numpy as np
from surprise.utils import get_rng

from ...data.trainset import ITEMS, USERS, ArrayTrainset
from ...scoring.ridge import RidgeScorer
from ..context import FitContext
from ..features.terms import FeatureMap, evidence_in, learn_at, map_fields
from ..least_squares import biases_lifted, starting_sides

_SMALL = 2000  # ratings. So few may hold a clear pattern that the usual penalty would erase.
_FOLDS = 4


def train_als(
    context: FitContext,
    solver: str,
    *,
    biased: bool,
    reg_all: float | None,
    reg_row: float | None,
    reg_bias: float,
) -> RidgeScorer:
    """Solves items and users in turn. Users come last, so that explanations add up."""
    if reg_all is None and reg_row is None:
        context = context.without_repeats()
    spread = context.data.spread
    penalties = {
        "reg_all": float(0.035 * spread if reg_all is None else reg_all),
        "reg_bias": float(reg_bias),
    }
    if reg_row is None:
        reg_row = 8 * spread
        if 2 * _FOLDS <= context.data.n_ratings <= _SMALL and context.n_factors:
            reg_row = _lighter_if_better(context, biased, reg_row, penalties)
    penalties["reg_row"] = float(reg_row)
    context.choose(**penalties)
    return _alternate(context, solver, biased, penalties)


def _lighter_if_better(
    context: FitContext, biased: bool, usual: float, penalties: dict[str, float]
) -> float:
    """Quarters the penalty on each row for as long as that clearly lowers the held-out error."""
    table, scale = (
        context.data.table.select(context.data.table.order_by_user()),
        context.data.rating_scale,
    )
    folds = get_rng(context.random_state).permutation(len(table)) % _FOLDS
    tested = range(_FOLDS if len(table) < 400 else 1)

    def error(reg_row: float) -> float:
        total = 0.0
        for k in tested:
            trial = context.aside(ArrayTrainset(table.select(folds != k), scale))
            held = table.select(folds == k)
            scorer = _alternate(trial, "cg", biased, penalties | {"reg_row": reg_row})
            total += np.square(scorer.scores(held.users, held.items) - held.ratings).sum()
        return total

    best, lowest = usual, error(usual)
    for reg_row in usual / 4, usual / 16, usual / 64:
        if (found := error(reg_row)) < 0.9 * lowest:
            best, lowest = reg_row, found
        elif found > lowest * 1.001:
            break
    return best


def _alternate(context: FitContext, solver: str, biased: bool, penalties: dict) -> RidgeScorer:
    data, f = context.data, context.n_factors
    sides = starting_sides(context, 0.1 * data.spread**0.5, biased)
    scorer = RidgeScorer(**context.core(sides[USERS], sides[ITEMS], biased), **penalties)
    by_user = data.by_user.astype(context.dtype)
    rows = by_user, by_user.transpose(data.n_items)
    maps = FeatureMap.of_sides(context, rows, biased)
    pulls = np.array([penalties["reg_row"]] * f + [penalties["reg_bias"]] * biased)
    scorer = scorer.changed(**map_fields(maps, pulls))
    for epoch in context.epochs():
        for side in ITEMS, USERS:
            fixed, own = sides[1 - side], maps[side]
            with biases_lifted(fixed, f) if biased else nullcontext() as biases:
                offsets = None if biases is None else biases + scorer.mean
                problems = scorer.problems(rows[side], fixed, offsets)
                evidence = partial(evidence_in, problems, pulls, rows[1 - side], f)
                learn_at(epoch, context, own, sides[side], evidence)
                scorer.pulled(problems, side, own and own.means).solve(
                    sides[side], solver, context.pool
                )
    scorer = scorer.changed(**map_fields(maps, pulls))
    if not biased:
        return scorer
    return scorer.changed(bu=sides[USERS][:, f].copy(), bi=sides[ITEMS][:, f].copy())
