"""Alternating least squares on ratings."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass

import numpy as np

from ...data.table import ITEMS, USERS
from ...data.trainset import ArrayTrainset
from ...kernels.least_squares.problems import biases_lifted
from ...scoring.ridge import RidgeScorer
from ...scoring.scorer import Scorer
from ..context import FitContext
from ..features.terms import FeatureMap, map_fields

_REG_ALL, _REG_ROW = 0.035, 8  # the default penalties, in standard deviations of the ratings


@dataclass(frozen=True)
class ALSSettings:
    """The penalties of ALS, with none left as None."""

    reg_all: float
    reg_row: float
    reg_bias: float


def default_penalties(data: ArrayTrainset) -> tuple[float, float]:
    """reg_all and reg_row.

    No pattern in n ratings is stronger than sqrt(n) deviations, so a tiny table needs less.
    """
    return _REG_ALL * data.spread, min(_REG_ROW, data.n_ratings**0.5 / 4) * data.spread


def train_als(context: FitContext, settings: ALSSettings, solver: str, biased: bool) -> Scorer:
    """Solves items and users in turn. Users come last, so that explanations add up."""
    data, f = context.data, context.n_factors
    sides = context.starting_rows(0.1 * data.spread**0.5, biased)
    scorer = RidgeScorer(**context.core(sides[USERS], sides[ITEMS], biased), **asdict(settings))
    by_user = data.by_user.astype(context.dtype)
    rows = by_user, by_user.transpose(data.n_items)
    maps = FeatureMap.of_sides(context, [own.counts() for own in rows], biased)
    pulls = np.array([settings.reg_row] * f + [settings.reg_bias] * biased)
    scorer = scorer.changed(**map_fields(maps, pulls))
    for epoch in context.epochs():
        for side in ITEMS, USERS:
            fixed, own = sides[1 - side], maps[side]
            with biases_lifted(fixed, f) if biased else nullcontext() as biases:
                offsets = None if biases is None else biases + scorer.mean
                problems = scorer.problems(rows[side], fixed, offsets)
                if own:
                    own.update(epoch, sides[side])
                    problems = scorer.pulled(problems, side, own.means)
                problems.solve(sides[side], solver, context.pool)
    scorer = scorer.changed(**map_fields(maps, pulls))
    if not biased:
        return scorer
    return scorer.changed(bu=sides[USERS][:, f].copy(), bi=sides[ITEMS][:, f].copy())
