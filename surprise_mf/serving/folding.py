"""Gives one user or item a row from their ratings, to keep or for a single request."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import MAX_RATING, is_number
from ..data.features import plain_cells
from ..data.ids import UNKNOWN, check_present
from ..data.overlay import with_ratings
from ..data.table import ITEMS, SIDE_NAMES, USERS
from ..data.times import seconds_for_pairs
from ..data.trainset import warn_outside_scale
from ..scoring.fitted import Fitted
from ..scoring.scorer import Known, Scorer
from .ranking import Offer, Pairs

_PAIRS = tuple, list, np.ndarray


def _ids_and_ratings(fitted: Fitted, side: int, entries: list) -> tuple[list, list, list]:
    """The raw ids, their ratings, and those of them that were given. A bare id counts as a like."""
    like = fitted.scorer.like or float(fitted.data.rating_scale[1])
    raws, ratings, given = list(entries), [like] * len(entries), []
    ids, kind = fitted.data.ids[1 - side], SIDE_NAMES[1 - side]
    for k, entry in enumerate(() if set(map(type, entries)) <= {int, str} else entries):
        if not isinstance(entry, _PAIRS) or (
            ids.has_tuples and type(entry) is tuple and entry in ids.original.index
        ):
            continue
        if len(entry) != 2:
            raise ValueError(f"Give {kind} ids or ({kind}, rating) pairs, not {entry!r}.")
        raws[k], rating = entry
        if not ((type(rating) in (float, int) or is_number(rating)) and abs(rating) <= MAX_RATING):
            raise ValueError(
                f"The rating for {kind} {raws[k]!r} must be a finite number within "
                f"{MAX_RATING:g}, not {rating!r}."
            )
        ratings[k] = float(rating)
        given.append(rating)
    return raws, ratings, given


def _known_ratings(fitted: Fitted, side: int, entries: list) -> tuple[NDArray, NDArray, list]:
    """The inner ids and their ratings, and the raw ids that have none."""
    raws, ratings, given = _ids_and_ratings(fitted, side, entries)
    others = fitted.data.ids[1 - side].find_all(raws)
    is_known = others != UNKNOWN
    unknown = [raws[k] for k in (~is_known).nonzero()[0].tolist()]
    if given and len(unknown) < len(raws) and not fitted.scorer.implicit:
        warn_outside_scale(min(given), max(given), fitted.data.rating_scale, stacklevel=8)
    return others[is_known], np.array(ratings, float)[is_known], unknown


def _known(scorer: Scorer, history: tuple[NDArray, NDArray], prior: NDArray | None) -> Known:
    others, ratings = history
    # Sorting gives the same sums before and after saving.
    order = slice(None) if scorer.ordered else others.argsort(kind="stable")
    return Known(others[order], ratings[order].astype(float), prior)


def _prior(fitted: Fitted, side: int, row: int, features: Any) -> tuple[NDArray | None, Any]:
    """The prior that these features give, or else the row's own, and the encoded features."""
    encoding, weights = fitted.encodings[side], fitted.scorer.feature_map(side)
    if features is None:
        return fitted.scorer.prior_of(side, row), None
    if encoding is None or weights is None:
        raise ValueError(
            f"features needs a model that was fitted with {SIDE_NAMES[side]}_features."
        )
    encoded = encoding.of_one(features)
    return np.einsum("k,kf->f", encoded.values, weights[encoded.columns]), encoded


def fold_in(
    fitted: Fitted, side: int, raw: Hashable, entries: list, features: Any
) -> tuple[Fitted, list]:
    """The value with these ratings for a user or an item, and the ids that it had to leave out."""
    fitted.check_rows()
    check_present(SIDE_NAMES[side], [raw])
    scorer, kind, row = fitted.scorer, SIDE_NAMES[1 - side], fitted.data.ids[side].find(raw)
    prior, encoded = _prior(fitted, side, row, features)
    if not entries and features is None:
        raise ValueError(f"ratings is empty. Give at least one {kind}.")
    others, ratings, unknown = _known_ratings(fitted, side, entries)
    if not len(others) and features is None:
        raise ValueError(
            f"The model knows none of these {kind}s: {unknown[:10]}. Nothing was changed."
        )
    if unknown:
        message = (
            f"Left out {len(unknown)} {kind}(s) that the model has never seen: {unknown[:10]}."
        )
        warnings.warn(message, stacklevel=6)
    data = with_ratings(fitted.data, side, raw, others, ratings, scorer.implicit, features)
    grown = Fitted(scorer, data, data, *fitted[3:])
    place = len(fitted.data.ids[side]) if row == UNKNOWN else row
    after = _known(scorer, grown.history(side, place), prior)
    state = scorer.embed(side, row, after)
    if row != UNKNOWN and not scorer.implicit:
        before = _known(scorer, fitted.history(side, row), scorer.prior_of(side, row))
        if features is None and all(map(np.array_equal, before[:2], after[:2])):
            return fitted, unknown
        if not scorer.additive:
            # Training did not solve this problem, so the row moves only by what has changed.
            state = scorer.moved(side, row, scorer.embed(side, row, before), state)
    if side == ITEMS:
        state = scorer.relinked(data, place, state, encoded)
    grown = Fitted(scorer.with_row(side, row, state), *grown[1:])
    return grown.compacted() if grown.is_worth_compacting else grown, unknown


def for_visitor(offer: Offer, entries: list, features: Any, times: Any) -> Pairs:
    """The list that a new user with this history would get. Unknown items are passed over."""
    features = None if features is None else plain_cells(features)
    fitted, prior = offer.fitted, _prior(offer.fitted, USERS, UNKNOWN, features)[0]
    if times is not None:
        if not fitted.scorer.ordered:
            raise ValueError("This model ignores the order of a history, so leave times out.")
        if np.isnan(seconds := seconds_for_pairs(times, len(entries))).any():
            raise ValueError("times has a gap. Give each item a time.")
        entries = [entries[k] for k in seconds.argsort(kind="stable")]
    history = fitted.observed(*_known_ratings(fitted, USERS, entries)[:2])
    if not len(history[0]) and features is None:
        return offer.for_history(fitted.scorer, UNKNOWN, *history)
    scorer = fitted.scorer.for_visitor(
        fitted.scorer.embed(USERS, UNKNOWN, _known(fitted.scorer, history, prior))
    )
    return offer.for_history(scorer, len(scorer.pu) - 1, *history)
