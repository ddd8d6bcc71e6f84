"""The scorer of NeighborIALS, and the regression that gives an item its links."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.pairs import pair_keys, split_keys
from ..data.rows import Rows, sort_by_key, spans_of
from ..data.trainset import ITEMS, ArrayTrainset
from ..kernels import numeric
from .confidence import ConfidenceScorer
from .fields import Axis, saved
from .patched import Array, Patched, original_of, whole
from .scorer import State
from .top_n import best_in_rows

PASSES = 3  # of coordinate descent
LONGEST_HISTORY = 2000  # items of one user that count towards the links
_GRAIN = 2.0**-18  # sums of its multiples are exact
_MOST_RATERS = 300  # of a folded item, whose histories are searched for its neighbors


def user_weights(counts: NDArray, usual_count: float) -> NDArray:
    """How much each user counts. Two items in a long history say less about each other."""
    return (np.maximum(counts, 1) / usual_count) ** -0.25


def closeness_scales(popularity: NDArray) -> NDArray:
    """What an item's co-occurrences are multiplied by when neighbors are chosen."""
    return (popularity + 5) ** -0.7


def packed(sources: NDArray, weights: NDArray, width: int | None = None) -> tuple[NDArray, NDArray]:
    """Rows of links with the weights rounded to the grain, and the zeros last."""
    weights = (np.round(weights / _GRAIN) * _GRAIN).astype(np.float32)
    kept = weights > 0
    counts = kept.sum(axis=1)
    filled = np.arange(width or max(counts.max(), 1)) < counts[:, None]
    result = np.zeros(filled.shape, np.intc), np.zeros(filled.shape, np.float32)
    result[0][filled], result[1][filled] = sources[kept], weights[kept]
    return result


