"""Runs the Gibbs sampler, and averages its draws."""

from typing import Any

import numpy as np
from surprise.utils import get_rng

from ..data.days import UserDays
from ..data.trainset import ITEMS, USERS, ArrayTrainset
from ..scoring.bayesian import BayesianScorer
from .gibbs import Sampler
from .job import Job
from .population import population
from .posterior import Posterior
from .start import Start


def _add_earlier_draws(core: dict[str, Any], start: Start, data: ArrayTrainset) -> None:
    """The old model averaged many more draws, which still count for rows that changed little."""
    for side, names in (USERS, ("pu", "bu")), (ITEMS, ("qi", "bi")):
        weights = (0.8 * start.known_share(side, data) ** 2).astype(core["pu"].dtype)
        for name in names:
            start.fill(name, old := core[name].copy())
            core[name] += (weights * (old - core[name]).T).T


def train_bayesian(job: Job, *, implicit: bool, day_bias: bool) -> BayesianScorer:
    """Draws `job.n_epochs` sweeps, of which the first eighth are burn-in."""
    job.require_memory(12)
    repeated, job = job.data, job.without_repeats()  # copies of one opinion are no new evidence
    data, spread, rows = job.data, job.data.spread, job.data.by_user
    days = UserDays.of(data) if day_bias and data.table.times is not None else None
    # The sampler sees standardised ratings, so its priors suit any scale.
    rows = rows._replace(values=(rows.values - np.float64(data.global_mean)) / spread)
    slots, rng = days.slots if days else None, get_rng(job.random_state)
    sampler = Sampler(
        rows.astype(job.dtype), data.n_items, slots, job.n_factors, implicit, rng, job.team
    )
    if job.start:
        for side, (factors, bias) in zip(sampler.sides, (("pu", "bu"), ("qi", "bi")), strict=True):
            job.start.fill(factors, side.rows[:, : job.n_factors], spread**-0.5)
            job.start.fill(bias, side.rows[:, job.n_factors], 1 / spread)
            for _ in range(4):  # the priors must catch up with the rows before those are redrawn
                side.draw_prior()
    posterior = None
    for sweep in job.epochs():
        if sweep == job.n_epochs // 8:
            posterior = Posterior(sampler)
        sampler.sweep()
        if posterior:
            posterior.add()
    if not posterior:
        raise ValueError("n_epochs must be at least 1: BayesianSVD averages over its sweeps.")

    count, (pu, qi) = posterior.count, (side * spread**0.5 for side in posterior.finish())
    bu, bi = (sums * (spread / count) for sums in posterior.bias_sums)
    user_noise = posterior.noise_sums * (spread**2 / count)
    if repeated is not data:  # a single rating also varies around the mean of its pair
        rows = repeated.by_user.astype(float)
        squares = rows._replace(values=rows.values**2).distinct(data.n_items, "mean").values
        user_noise += max(0, np.mean(squares - rows.distinct(data.n_items, "mean").values ** 2))
    core = job.core(pu, qi, biased=True) | {"bu": bu, "bi": bi, "noise": float(user_noise.mean())}
    if job.start:
        _add_earlier_draws(core, job.start, data)
    doubts, unknown_doubts = zip(*map(posterior.doubts, (USERS, ITEMS)), strict=True)
    return BayesianScorer(
        **population(core, data),
        user_noise=user_noise,
        user_doubts=doubts[USERS] * spread**2,
        item_doubts=doubts[ITEMS] * spread**2,
        unknown_doubts=np.array(unknown_doubts) * spread**2,
        day=posterior.day_sums * (spread / count) if days else None,
        day_keys=days.keys if days else None,
    )
