"""Gives one user or item a row from their ratings, to keep or for a single request."""

import warnings
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.folded import Changes, as_arrays, with_ratings
from ..data.ids import UNKNOWN
from ..data.trainset import ITEMS, SIDE_NAMES, USERS, warn_outside_scale
from ..limits import MAX_RATING
from ..parameters import is_number
from ..scoring.fitted import Fitted
from ..scoring.scorer import State
from .ranking import Offer, Pairs


def as_entries(ratings: Any) -> list:
    """The entries of a list or a mapping. Each is an id, or a pair of an id and a value."""
    if hasattr(ratings, "itertuples"):
        return list(ratings.itertuples(index=False, name=None))
    if isinstance(ratings, str | bytes) or not isinstance(ratings, Iterable):
        raise ValueError(f"Give a list of ids, or of (id, value) pairs, not {ratings!r}.")
    return list(ratings.items() if hasattr(ratings, "items") else ratings)


def _known_ratings(fitted: Fitted, side: int, entries: list) -> tuple[Changes, list]:
    """The ratings by inner id, and the raw ids that have none. A bare id counts as a like."""
    changes: Changes = {}
    unknown, given, ids, kind = [], [], fitted.data.ids[1 - side], SIDE_NAMES[1 - side]
    index, has_tuple_ids = ids.trained.index, ids.has_tuples
    like = fitted.scorer.like or float(fitted.data.rating_scale[1])
    for entry in entries:
        if not isinstance(entry, tuple | list | np.ndarray) or (
            has_tuple_ids and type(entry) is tuple and entry in index
        ):
            raw, rating = entry, like
        elif len(entry) != 2:
            raise ValueError(f"Give {kind} ids or ({kind}, rating) pairs, not {entry!r}.")
        else:
            raw, rating = entry
            if not (
                (type(rating) in (float, int) or is_number(rating)) and abs(rating) <= MAX_RATING
            ):
                raise ValueError(
                    f"The rating for {kind} {raw!r} must be a finite number within {MAX_RATING:g}, "
                    f"not {rating!r}."
                )
            given.append(rating)
        if (other := index.get(raw, UNKNOWN)) == UNKNOWN and (other := ids.find(raw)) == UNKNOWN:
            unknown.append(raw)
        else:
            changes.setdefault(other, []).append(float(rating))
    if given and changes and not fitted.scorer.implicit:
        warn_outside_scale(min(given), max(given), fitted.data.rating_scale, stacklevel=6)
    return changes, unknown


def _embedded(fitted: Fitted, side: int, row: int, others: NDArray, ratings: NDArray) -> State:
    order = others.argsort(kind="stable")  # the same sums before and after saving
    return fitted.scorer.embed(side, row, others[order], ratings[order])


def fold_in(fitted: Fitted, side: int, raw: Hashable, entries: list) -> tuple[Fitted, list]:
    """The value with these ratings for a user or an item, and the ids that it had to leave out.

    Only one thread at a time may fold into values that come from the same fit.
    """
    fitted.check_rows()
    scorer, kind = fitted.scorer, SIDE_NAMES[1 - side]
    if not entries:
        raise ValueError(f"ratings is empty. Give at least one {kind}.")
    changes, unknown = _known_ratings(fitted, side, entries)
    if not changes:
        raise ValueError(
            f"The model knows none of these {kind}s: {unknown[:10]}. Nothing was changed."
        )
    if unknown:
        message = (
            f"Left out {len(unknown)} {kind}(s) that the model has never seen: {unknown[:10]}."
        )
        warnings.warn(message, stacklevel=4)
    row = fitted.data.ids[side].find(raw)
    data = with_ratings(fitted.data, side, raw, changes, adds=scorer.implicit)
    if data is fitted.data:
        return fitted, unknown
    grown = Fitted(scorer, data, data, fitted.feedback, fitted.report)
    place = len(fitted.data.ids[side]) if row < 0 else row
    state = _embedded(grown, side, row, *grown.history(side, place))
    if row >= 0 and not scorer.additive:
        # Training did not solve this problem, so the row moves only by what the new ratings change.
        before = _embedded(fitted, side, row, *fitted.history(side, row))
        for name in ("pu", "bu") if side == USERS else ("qi", "bi"):
            state[name] = getattr(scorer, name)[np.array([row])][0] + (state[name] - before[name])
    if side == ITEMS:
        state = scorer.relinked(data, place, state)
    return Fitted(scorer.with_row(side, row, state), *grown[1:]), unknown


def for_visitor(offer: Offer, entries: list) -> Pairs:
    """The list that a new user with this history would get. Unknown items are passed over."""
    fitted = offer.fitted
    items, values = fitted.observed(*as_arrays(_known_ratings(fitted, USERS, entries)[0]))
    scorer = fitted.scorer
    if len(items):
        scorer = scorer.for_visitor(_embedded(fitted, USERS, UNKNOWN, items, values))
    return offer.for_history(scorer, len(scorer.pu) - 1, items, values)
