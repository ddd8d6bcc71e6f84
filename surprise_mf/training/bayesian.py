"""Runs the Gibbs sampler, and averages its draws."""

import numpy as np
from surprise.utils import get_rng

from ..data.days import UserDays
from ..data.trainset import ITEMS, USERS
from ..scoring.bayesian import BayesianScorer
from .gibbs import Sampler
from .job import Job
from .population import population
from .posterior import Posterior


def train_bayesian(job: Job, *, implicit: bool, day_bias: bool) -> BayesianScorer:
    """Draws `job.n_epochs` sweeps, of which the first eighth are burn-in."""
    job.require_memory(12)
    data, spread, rows = job.data, job.data.spread, job.data.by_user
    days = UserDays.of(data) if day_bias and data.table.times is not None else None
    # The sampler sees standardised ratings, so its priors suit any scale.
    rows = rows._replace(values=(rows.values - np.float64(data.global_mean)) / spread)
    slots, rng = days.slots if days else None, get_rng(job.random_state)
    sampler = Sampler(
        rows.astype(job.dtype), data.n_items, slots, job.n_factors, implicit, rng, job.team
    )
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
    core = job.core(pu, qi, biased=True) | {"bu": bu, "bi": bi, "noise": float(user_noise.mean())}
    doubts, unknown_doubts = zip(*map(posterior.doubts, (USERS, ITEMS)), strict=True)
    return BayesianScorer(
        **population(core),
        user_noise=user_noise,
        user_doubts=doubts[USERS] * spread**2,
        item_doubts=doubts[ITEMS] * spread**2,
        unknown_doubts=np.array(unknown_doubts) * spread**2,
        day=posterior.day_sums * (spread / count) if days else None,
        day_keys=days.keys if days else None,
    )
