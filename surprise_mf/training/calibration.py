"""Fits the curve that puts an implicit model's scores on the rating scale."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..data.trainset import ArrayTrainset
from ..scoring.calibrated import CalibratedScorer
from ..scoring.fitted import pair_scores
from .context import FitContext

Calibrated = TypeVar("Calibrated", bound=CalibratedScorer)
_SAMPLE = 6  # ratings per user whose scores are looked at


def uncalibrated(context: FitContext, pu: NDArray, qi: NDArray) -> dict[str, Any]:
    """The fields of a CalibratedScorer whose estimates are its raw scores."""
    low, high = map(float, context.data.rating_scale)
    curve = {"offsets": np.zeros(len(pu)), "slope": 0.0, "low": low, "high": high, "fade": 1.0}
    curve |= dict.fromkeys(["pivot", "per_fan", "lean", "newcomer_lean"], 0.0)
    return context.core(pu, qi, biased=False) | curve


def calibrated(scorer: Calibrated, data: ArrayTrainset) -> Calibrated:
    """The scorer with its slope and offsets fitted to a sample of each user's ratings."""
    rows = data.by_user.without_zeros()
    if rows.values.min() == rows.values.max() or scorer.low >= scorer.high:
        return scorer
    counts = rows.counts()
    taken = np.minimum(counts, _SAMPLE)
    users = np.repeat(np.arange(data.n_users, dtype=np.intc), taken)
    turns = np.arange(len(users)) - (taken.cumsum() - taken)[users]
    places = rows.starts[users] + turns * counts[users] // taken[users]
    scores = pair_scores(scorer, data, users, rows.columns[places])
    typical = np.bincount(users, scores, data.n_users) / np.maximum(taken, 1)
    gaps = scores - typical[users]
    # Scores of unseen pairs fall well short of training scores. The halves allow for that, here
    # and in the offsets. The floor keeps the order of the scores.
    variance = np.mean(gaps**2) + np.mean((scores / 2) ** 2) + 1e-12
    slope = np.mean(gaps * scorer.position(rows.values[places].astype(float))) / variance
    scorer = scorer.changed(slope=float(max(slope / 2, 1e-3 / np.sqrt(variance))))
    return scorer.changed(offsets=scorer.offset(rows.sums(), counts, typical))
