"""The scorer of NeighborIALS."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.overlay import Array
from ..data.rows import Rows, distinct_keys, pair_keys, spans_of, split_keys
from ..data.table import ITEMS
from ..data.trainset import ArrayTrainset
from ..data.values import likes_in
from ..kernels.threads import ThreadPool
from .fields import Axis, saved
from .implicit import ConfidenceScorer
from .links import (
    Links,
    LinkSettings,
    check_links,
    closeness_scales,
    fit_links,
    links_kernel,
    user_weights,
)
from .scorer import State
from .top_n import best_in_rows

_MOST_SEARCHED = 300  # users of a folded item, in whose histories its neighbors are sought
_N_NEAREST = 100  # the fewest neighbors that a folded item is regressed on


class NeighborScorer(ConfidenceScorer, kind="neighbors"):
    """Adds to item i's score the weights[i] of those sources[i] that the user liked."""

    sources: Array = saved("_sources", Axis.ITEMS, Axis.LINKS, dtype=np.intc)
    weights: Array = saved("_weights", Axis.ITEMS, Axis.LINKS, dtype=np.float32)
    factor_share: float = saved("_share", dtype=float)
    reg_link: float = saved("_link_ridge", dtype=float)
    reg_popular: float = saved("_link_dropout", dtype=float)
    reg_l1: float = saved("_link_l1", dtype=float)
    usual_count: float = saved("_usual_count", dtype=float)
    link_scale: float = saved("_link_scale", dtype=float)  # of every weight; 1 since format 4
    # With features: the rare ones in ascending order, each beside a trained item that has it and
    # the weight of a link from that item to a new one with the feature.
    rare_features: NDArray | None = saved("_rare_features", Axis.RARE, dtype=np.intc, optional=True)
    rare_items: NDArray | None = saved("_rare_items", Axis.RARE, dtype=np.intc, optional=True)
    rare_weights: NDArray | None = saved("_rare_weights", Axis.RARE, dtype="f4", optional=True)

    def check(self) -> None:
        super().check()
        check_links(self.sources, self.weights)
        n_items = len(self.sources)
        rare = self.rare_features, self.rare_items, self.rare_weights
        if len({part is None for part in rare}) > 1:
            raise ValueError("its features are incomplete")
        if (items := self.rare_items) is not None and not 0 <= items.min() <= items.max() < n_items:
            raise ValueError("its features point outside the model")

    @property
    def uses_factors(self) -> bool:
        return bool(self.blend[:, 1].any())

    @cached_property
    def links(self) -> Any:
        return links_kernel(self)

    def link_sources(self, histories: Rows, users: NDArray) -> Rows:
        return self.liked(histories)

    def link_term(self, user: int, item: int, items: NDArray, values: NDArray) -> float:
        return self.links.one(item, items, values, self.like_above, self.full_weight)

    def unrated_links(self, features: Rows) -> State:
        """Links for items without likes, from the trained items that share their rare features.

        Several shared features say more than their sum, so weights add up as their roots.
        """
        width, count = self.sources.shape[1], features.n_rows
        sources, weights = np.zeros((count, width), np.intc), np.zeros((count, width))
        if self.rare_features is not None:
            assert self.rare_items is not None and self.rare_weights is not None
            firsts = self.rare_features.searchsorted(features.columns, "left")
            counts = self.rare_features.searchsorted(features.columns, "right") - firsts
            places = spans_of(firsts, counts)[1]
            keys = pair_keys(np.repeat(features.owners(), counts), self.rare_items[places])
            keys, numbers = np.unique(keys, return_inverse=True)
            totals = np.bincount(numbers, np.sqrt(self.rare_weights[places])) ** 2
            rows, items = split_keys(keys)
            best = best_in_rows(rows, np.lexsort((-totals, rows)), count, width)
            sources[:, : best.shape[1]] = np.append(items, [0])[best]
            weights[:, : best.shape[1]] = np.append(totals, 0)[best] * self.link_scale
        return Links.packed(sources, weights, width)._asdict()

    def _users_who_like(self, data: ArrayTrainset, items: NDArray) -> Rows:
        return likes_in(data.histories(items, ITEMS), data.n_users, self.like_above)

    def _nearest(self, data: ArrayTrainset, item: int, users: NDArray) -> NDArray:
        """The items that these users of the item most often like beside it."""
        users = users[:: len(users) // _MOST_SEARCHED + 1]
        liked = self.liked(data.histories(users))
        items, places = np.unique(liked.columns, return_inverse=True)
        weights = user_weights(data.user_counts[users], self.usual_count)
        closeness = np.bincount(places, weights[liked.owners()])
        closeness *= closeness_scales(self.popularity(data)[items])
        items = items[np.argsort(-closeness, kind="stable")]
        return items[items != item][: max(self.sources.shape[1], _N_NEAREST)]

    def relinked(
        self, data: ArrayTrainset, item: int, state: State, features: Rows | None
    ) -> State:
        """Runs the regression of training on the small matrix of the item and its neighbors."""
        own_users = self._users_who_like(data, np.array([item])).columns
        if not len(own_users):  # without new features, it keeps the links that it has
            links = self.unrated_links(features) if features else {}
            return state | {name: rows[0] for name, rows in links.items()}
        items = np.append([item], self._nearest(data, item, np.sort(own_users)))
        by_item = self._users_who_like(data, items)
        users = distinct_keys(by_item.columns)
        by_item = by_item._replace(columns=users.searchsorted(by_item.columns).astype(np.intc))
        pu = self.design(ITEMS, users)[0][:-1, : self.qi.shape[1]]
        qi = np.zeros((len(items), self.qi.shape[1]), self.qi.dtype)
        qi[0] = state["qi"]
        penalties = self.factor_share, self.reg_link, self.reg_popular, self.reg_l1
        (sources, *_), (weights, *_) = fit_links(
            by_item.transpose(len(users)),
            user_weights(data.user_counts[users], self.usual_count),
            pu,
            qi,
            LinkSettings(len(items), *penalties),
            ThreadPool(1),
        )
        width = self.sources.shape[1]
        weights[np.argsort(-weights)[width:]] = 0
        own = Links.packed(items[sources][None], weights[None] * self.link_scale, width)
        return state | {"sources": own.sources[0], "weights": own.weights[0]}
