"""Adds ratings to a fitted value by solving one row again."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np

from ..data.folded import Changes, with_ratings
from ..data.ids import UNKNOWN
from ..data.trainset import SIDE_NAMES, ArrayTrainset, warn_outside_scale
from ..limits import MAX_RATING
from ..parameters import is_number
from ..scoring.fitted import Fitted


def checked_pairs(ratings: Any, side: int) -> list[tuple[Hashable, float]]:
    """The (raw id, rating) pairs of a user or an item, from a list or a mapping."""
    kind = SIDE_NAMES[1 - side]
    try:
        pairs = [(a, b) for a, b in (ratings.items() if hasattr(ratings, "items") else ratings)]
    except (TypeError, ValueError):
        raise ValueError(f"ratings must be a list of ({kind}, rating) pairs.") from None
    for raw, rating in pairs:
        is_plain = type(rating) is float or type(rating) is int
        if not ((is_plain or is_number(rating)) and abs(rating) <= MAX_RATING):
            raise ValueError(
                f"The rating for {kind} {raw!r} must be a finite number within {MAX_RATING:g}, "
                f"not {rating!r}."
            )
    if not pairs:
        raise ValueError(f"ratings is empty. Give at least one ({kind}, rating) pair.")
    return pairs


def _known_ratings(data: ArrayTrainset, side: int, pairs: list) -> tuple[Changes, list]:
    """The ratings by inner id, and the raw ids that have none."""
    changes: Changes = {}
    unknown, find, kind = [], data.ids[1 - side].find, SIDE_NAMES[1 - side]
    for raw, rating in pairs:
        if (other := find(raw)) == UNKNOWN:
            unknown.append(raw)
        else:
            changes.setdefault(other, []).append(float(rating))
    if not changes:
        raise ValueError(
            f"The model knows none of these {kind}s: {unknown[:10]}. Nothing was changed."
        )
    if unknown:
        message = (
            f"Left out {len(unknown)} {kind}(s) that the model has never seen: {unknown[:10]}."
        )
        warnings.warn(message, stacklevel=5)
    ratings = [rating for new in changes.values() for rating in new]
    warn_outside_scale(min(ratings), max(ratings), data.rating_scale, stacklevel=6)
    return changes, unknown


def fold_in(fitted: Fitted, side: int, raw: Hashable, pairs: list) -> tuple[Fitted, list]:
    """The value with these ratings for a user or an item, and the ids that it had to leave out.

    Only one thread at a time may fold into values that come from the same fit.
    """
    fitted.check_rows()
    changes, unknown = _known_ratings(fitted.data, side, pairs)
    row, data = fitted.data.ids[side].find(raw), with_ratings(fitted.data, side, raw, changes)
    fitted = Fitted(fitted.scorer, data, data, fitted.feedback, fitted.report)
    others, ratings = fitted.history(side, len(data.ids[side]) - 1 if row == UNKNOWN else row)
    order = np.argsort(others, kind="stable")  # the same sums before and after saving
    state = fitted.scorer.embed(side, row, others[order], ratings[order])
    scorer = fitted.scorer.with_row(side, row, state)
    return Fitted(scorer, data, data, fitted.feedback, fitted.report), unknown
