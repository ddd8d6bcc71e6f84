"""The nearest neighbors of a user or of items."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.ids import UNKNOWN, id_list
from ..data.pairs import is_per_user
from ..data.trainset import ITEMS, SIDE_NAMES, USERS
from ..kernels import numeric
from ..scoring.fitted import Fitted
from ..scoring.patched import original_of, whole
from ..scoring.prior import ImplicitTermsScorer
from ..scoring.top_n import NOTHING, Best, all_rows
from .filters import shared_items
from .ranking import Pairs, as_pairs, check_count

_DOUBT = 10  # an item with this many ratings has its cosines halved
_DESCRIBED = 5  # the ratings that features are worth


def known(fitted: Fitted, side: int, raw: Hashable) -> int:
    """The inner id of a user or an item that the model must know."""
    fitted.check_rows()
    row = fitted.data.ids[side].find(raw)
    if row == UNKNOWN:
        raise ValueError(f"The model has never seen {SIDE_NAMES[side]} {raw!r}.")
    return row


def _trust(fitted: Fitted) -> NDArray:
    """What each item's cosines are multiplied by. The trainset keeps it, as it does its counts."""
    known_so_far = fitted.data.__dict__.setdefault("item_trust", {})
    key = fitted.scorer.implicit, fitted.scorer.qi.dtype, fitted.scorer.item_map is None
    if key not in known_so_far:
        described = _DESCRIBED * (fitted.scorer.item_map is not None)
        counts = (fitted.popularity + described).astype(key[1])
        known_so_far[key] = counts / (counts + _DOUBT)
    return known_so_far[key]


def neighbors(
    fitted: Fitted,
    side: int,
    seeds: list[int],
    n: int,
    among: NDArray | None = None,
    excluded: NDArray = NOTHING,
) -> Best:
    """The n rows nearest to the seeds, and their similarities."""
    scorer, count = fitted.scorer, len(fitted.data.ids[side])
    check_count("n", n)
    rows, f = np.array(seeds, np.intc), scorer.n_learned
    if side == ITEMS:
        # An item's last factor, if it is its popularity, is too small to turn its vector.
        vectors, weights = scorer.qi, _trust(fitted)
        sketch = scorer.sketch.of(original_of(vectors), weights)
    else:
        is_sum = isinstance(scorer, ImplicitTermsScorer)
        vectors = scorer.user_terms(all_rows(count))[0] if is_sum else whole(scorer.pu)[:, :f]
        weights, sketch = np.ones(count, vectors.dtype), None
    kernels, candidates = numeric(vectors.dtype), all_rows(count) if among is None else among
    catalogue = kernels.Catalogue(vectors, weights, candidates, False, None, sketch, True)
    hidden = np.concatenate([rows, excluded]) if len(excluded) else rows
    target = catalogue.direction(rows, f)
    return catalogue.best(target, 0, min(n, len(candidates)), hidden, NOTHING)


def similar_users(fitted: Fitted, uid: Hashable, n: int) -> Pairs:
    """The n nearest (user, cosine) pairs."""
    return as_pairs(
        fitted.data.ids[USERS], *neighbors(fitted, USERS, [known(fitted, USERS, uid)], n)
    )


def similar_items(fitted: Fitted, seeds: Any, n: int, candidates: Any, exclude: Any) -> Pairs:
    """The n nearest (item, similarity) pairs to one item, or to several."""
    ids = fitted.data.ids[ITEMS]
    is_one = seeds.__hash__ is not None and not isinstance(seeds, (range, frozenset))
    if isinstance(seeds, tuple) and ids.find(seeds) == UNKNOWN:
        is_one = False
    rows = [known(fitted, ITEMS, raw) for raw in ([seeds] if is_one else id_list("iid", seeds))]
    if not rows or is_per_user(candidates) or is_per_user(exclude):
        raise ValueError("Give at least one item, and give candidates and exclude as lists of ids.")
    allowed = shared_items("candidates", candidates, ids)
    excluded = shared_items("exclude", exclude, ids)
    return as_pairs(
        ids, *neighbors(fitted, ITEMS, rows, n, allowed, NOTHING if excluded is None else excluded)
    )
