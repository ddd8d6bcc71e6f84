"""Runs the Gibbs sampler, and averages its draws."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from surprise.utils import get_rng

from ...data.days import UserDays
from ...data.rows import among
from ...data.table import ITEMS, USERS
from ...data.trainset import ArrayTrainset
from ...scoring.bayesian import BayesianScorer
from ...scoring.ordinal import OrdinalScorer
from ..context import FitContext
from ..population import population
from .feature_maps import with_maps
from .gibbs import Sampler
from .posterior import Posterior
from .warm_start import add_earlier_draws, start_sampler

_FEW_LEVELS, _MOST_LEVELS = 12, 101


def _levels(data: ArrayTrainset, ordinal: bool | None) -> NDArray | None:
    """The distinct ratings, if they are to be taken as ordered classes."""
    values, most = data.by_user.values, _MOST_LEVELS if ordinal else _FEW_LEVELS
    if ordinal is not None and not ordinal:
        return None
    levels = np.unique(values[:1000])
    if len(levels) <= most:
        levels = np.union1d(levels, values[~among(values, levels)]).astype(float)
    if ordinal and not 2 <= len(levels) <= most:
        raise ValueError(f"ordinal=True needs from 2 to {most} different ratings.")
    return levels if 2 <= len(levels) <= most else None


def _classes(values: NDArray, levels: NDArray) -> NDArray:
    """Each value's level. The mean of a repeated pair goes up or down at random, without bias."""
    places = np.interp(values, levels, np.arange(len(levels)))
    between = np.flatnonzero(places % 1)
    places[between] += np.random.default_rng(0).random(len(between))
    return places.astype(np.uint8)


def _averaged(context: FitContext, sampler: Sampler) -> Posterior:
    posterior = None
    for sweep in context.epochs():
        if sweep == context.n_epochs // 8:
            posterior = Posterior(sampler)
        sampler.sweep()
        if posterior:
            posterior.add()
    if not posterior:
        raise ValueError("n_epochs must be at least 1: BayesianSVD averages over its sweeps.")
    return posterior


def _fields(context: FitContext, posterior: Posterior, days: UserDays | None) -> dict[str, Any]:
    """The posterior's means, back on the scale of the ratings."""
    data, spread, count = context.data, context.data.spread, posterior.count
    pu, qi = (side * spread**0.5 for side in posterior.finish())
    bu, bi = (sums * (spread / count) for sums in posterior.bias_sums)
    uncertainties, unknown_uncertainties = zip(
        *map(posterior.uncertainties, (USERS, ITEMS)), strict=True
    )
    fields: dict[str, Any] = context.core(pu, qi, biased=True) | {
        "bu": bu,
        "bi": bi,
        "user_noise": posterior.noise_sums * (spread**2 / count),
        "user_uncertainties": uncertainties[USERS] * spread**2,
        "item_uncertainties": uncertainties[ITEMS] * spread**2,
        "unknown_uncertainties": np.array(unknown_uncertainties) * spread**2,
        "day": posterior.day_sums * (spread / count) if days else None,
        "day_keys": days.keys if days else None,
    }
    if ordinal := posterior.sampler.ordinal:
        fields["cuts"] = data.global_mean + spread * posterior.cut_sums / count
        fields["usual_cuts"] = fields["cuts"].mean(axis=0)
        fields["centres"] = data.global_mean + spread * ordinal.centres()
        fields["usual_uncertainty"] = float(
            np.average(fields["item_uncertainties"], weights=data.item_counts)
        )
    return fields


def _variance_within_pairs(data: ArrayTrainset) -> float:
    rows = data.by_user.astype(float)
    squares = rows._replace(values=rows.values**2).distinct(data.n_items, "mean").values
    return max(0, np.mean(squares - rows.distinct(data.n_items, "mean").values ** 2))


def train_bayesian(
    context: FitContext, *, implicit: bool, day_bias: bool, ordinal: bool | None
) -> BayesianScorer:
    """Draws `context.n_epochs` sweeps, of which the first eighth are burn-in."""
    # Copies of one opinion are no new evidence.
    repeated, context = context.data, context.without_repeats()
    data, rows, levels = context.data, context.data.by_user, _levels(repeated, ordinal)
    context.require_memory(16)
    context.choose(ordinal=levels is not None)
    classes = None if levels is None else (_classes(rows.values, levels), len(levels))
    days = UserDays.of(data) if day_bias and data.table.times is not None else None
    # The sampler sees standardised ratings, so its priors suit any scale.
    rows = rows._replace(values=(rows.values - np.float64(data.global_mean)) / data.spread)
    shape = (
        rows.astype(context.dtype),
        data.n_items,
        days.slots if days else None,
        context.n_factors,
    )
    sampler = Sampler(
        *shape, implicit, get_rng(context.random_state), context.pool, context.features, classes
    )
    if context.start:
        start_sampler(sampler, context.start, data, days)

    fields = _fields(context, _averaged(context, sampler), days)
    if repeated is not data and levels is None:
        # A single rating also varies around the mean of its pair.
        fields["user_noise"] += _variance_within_pairs(repeated)
    if context.start:
        add_earlier_draws(fields, context.start, data)
    fields = population(fields | {"noise": float(fields["user_noise"].mean())}, data)
    scorer = BayesianScorer(**fields) if levels is None else OrdinalScorer(**fields, levels=levels)
    if not any(context.features):
        return scorer
    rows = sampler.ratings[USERS]  # the last latent values, if the ratings are classes
    values = (data.global_mean + data.spread * rows.values).astype(context.dtype)
    return with_maps(scorer, context, rows._replace(values=values))
