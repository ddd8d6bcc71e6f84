"""Alternating least squares on implicit feedback."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...data.rows import Rows
from ...data.trainset import ITEMS, USERS
from ...kernels.least_squares.problems import gram
from ...scoring.confidence import ConfidenceScorer, strengths
from ..calibration import calibrated, uncalibrated
from ..context import FitContext
from ..features.terms import FeatureMap, learn_at, map_fields
from ..implicit import (
    chosen_lean,
    observed,
    sparseness,
    typical_amount,
    widened_if_diverse,
    with_popularity,
)
from ..least_squares import chance_level, starting_sides

NEWCOMER_LEAN = 0.7


@dataclass(frozen=True)
class Confidence:
    """The settings of the iALS objective. Those that are None are derived from the data."""

    solver: str
    alpha: float | None
    epsilon: float | None  # 0 for linear confidence
    p0: float
    c0: float
    reg_all: float
    reg_row: float | None
    pivot: float = 0  # taken off each value, so that a low rating is no like
    boost: float | None = None  # the mean of alpha * strength, which sets alpha if that is None
    caution: float = 0.45  # reg_row as a share of the strongest pattern that chance makes

    def leaves_a_factor(self, context: FitContext) -> bool:
        """Whether the last factor is kept for popularity, as it is unless the penalty is given."""
        return self.reg_row is None and context.n_factors > 1 and context.n_epochs > 0


def boost_for(rows: Rows, n_items: int) -> float:
    """The sparser the data, the more an observed pair must count against the unobserved ones."""
    return float(np.clip((sparseness(rows, n_items) / 250) ** 1.7, 1, 40))


def train_ials(context: FitContext, settings: Confidence) -> ConfidenceScorer:
    """Trains the factors and, by default, adds as much popularity as the data calls for."""
    rows = observed(context, "sum")
    context = widened_if_diverse(context, rows, 128)
    scorer = train_factors(context, settings, rows)
    if settings.leaves_a_factor(context):
        lean = chosen_lean(
            context,
            rows,
            scorer,
            lambda trial: train_factors(trial, settings, observed(trial, "sum")),
        )
        scorer = with_popularity(scorer, context, lean, NEWCOMER_LEAN)
    return calibrated(scorer, context.data)


def _derived(context: FitContext, settings: Confidence, rows: Rows) -> tuple[Confidence, Rows]:
    """The settings with none left unset, and the rows with strengths as their values."""
    epsilon, alpha, reg_row = settings.epsilon, settings.alpha, settings.reg_row
    if epsilon is None:
        # That a user played something at all says far more than how often.
        epsilon = typical_amount(rows.values) / 100 if alpha is None and not settings.pivot else 0
    rows = rows._replace(values=strengths(rows.values, epsilon)).astype(context.dtype)
    typical = np.abs(rows.values).mean(dtype=float)
    if alpha is None:
        boost = settings.boost or (boost_for(rows, context.data.n_items) if reg_row is None else 1)
        alpha = boost / typical
    if reg_row is None:
        reg_row = settings.caution * (1 + alpha * typical) * chance_level(rows)
    chosen = {"alpha": float(alpha), "epsilon": float(epsilon), "reg_row": float(reg_row)}
    context.choose(confidence="log" if epsilon else "linear", **chosen)
    return replace(settings, **chosen), rows  # type: ignore[arg-type]


def train_factors(context: FitContext, given: Confidence, by_user: Rows) -> ConfidenceScorer:
    """Solves items and users in turn, for the `observed` rows."""
    (settings, by_user), f = _derived(context, given, by_user), context.n_factors
    rows = by_user, by_user.transpose(context.data.n_items)
    sides = starting_sides(context, 0.1 / f**0.5, n_learned=f - given.leaves_a_factor(context))
    for side in USERS, ITEMS:
        sides[side][rows[side].counts() == 0] = 0  # where it ends, too, unless p0 is set
    numbers = {
        name: float(getattr(settings, name)) for name in ("alpha", "epsilon", "c0", "p0", "reg_all")
    }
    fields = uncalibrated(context, *sides)
    fields |= numbers | {"pivot": settings.pivot, "p1": 1.0}
    scorer = ConfidenceScorer(**fields, bases=np.empty((2, f, f)), shifts=np.empty((2, f)))

    maps, pulls = FeatureMap.of_sides(context, rows, False), np.full(f, settings.reg_row, float)
    scorer = scorer.changed(**map_fields(maps, pulls))

    def without_feedback(side: int) -> tuple[NDArray, NDArray]:
        fixed, pull = sides[1 - side], settings.c0 * settings.p0
        base = gram(fixed, context.pool)
        base *= settings.c0
        base[range(f), range(f)] += settings.reg_row
        shift = pull * fixed.sum(axis=0, dtype=float)[:f] if pull else np.zeros(f)
        # Features say only how a row differs from others. What all share keeps its penalty.
        return base, shift - pulls * maps[side].centre if maps[side] else shift

    for epoch in context.epochs():
        for side in ITEMS, USERS:
            learn_at(epoch, context, own := maps[side], sides[side], None)
            problems = scorer.problems(rows[side], sides[1 - side], *without_feedback(side))
            problems = scorer.pulled(problems, side, own and own.means)
            problems.solve(sides[side], settings.solver, context.pool)
    for side in ITEMS, USERS:
        base, scorer.shifts[side] = without_feedback(side)
        scorer.bases[side] = base[:f, :f]
    return scorer.changed(**map_fields(maps, pulls))
