"""The nearest neighbors of a user or of items."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.ids import UNKNOWN
from ..data.overlay import columns_of, original_of
from ..data.table import ITEMS, SIDE_NAMES, USERS
from ..io.arguments import id_list, is_per_user
from ..kernels import numeric
from ..scoring.fitted import Fitted
from ..scoring.prior import ImplicitTermsScorer
from ..scoring.scorer import Scorer, one_row
from ..scoring.top_n import NOTHING, Best, all_rows, best_of
from .filters import shared_filters
from .ranking import Pairs, as_pairs, check_count

_SHRINKAGE = 10  # an item with this many ratings has its cosines halved
_FEATURES_WORTH = 5  # in ratings


def known(fitted: Fitted, side: int, raw: Hashable) -> int:
    """The inner id of a user or an item that the model must know."""
    fitted.check_rows()
    row = fitted.data.ids[side].find(raw)
    if row == UNKNOWN:
        raise ValueError(f"The model has never seen {SIDE_NAMES[side]} {raw!r}.")
    return row


def _shrinkage(scorer: Scorer, counts: NDArray) -> NDArray:
    """What each item's cosines are multiplied by."""
    counts = (counts + _FEATURES_WORTH * (scorer.item_map is not None)).astype(scorer.qi.dtype)
    return counts / (counts + _SHRINKAGE)


def _linked(
    scorer: Scorer, side: int, seeds: NDArray, n: int, among: NDArray | None, excluded: NDArray
) -> Best:
    """The items that the seeds link to most, and the mean weights of those links."""
    if side == USERS:
        raise ValueError("With mix=0 the model uses no factors, so it cannot compare users.")
    items, seeds = all_rows(len(scorer.qi)), np.unique(seeds)
    weights, shares = np.zeros(len(items)), np.full(len(seeds), 1 / len(seeds), np.float32)
    scorer.links.add_to(one_row(shares, seeds), one_row(weights, items), weights)
    hidden = np.concatenate([seeds, excluded, items[weights == 0]])
    return best_of(weights, n, hidden, among)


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
    rows, f, kernels = np.array(seeds, np.intc), scorer.n_learned, numeric(scorer.qi.dtype)
    if not scorer.uses_factors:
        return _linked(scorer, side, rows, n, among, excluded)
    if side == ITEMS:
        vectors = columns_of(scorer.qi, slice(scorer.n_compared))
        weights = scorer.cached(
            "shrinkage", scorer.popularity(fitted.data), partial(_shrinkage, scorer)
        )

        def build(original: NDArray) -> Any:
            best_known_first = np.argsort(-weights[: len(original)]).astype(np.intc)
            return kernels.Sketch(original_of(vectors), best_known_first)

        sketch = scorer.cached((kernels.Sketch, "cosines"), original_of(scorer.qi), build)
    else:
        vectors = columns_of(scorer.pu, slice(f))
        if isinstance(scorer, ImplicitTermsScorer):
            vectors = scorer.user_terms(all_rows(count))[0]
        weights, sketch = np.ones(count, vectors.dtype), None
    candidates = all_rows(count) if among is None else among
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
    return as_pairs(
        ids, *neighbors(fitted, ITEMS, rows, n, *shared_filters(candidates, exclude, ids))
    )
