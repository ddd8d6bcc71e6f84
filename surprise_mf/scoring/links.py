"""Links from item to item, and the one regression that fits them."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import require_memory
from ..data.overlay import Array, Patched, original_of
from ..data.rows import Rows, sort_by_key
from ..kernels import numeric, padded, padded_zeros
from ..kernels.threads import ThreadPool, even_spans, rating_spans, row_spans

PASSES = 3  # of coordinate descent
_LONGEST_HISTORY = 2000  # items of one user that count, since a user costs the square of that
_MOST_KEPT = 2**26  # numbers in the rows of co-occurrences that are kept between passes
_GRAIN = 2.0**-18  # weights are multiples of it, so that their sums are exact in any order


class Links(NamedTuple):
    """A row for each item, of the items that link to it and their weights. Zeros come last."""

    sources: NDArray
    weights: NDArray

    @classmethod
    def packed(cls, sources: NDArray, weights: NDArray, width: int | None = None) -> "Links":
        """The links that weigh more than 0, in rows of this width or else of the least."""
        weights = (np.round(weights / _GRAIN) * _GRAIN).astype(np.float32)
        kept = weights > 0
        counts = kept.sum(axis=1)
        filled = np.arange(width or max(counts.max(), 1)) < counts[:, None]
        links = cls(np.zeros(filled.shape, np.intc), np.zeros(filled.shape, np.float32))
        links.sources[filled], links.weights[filled] = sources[kept], weights[kept]
        return links

    def by_source(self, n_kinds: int = 1) -> Rows:
        """For each source, the items that it links to and the weights."""
        kept = self.weights > 0
        targets = np.nonzero(kept)[0].astype(np.intc)
        return Rows(
            *sort_by_key(self.sources[kept], n_kinds * len(kept), targets, self.weights[kept])
        )


def check_links(sources: Array, weights: Array, n_kinds: int = 1) -> None:
    """Raises if links hold values that the kernel could not take."""
    sources = np.asarray(sources)
    if not sources.size or not 0 <= sources.min() <= sources.max() < n_kinds * len(sources):
        raise ValueError("its links point outside the model")
    if np.asarray(weights).min() < 0:
        raise ValueError("a link has a negative weight")


def links_kernel(scorer: Any, n_kinds: int = 1) -> Any:
    """The kernel that reads a scorer's `sources` and `weights`, in which each item is so many."""
    kernel = numeric(scorer.qi.dtype).Links

    def build(weights: Array) -> Any:
        original = Links(original_of(scorer.sources), original_of(weights))
        by_source = scorer.cached(
            "by source", original.weights, lambda _: original.by_source(n_kinds)
        )
        rows = weights.rows if isinstance(weights, Patched) else np.zeros(0, np.intc)
        changed = rows, scorer.sources[rows], weights[rows]
        return kernel(len(weights), original, by_source, changed, n_kinds)

    return scorer.cached(kernel, scorer.weights, build)


class LinkSettings(NamedTuple):
    """The parameters of the regression, as NeighborIALS describes them."""

    n_neighbors: int
    factor_share: float
    reg_link: float
    reg_popular: float
    reg_l1: float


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


def user_weights(counts: NDArray, usual_count: float) -> NDArray:
    """How much each user counts. Two items in a long history say less about each other."""
    return (np.maximum(counts, 1) / usual_count) ** -0.25


def usual_count_of(counts: NDArray) -> float:
    """The number of likes at which a user weighs 1, set so that the average like does too."""
    return float(np.average(user_weights(counts, 1), weights=counts + 1e-9) ** -4)


def closeness_scales(popularity: NDArray) -> NDArray:
    """What an item's co-occurrences are multiplied by when neighbors are chosen."""
    return (popularity + 5) ** -0.7


def _capped(likes: Rows) -> Rows:
    """Thins very long histories evenly."""
    counts = likes.counts()
    if counts.max() <= _LONGEST_HISTORY:
        return likes
    places = np.arange(len(likes.columns)) - np.repeat(likes.starts[:-1], counts)
    lengths = np.repeat(counts, counts)
    return likes.where(places * _LONGEST_HISTORY % lengths < _LONGEST_HISTORY)