class NeighborScorer(ConfidenceScorer, kind="neighbours"):
    """Adds to item i's score the weights[i] of those sources[i] that the user liked.

    The weights regress i's column, less `share` times its factor scores, on the sources' columns.
    They are at least 0, with the penalty l1 * w + (ridge + dropout * popularity) * w^2 / 2.
    """

    sources: Array = saved("_sources", Axis.ITEMS, Axis.LINKS, dtype=np.intc)
    weights: Array = saved("_weights", Axis.ITEMS, Axis.LINKS, dtype=np.float32)
    share: float = saved("_share", dtype=float)
    ridge: float = saved("_link_ridge", dtype=float)
    dropout: float = saved("_link_dropout", dtype=float)
    l1: float = saved("_link_l1", dtype=float)
    usual_count: float = saved("_usual_count", dtype=float)
    # With features: the rare ones in ascending order, each beside a trained item that has it and
    # the weight of a link from that item to a new one with the feature.
    kin_features: NDArray | None = saved("_kin_features", Axis.KIN, dtype=np.intc, optional=True)
    kin_items: NDArray | None = saved("_kin_items", Axis.KIN, dtype=np.intc, optional=True)
    kin_weights: NDArray | None = saved("_kin_weights", Axis.KIN, dtype=np.float32, optional=True)

    def faded(self, fade: float) -> Any:
        if fade == 1:
            return self
        width = self.sources.shape[1]
        sources, weights = packed(whole(self.sources), whole(self.weights) * fade, width)
        return super().faded(fade).changed(sources=sources, weights=weights)

    def check(self) -> None:
        sources, weights = whole(self.sources), whole(self.weights)
        if not (
            sources.size
            and 0 <= sources.min() <= sources.max() < len(sources)
            and weights.min() >= 0
        ):
            raise ValueError("its links point outside the model")
        kin = self.kin_features, self.kin_items, self.kin_weights
        if len({part is None for part in kin}) > 1 or (
            self.kin_items is not None
            and not 0 <= self.kin_items.min() <= self.kin_items.max() < len(sources)
        ):
            raise ValueError("its features point outside the model")

    def unrated_links(self, features: Rows) -> State:
        """Links for items without likes, from the trained items that share their rare features.

        Several shared features say more than their sum, so weights add up as their roots.
        """
        width, count = self.sources.shape[1], features.n_rows
        sources, weights = np.zeros((count, width), np.intc), np.zeros((count, width))
        if self.kin_features is not None and self.kin_items is not None:
            firsts, lasts = (
                self.kin_features.searchsorted(features.columns, side) for side in ("left", "right")
            )
            places = spans_of(firsts, lasts - firsts)[1]
            keys = pair_keys(np.repeat(features.owners(), lasts - firsts), self.kin_items[places])
            keys, numbers = np.unique(keys, return_inverse=True)
            totals = np.bincount(numbers, np.sqrt(vars(self)["kin_weights"][places])) ** 2
            rows, items = split_keys(keys)
            best = best_in_rows(rows, np.lexsort((-totals, rows)), count, width)
            sources[:, : best.shape[1]] = np.append(items, 0)[best]
            weights[:, : best.shape[1]] = np.append(totals, 0)[best] * self.fade
        return dict(zip(("sources", "weights"), packed(sources, weights, width), strict=True))

    @property
    def links(self) -> Any:
        # Both caches pass to later versions, which check that they still apply.
        built_for, kernel = vars(self).get("_links", (None, None))
        if built_for is self.weights and isinstance(kernel, numeric(self.qi.dtype).Links):
            return kernel
        sources, weights = original_of(self.sources), original_of(self.weights)
        built_for, by_source = vars(self).get("_by_source", (None, None))
        if built_for is not weights:
            targets = np.nonzero(kept := weights > 0)[0].astype(np.intc)
            by_source = Rows(*sort_by_key(sources[kept], len(self.sources), targets, weights[kept]))
            vars(self)["_by_source"] = weights, by_source
        rows = (
            np.sort(self.weights.changes()[0])
            if isinstance(self.weights, Patched)
            else sources[0, :0].copy()
        )
        changed = rows, self.sources[rows], self.weights[rows]
        kernel = numeric(self.qi.dtype).Links(
            len(self.sources), (sources, weights), by_source, changed
        )
        vars(self)["_links"] = self.weights, kernel
        return kernel

    def relinked(
        self, data: ArrayTrainset, item: int, state: State, features: Rows | None
    ) -> State:
        """Regresses one item as training does. It reads the histories of that item's neighbors."""

        def fans(i: int) -> NDArray:
            users, values = self.amounts(*data.history(ITEMS, i))
            return users[values > 0]

        def weights_of(users: NDArray) -> NDArray:
            return user_weights(data.history_lengths(users), self.usual_count)

        width, own = self.sources.shape[1], fans(item)
        if not len(own):  # without new features, it keeps the links that it has
            links = self.unrated_links(features) if features else {}
            return state | {name: rows[0] for name, rows in links.items()}
        some = own[:: len(own) // _MOST_RATERS + 1]
        liked = self.liked(data.histories(some))
        near, places = np.unique(liked.columns, return_inverse=True)
        closeness = np.bincount(places, weights_of(some)[liked.owners()]) * closeness_scales(
            data.item_fans[near]
        )
        near = near[np.argsort(-closeness, kind="stable")]
        near = near[near != item][: max(width, 100)]
        near = near[np.argsort(-data.item_fans[near], kind="stable")]
        columns = list(map(fans, near.tolist()))
        users, places = np.unique(np.concatenate([own, *columns]), return_inverse=True)
        own, *columns = np.split(places, np.cumsum([len(each) for each in (own, *columns)])[:-1])
        counted, weights = weights_of(users), np.zeros(len(near))
        residuals = -self.share * np.einsum(
            "ij,j->i", self.design(ITEMS, users)[0][:-1, : len(state["qi"])], state["qi"]
        )
        residuals[own] += 1
        for _ in range(PASSES):
            for k, column in enumerate(columns):
                size = counted[column].sum()
                pull = counted[column] @ residuals[column] + size * weights[k] - self.l1
                step = max(pull, 0) / ((1 + self.dropout) * size + self.ridge) - weights[k]
                residuals[column] -= step
                weights[k] += step
        weights[np.argsort(-weights)[width:]] = 0
        (sources,), (weights,) = packed(near[None], weights[None] * self.fade, width)
        return state | {"sources": sources, "weights": weights}
