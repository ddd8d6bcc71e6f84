"""The time terms of timeSVD++, at their starting point."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...checks import require_memory
from ...data.days import UserDays
from ...kernels import numeric, padded_zeros
from ...scoring.timed import deviations_of
from ..context import FitContext
from .descent import Penalized, Steps


class TimeSettings(NamedTuple):
    """The terms that are on, the number of periods, and the exponent of the drift."""

    terms: Sequence[str]
    n_bins: int
    beta: float


def start_time_terms(
    context: FitContext, settings: TimeSettings, penalized: Penalized, fading: float
) -> tuple[dict[str, Any], Callable[[Steps, Any], Any]]:
    """The scorer's time fields, and what gives the kernel its terms. Adds to `penalized`."""
    data, f, n_bins = context.data, context.n_factors, settings.n_bins
    rows, (days, slots, keys) = data.by_user, UserDays.of(data)
    first_day, last_day, counts = float(days.min()), float(days.max()), rows.counts()
    mean_days, last_days = np.full((2, data.n_users), last_day)
    active = counts > 0
    mean_days[active] = (
        np.add.reduceat(days, rows.starts[:-1][active], dtype=float) / counts[active]
    )
    last_days[active] = np.maximum.reduceat(days, rows.starts[:-1][active])

    n_daily = len(keys) if "day_factors" in settings.terms else 1
    needed = context.dtype.itemsize * (n_daily * (f + 16) + data.n_items * n_bins)
    require_memory(needed, "TimeSVDpp's time terms", 'Leave "day_factors" out of time_terms.')
    terms = {
        "bin": np.zeros((data.n_items, n_bins), context.dtype),
        "drift": np.zeros(data.n_users, context.dtype),
        "day": np.zeros(len(keys), context.dtype),
        "factor_drift": padded_zeros(data.n_users, f, context.dtype),
        "day_factors": padded_zeros(n_daily, f, context.dtype),
    }
    bins = ((days - first_day) * n_bins / (last_day - first_day + 1)).astype(np.intc)
    deviations = deviations_of(days - np.repeat(mean_days, counts), settings.beta, context.dtype)

    by_slot = np.bincount(slots).astype(np.int64)
    by_cell = np.bincount(rows.columns.astype(np.int64) * n_bins + bins, None, terms["bin"].size)
    visits = {"bin": by_cell, "drift": counts, "factor_drift": counts}
    for term in settings.terms:
        times_stepped = visits.get(term, by_slot)
        penalized[term] = terms[term].reshape(len(times_stepped), -1), times_stepped
    fields: dict[str, Any] = terms | {k: terms[k][:, :f] for k in ("factor_drift", "day_factors")}
    if start := context.start:
        for term in settings.terms:
            start.fill(term, fields[term], fading, keys=keys if term.startswith("day") else None)
    fields |= {"day_keys": keys, "mean_days": mean_days, "last_days": last_days}
    fields |= {"first_day": first_day, "last_day": last_day, "beta": float(settings.beta)}
    return fields, lambda steps, by_bin: numeric(context.dtype).TimeTerms(
        bins, slots, deviations, terms | {"bin": by_bin}, steps
    )
