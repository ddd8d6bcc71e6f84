"""Derives the rates, penalties and starting point that the user left unset from the ratings."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ...data.trainset import ArrayTrainset
from ..context import FitContext
from .descent import Schedule

FACTOR_TERMS = "pu", "qi", "yj", "factor_drift", "day_factors"
# The nominal settings suit ratings with this deviation or, without biases, with this size.
_USUAL_SPREAD, _USUAL_SIZE = 1.12, 3.6


def has_usual_scale(data: ArrayTrainset) -> bool:
    """Whether the scale spans 1 to 10 points, as Surprise's defaults assume."""
    ratings, (low, high) = data.table.ratings, data.rating_scale
    return 1 <= max(high, ratings.max()) - min(low, ratings.min()) <= 10


def _size(context: FitContext) -> float:
    """The squared length that the vectors of a model without biases need."""
    return max(abs(context.data.global_mean), 3 * context.data.spread)


def scaled(context: FitContext, nominal: Schedule, given: Collection[str]) -> Schedule:
    """The schedule that does on these ratings what the nominal one does on five stars.

    `given` names the settings to leave alone. Biases need no change, being linear in the ratings.
    """
    spread = context.data.spread / _USUAL_SPREAD
    size = spread if nominal.biased else _size(context) / _USUAL_SIZE

    def times(factor: float, kind: str, values: dict[str, float]) -> dict[str, float]:
        free = [term for term in FACTOR_TERMS if f"{kind}_{term}" not in given]
        return {term: value * factor if term in free else value for term, value in values.items()}

    return replace(
        nominal,
        rates=times(1 / size, "lr", nominal.rates),
        penalties=times(spread, "reg", nominal.penalties),
        init_std_dev=nominal.init_std_dev * (1 if "init_std_dev" in given else spread / size**0.5),
    )


def with_row_penalties(context: FitContext, schedule: Schedule) -> Schedule:
    """Moves part of the penalty on each rating to a fixed one on each row, as ALS has.

    Without it, a row with few ratings is hardly held back at all.
    """
    spread = context.data.spread
    fixed = {"bu": 3.0, "bi": 3.0, "pu": 6 * spread, "qi": 6 * spread, "yj": 40 * spread}
    most = (0.04 if schedule.biased else 0.02) * spread
    lighter = {term: min(schedule.penalties[term], most) for term in ("pu", "qi")}
    return replace(schedule, penalties=schedule.penalties | lighter, row_penalties=fixed)


def starting_at_the_mean(context: FitContext, schedule: Schedule) -> Schedule:
    """For a model without biases: starting vectors whose product is the mean rating.

    Their length lets a change in either act as a bias. Where the mean is too small to give that
    length, half of the factors start with opposite signs on the two sides, and cancel.
    """
    mean, f = context.data.global_mean, context.n_factors
    size = _size(context) if f > 1 else abs(mean)
    signs = np.ones(f) * (-1 if mean < 0 else 1)
    signs[: f // 2 if size > abs(mean) else 0] *= -1
    squares = (size + signs * mean) / 2 / np.where(signs > 0, sum(signs > 0), sum(signs < 0))
    return replace(schedule, init_means=(np.sqrt(squares), np.sqrt(squares) * signs))