def _by_source(state: _Regressions, start: int, stop: int) -> list[NDArray]:
    """For each source, its places in the rows of these items."""
    room = state.neighbors.shape[1]
    used = np.arange(room) < state.counts[start:stop, None]
    places = np.arange(start * room, stop * room, dtype=np.intc)[used.ravel()]
    return sort_by_key(state.neighbors[start:stop][used], len(state.counts), places)


def fit_links(
    likes: Rows,
    weights: NDArray,
    pu: NDArray,
    qi: NDArray,
    settings: LinkSettings,
    pool: ThreadPool,
) -> Links:
    """Regresses each item's column, less a share of its factor scores, on its neighbors' columns.

    `likes` has each user's distinct items, and `weights` says how much each user counts.
    """
    dtype, n_items, kernels = qi.dtype, len(qi), numeric(qi.dtype)
    room = max(1, min(settings.n_neighbors, n_items - 1))
    if n_items * room >= 2**31:
        raise ValueError("items times n_neighbors must stay below 2^31. Lower n_neighbors.")
    needed = (6 * dtype.itemsize + 16) * n_items * room + 24 * len(likes.columns)
    require_memory(needed, f"{room:,} neighbors for {n_items:,} items", "Lower n_neighbors.")

    by_user = _capped(likes)
    by_user = by_user._replace(values=np.ones(len(by_user.columns), dtype))
    weighted = by_user._replace(values=np.repeat(weights.astype(dtype), by_user.counts()))
    by_item = weighted.transpose(n_items)
    popularity = by_item.sums().astype(dtype)
    order = np.argsort(-popularity, kind="stable").astype(np.intc)

    # The rows of the most popular items cost most to build, so some of them are kept.
    n_kept = min(min(5 * (len(likes.columns) + n_items * room), _MOST_KEPT) // n_items, n_items)
    slots = np.full(n_items, -1, np.intc)
    slots[order[:n_kept]] = np.arange(n_kept)
    products = kernels.Cooccurrence(by_user, by_item, slots, np.zeros((n_kept, n_items), dtype))

    state = _Regressions(
        neighbors=np.zeros((n_items, room), np.intc),
        counts=np.zeros(n_items, np.intc),
        residuals=np.zeros((n_items, room), dtype),
        weights=np.zeros((n_items, room), dtype),
        diagonal=popularity,
        ridges=(settings.reg_link + settings.reg_popular * popularity).astype(dtype),
        l1=settings.reg_l1,
    )
    usual_count = usual_count_of(by_user.counts())
    spans = rating_spans(by_item.starts, 10 * usual_count, 30 * room)
    scales = closeness_scales(popularity).astype(np.float32)
    outputs = state.neighbors, state.residuals, state.counts
    pool.map(products.choose, [(*span, scales, *outputs) for span in spans])

    # What the factors explain of a link is the sum of its source's users, times its target.
    user_sums = padded_zeros(n_items, qi.shape[1], dtype)
    summer = kernels.Feedback(by_item, padded(pu, dtype))
    pool.map(summer.sum_into, [(*span, user_sums) for span in spans])
    shared = padded(settings.factor_share * qi, dtype)
    tables = state.neighbors, state.counts, user_sums, shared, state.residuals
    pool.map(kernels.subtract_dots, [(*span, *tables) for span in spans])

    # A thread takes a range of items. Each meets its sources in one order, whatever the ranges.
    ranges = even_spans(np.append(0, state.counts.cumsum()), pool.size)
    parts = pool.map(partial(_by_source, state), ranges)
    cost_per_source = room**2 + usual_count * len(by_item.columns) / n_items
    for _ in range(PASSES):
        for start, stop in row_spans(n_items, cost_per_source, most_tasks=1):
            pool.map(products.descend, [(order[start:stop], part, state) for part in parts])
    return Links.packed(state.neighbors, state.weights)
