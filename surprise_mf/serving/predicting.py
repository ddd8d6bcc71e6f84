"""Predicted ratings, for one pair, a testset or two columns of ids."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from surprise import Prediction

from ..data.table import USERS
from ..data.times import seconds_for_pairs
from ..io.arguments import id_column_of
from ..kernels.convert import objects
from ..kernels.threads import ThreadPool
from ..scoring.fitted import Fitted
from ..scoring.ordinal import OrdinalScorer

if TYPE_CHECKING:
    import pandas as pd

_IMPOSSIBLE = {"was_impossible": True, "reason": "User and item are unknown."}  # Surprise's words
_CHUNK = 2**15  # pairs. Their arrays stay in the cache.


def estimate(fitted: Fitted, u: int, i: int, time: float) -> tuple[float, dict]:
    """One pair's unclipped estimate, and its details."""
    scorer = fitted.scorer
    est, details = scorer.estimates(u, i, fitted.score(u, i, time))
    if (u < 0 or i < 0) and not (scorer.biased or details):
        return scorer.mean, _IMPOSSIBLE.copy()
    details["was_impossible"] = False
    return est, details


def _estimates(
    fitted: Fitted,
    users: NDArray,
    items: NDArray,
    times: NDArray | None,
    clip: bool,
    is_detailed: bool,
) -> tuple[NDArray, dict, NDArray]:
    """The pairs' estimates and details, and the places of those that only the mean answers."""
    scorer, scores = fitted.scorer, fitted.scores(users, items, times)
    estimates, details = scorer.estimates(users, items if is_detailed else None, scores)
    impossible = np.flatnonzero([] if scorer.biased or details else (users | items) < 0)
    estimates[impossible] = scorer.mean
    if clip and scorer.clips:
        estimates = estimates.clip(*fitted.trainset.rating_scale)
    return estimates, details, impossible


def test(fitted: Fitted, testset: list) -> list[Prediction]:
    """The clipped prediction for each (user, item, rating)."""
    estimates, details, impossible = _estimates(
        fitted, *objects.read_testset(testset, *fitted.data.ids), clip=True, is_detailed=True
    )
    predictions = objects.make_predictions(Prediction, testset, estimates, details)
    for k in impossible.tolist():
        predictions[k].details.update(_IMPOSSIBLE)
    return predictions


def _columns(uids: Any, iids: Any) -> tuple:
    users, items = id_column_of("users", uids), id_column_of("items", iids)
    if len(users) != len(items):
        raise ValueError(f"There are {len(users):,} users but {len(items):,} items.")
    return users, items


def many(
    fitted: Fitted, uids: Any, iids: Any, clip: bool, timestamp: Any, n_threads: int | None
) -> NDArray:
    """The estimate for each pair of a user and an item in the same place."""
    fitted.check_time(timestamp)
    columns = _columns(uids, iids)
    result = np.empty(len(columns[USERS]))
    all_times = seconds_for_pairs(timestamp, len(result))
    # Links read each user's history once for each chunk, so they gain from larger chunks.
    step = _CHUNK * (32 if fitted.scorer.links else 1)

    def predict(start: int) -> None:
        users, items = (
            ids.find_all(c[start : start + step])
            for ids, c in zip(fitted.data.ids, columns, strict=True)
        )
        times = all_times[start : start + step] if fitted.scorer.timed else None
        result[start : start + step] = _estimates(fitted, users, items, times, clip, False)[0]

    with ThreadPool(n_threads) as pool:
        pool.map(predict, [(start,) for start in range(0, len(result), step)])
    return result


def probabilities(fitted: Fitted, uids: Any, iids: Any, timestamp: Any) -> "pd.DataFrame":
    """For each pair, the chance of each rating."""
    import pandas as pd

    if not isinstance(scorer := fitted.scorer, OrdinalScorer):
        raise ValueError("This model took its ratings as measurements. Fit it with ordinal=True.")
    fitted.check_time(timestamp)
    columns = _columns(uids, iids)
    users, items = (ids.find_all(c) for ids, c in zip(fitted.data.ids, columns, strict=True))
    scores = fitted.scores(users, items, seconds_for_pairs(timestamp, len(users)))
    levels = [float(f"{level:.7g}") for level in scorer.levels]  # as they were before float32
    return pd.DataFrame(scorer.probabilities(users, items, scores), columns=levels)
