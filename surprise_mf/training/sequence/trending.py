"""Popularity that decays with age, and the choice of its half-life."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.dates import SECONDS_PER_DAY
from ...data.trainset import ArrayTrainset
from ...scoring.scorer import Scorer
from ...scoring.trending import TrendScorer, decayed
from ..als.ials import observed
from ..context import FitContext

_LATEST_SHARE = 0.05  # of the events, which a half-life is to predict from the earlier ones
_N_PERIODS = 4  # into which those are cut, each predicted from all that came before it
_HALF_LIVES = 2.0 ** np.arange(2, -11, -1)  # as multiples of the data's span
_STEADY_SHARE = 0.05  # of each item's chance that follows plain popularity, so that none is zero


def in_order_of_time(data: ArrayTrainset, name: str) -> ArrayTrainset:
    """The same events, the oldest first. Those with equal times keep their order."""
    times = data.table.times
    if times is None or np.isnan(times).any():
        raise ValueError(
            f"{name} needs the order of events, and not all of these have a time. Load data with "
            "a time column, or set ordered=True if its rows are in order. "
            "For data without an order, use NeighborIALS."
        )
    if (times[1:] >= times[:-1]).all():
        return data
    return data.with_table(data.table.select(np.argsort(times, kind="stable")))


def timed_likes(data: ArrayTrainset) -> tuple[NDArray, NDArray]:
    """The item and the time of each like, the oldest first."""
    observed(data)  # which refuses data that has only zeros
    likes = data.table.select(data.table.ratings > data.like_above)
    return likes.items, np.asarray(likes.times, float)


def best_half_life(items: NDArray, times: NDArray, n_items: int) -> float:
    """The half-life, in seconds, under which the latest likes were the likeliest."""
    span = (times[-1] - times[0] if len(times) else 0) or 1.0
    wanted = len(times) * (1 - _LATEST_SHARE * np.linspace(1, 0, _N_PERIODS + 1))
    cuts = np.unique(
        np.append(times, np.inf).searchsorted(np.append(times, np.inf)[wanted.astype(int)])
    )
    cuts, fits = cuts[cuts > 0], np.zeros(len(_HALF_LIVES))
    steady = np.bincount(items[: cuts[0] if len(cuts) else 0], minlength=n_items) + 1.0
    for k, half_life in enumerate(span * _HALF_LIVES if len(cuts) > 1 else ()):
        trends, done = np.zeros(n_items), 0
        for start, stop in pairwise(cuts.tolist()):
            trends *= decayed(times[max(done - 1, 0)], times[start - 1], half_life)
            trends += np.bincount(
                items[done:start], decayed(times[done:start], times[start - 1], half_life), n_items
            )
            chances = (
                1 - _STEADY_SHARE
            ) * trends / trends.sum() + _STEADY_SHARE * steady / steady.sum()
            fits[k], done = fits[k] + np.log(chances[items[start:stop]]).sum(), start
    return float(span * _HALF_LIVES[fits.argmax()])


def trend_fields(context: FitContext, half_life_days: float | None) -> dict[str, Any]:
    """The fields that a TrendScorer adds. A half-life of None is chosen on the latest likes."""
    data = context.data
    items, times = timed_likes(data)
    if half_life_days is None:
        half_life_days = best_half_life(items, times, data.n_items) / SECONDS_PER_DAY
    context.choose(half_life=float(half_life_days))
    half_life, now = half_life_days * SECONDS_PER_DAY, float(data.latest_time)
    trends = np.bincount(items, decayed(times, now, half_life), data.n_items).astype(float)
    return TrendScorer.plain_fields(data) | {"trends": trends, "half_life": half_life, "now": now}


def train_trending(context: FitContext, half_life_days: float | None) -> Scorer:
    """A scorer whose item biases are the trends."""
    pu, qi = (np.zeros((len(ids), 0), context.dtype) for ids in context.data.ids)
    fields = context.core(pu, qi, False) | trend_fields(context, half_life_days)
    fields["bi"] = fields["trends"].astype(context.dtype)
    return TrendScorer(**fields).calibrated(context.data)
