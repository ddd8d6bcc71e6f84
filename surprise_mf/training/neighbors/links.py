"""Finds each item's neighbors, and the weights of its links from them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...checks import require_memory
from ...data.rows import Rows, sort_by_key
from ...kernels import numeric, padded, padded_zeros
from ...kernels.threads import even_spans, rating_spans, row_spans
from ...scoring.neighbors import LONGEST_HISTORY, closeness_scales, packed, user_weights
from ...scoring.patched import whole
from ...scoring.scorer import Scorer
from ..context import FitContext

_MOST_KEPT = 2**26  # numbers in the rows of co-occurrences that are kept between passes


class Penalties(NamedTuple):
    """The settings of the regressions. NeighborScorer describes them."""

    share: float
    ridge: float
    dropout: float
    l1: float


@dataclass
class _Regressions:
    """What the kernel steps. Each item has a row, of which `counts` places are used."""

    neighbors: NDArray
    counts: NDArray
    residuals: NDArray
    weights: NDArray
    diagonal: NDArray
    ridges: NDArray
    l1: float
    tolerance: float = 2e-4  # a smaller step is not taken


def _capped(likes: Rows) -> Rows:
    """Thins very long histories evenly, since a user costs the square of their number of items."""
    counts = likes.counts()
    if counts.max() <= LONGEST_HISTORY:
        return likes
    places = np.arange(len(likes.columns)) - np.repeat(likes.starts[:-1], counts)
    lengths = np.repeat(counts, counts)
    return likes.where(places * LONGEST_HISTORY % lengths < LONGEST_HISTORY)


class Neighborhoods:
    """Each item's neighbors among the likes, from which `solve` regresses it."""

    def __init__(self, context: FitContext, likes: Rows, n_neighbors: int) -> None:
        self.context, self.kernels, n_items = context, numeric(context.dtype), context.data.n_items
        room = max(1, min(n_neighbors, n_items - 1))
        if n_items * room >= 2**31:
            raise ValueError("items times n_neighbors must stay below 2^31. Lower n_neighbors.")
        needed = (6 * context.dtype.itemsize + 16) * n_items * room + 24 * len(likes.columns)
        require_memory(needed, f"{room:,} neighbors for {n_items:,} items", "Lower n_neighbors.")
        counts, by_user = likes.counts(), _capped(likes)
        by_user = by_user._replace(values=np.ones(len(by_user.columns), context.dtype))
        # The count at which a user weighs 1, set so that the mean like does too.
        self.usual_count = float(np.average(user_weights(counts, 1), weights=counts + 1e-9) ** -4)
        weights = user_weights(counts, self.usual_count).astype(context.dtype)
        self.by_item = by_user._replace(values=np.repeat(weights, by_user.counts())).transpose(
            n_items
        )
        self.popularity = self.by_item.sums().astype(context.dtype)
        self.order = np.argsort(-self.popularity, kind="stable").astype(np.intc)

        # The rows of the most popular items cost most to build, so some of them are kept.
        budget = min(5 * (len(likes.columns) + n_items * room), _MOST_KEPT)
        n_kept, slots = min(budget // n_items, n_items * 3 // 4), np.full(n_items, -1, np.intc)
        slots[self.order[:n_kept]] = np.arange(n_kept)
        kept = np.zeros((n_kept, n_items), context.dtype)
        self.products = self.kernels.Cooccurrence(by_user, self.by_item, slots, kept)
        self.neighbors = np.zeros((n_items, room), np.intc)
        self.counts = np.zeros(n_items, np.intc)
        self.shared = np.zeros((n_items, room), context.dtype)
        self.spans = rating_spans(self.by_item.starts, 10 * self.usual_count, 30 * room)
        outputs = self.neighbors, self.shared, self.counts
        scales = closeness_scales(self.popularity).astype(np.float32)
        context.pool.map(self.products.choose, [(*span, scales, *outputs) for span in self.spans])
        # A thread takes a range of items. Each meets its sources in one order, whatever the ranges.
        parts = even_spans(np.append(0, self.counts.cumsum()), context.pool.size)
        self.links = context.pool.map(self._links_by_source, parts)

    def _links_by_source(self, start: int, stop: int) -> list[NDArray]:
        room = self.neighbors.shape[1]
        used = np.arange(room) < self.counts[start:stop, None]
        places = np.arange(start * room, stop * room, dtype=np.intc)[used.ravel()]
        return sort_by_key(self.neighbors[start:stop][used], len(self.counts), places)

    def solve(self, factors: Scorer, penalties: Penalties, passes: int) -> tuple[NDArray, NDArray]:
        """Each item's sources and weights, for what a share of these factors leaves to explain."""
        context, residuals = self.context, self.shared.copy()
        pu = padded(whole(factors.pu), context.dtype)
        qi = padded(penalties.share * whole(factors.qi), context.dtype)
        sums = padded_zeros(len(qi), context.n_factors, context.dtype)
        fans = self.kernels.Feedback(self.by_item, pu)
        context.pool.map(fans.sum_into, [(*span, sums) for span in self.spans])
        tables = self.neighbors, self.counts, sums, qi, residuals
        context.pool.map(self.kernels.subtract_dots, [(*span, *tables) for span in self.spans])
        ridges = (penalties.ridge + penalties.dropout * self.popularity).astype(context.dtype)
        weights = np.zeros_like(residuals)
        state = _Regressions(
            self.neighbors, self.counts, residuals, weights, self.popularity, ridges, penalties.l1
        )
        per_source = 30 * self.neighbors.shape[1] ** 2 / 32 + self.usual_count * len(
            self.by_item.columns
        ) / len(qi)
        for _ in range(passes):
            for start, stop in row_spans(len(qi), per_source, most_tasks=1):
                context.pool.map(
                    self.products.descend,
                    [(self.order[start:stop], links, state) for links in self.links],
                )
        return packed(self.neighbors, weights)
