"""Surprise's predictions, for one pair or for a testset."""

import numpy as np
from surprise import Prediction

from ..kernels import objects
from ..scoring.fitted import Fitted
from ..scoring.scorer import Scorer

_IMPOSSIBLE = {"was_impossible": True, "reason": "User and item are unknown."}  # Surprise's words


def estimate(scorer: Scorer, u: int, i: int, time: float) -> tuple[float, dict]:
    """One pair's unclipped estimate, and its details."""
    est, details = scorer.estimates(u, i, scorer.score(u, i, time))
    if (u < 0 or i < 0) and not (scorer.biased or details):
        return scorer.mean, _IMPOSSIBLE.copy()
    details["was_impossible"] = False
    return est, details


def test(fitted: Fitted, testset: list) -> list[Prediction]:
    """The clipped prediction for each (user, item, rating)."""
    scorer, (users, items, times) = fitted.scorer, objects.read_testset(testset, *fitted.data.ids)
    estimates, details = scorer.estimates(users, items, scorer.scores(users, items, times))
    impossible = np.flatnonzero(((users < 0) | (items < 0)) & (not (scorer.biased or details)))
    estimates[impossible] = scorer.mean
    if scorer.clips:
        estimates = estimates.clip(*fitted.trainset.rating_scale)
    predictions = objects.make_predictions(Prediction, testset, estimates, details)
    for k in impossible.tolist():
        predictions[k].details.update(_IMPOSSIBLE)
    return predictions
