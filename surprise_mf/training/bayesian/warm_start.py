"""Continues BayesianSVD from an earlier model."""

from typing import Any

import numpy as np

from ...data.days import UserDays, users_of
from ...data.table import ITEMS, USERS
from ...data.trainset import ArrayTrainset
from ...scoring.scorer import BIASES, VECTORS
from ..start import Start
from .gibbs import Sampler

_CATCHING_UP = 8  # draws of the priors alone
_ROW_PRECISION, _TERM_PRECISION = 10, 50  # below what most data leads to


def start_sampler(
    sampler: Sampler, start: Start, data: ArrayTrainset, days: UserDays | None
) -> None:
    """Sets the chain, which sees standardised ratings, to the earlier model's means."""
    spread = data.spread
    for side, own in enumerate(sampler.sides):
        start.fill(VECTORS[side], own.rows[:, : sampler.f], spread**-0.5)
        start.fill(BIASES[side], own.rows[:, sampler.f], 1 / spread)
    for own, other in sampler.sides, sampler.sides[::-1]:
        # What all of a side's rows share can stand in for the other side's biases. It would grow
        # from refit to refit, so it is moved into them, which changes no score.
        mean = own.rows[:, : sampler.f].mean(axis=0)
        own.rows[:, : sampler.f] -= mean
        other.rows[:, sampler.f] += np.einsum("if,f->i", other.rows[:, : sampler.f], mean)
    for own in sampler.sides:
        # The priors' means must catch up with the rows before those are redrawn. Their precisions
        # are held low, because means vary less than draws do, and each refit would shrink them.
        for _ in range(_CATCHING_UP):
            own.draw_prior()
            own.precisions[:], own.y_precisions[:] = _ROW_PRECISION, _TERM_PRECISION
    if days:
        start.fill("day", sampler.days, 1 / spread, keys=days.keys)
    if sampler.ordinal:
        start.fill("cuts", cuts := data.global_mean + spread * sampler.ordinal.cuts[:, 1:-1])
        sampler.ordinal.start_at((cuts - data.global_mean) / spread)


def add_earlier_draws(fields: dict[str, Any], start: Start, data: ArrayTrainset) -> None:
    """The old model averaged many more draws, which still count for rows that changed little.

    The new factors are first turned onto the old ones' axes, which changes no score.
    """
    start.fill("qi", old := np.zeros_like(fields["qi"]))
    left, _, right = np.linalg.svd(np.einsum("i,ij,ik->jk", data.item_counts, fields["qi"], old))
    for name in VECTORS:
        fields[name][:] = np.einsum("ij,jk->ik", fields[name], (left @ right).astype(old.dtype))
    users, items = (0.8 * start.known_share(side, data) ** 2 for side in (USERS, ITEMS))
    shares = {
        "pu": users,
        "bu": users,
        "cuts": users,
        "user_noise": users,
        "qi": items,
        "bi": items,
    }
    if (keys := fields["day_keys"]) is not None:
        shares["day"] = users[users_of(keys)]
    for name in shares.keys() & fields.keys():
        start.fill(name, old := fields[name].copy(), keys=keys if name == "day" else None)
        fields[name] += (shares[name] * (old - fields[name]).T).T
