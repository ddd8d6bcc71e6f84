"""The scorer of NextSVDpp."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.dates import SECONDS_PER_DAY
from ..data.overlay import Array, row_of
from ..data.rows import Rows, spans_of
from ..data.table import ITEMS
from ..data.trainset import ArrayTrainset
from ..data.values import strengths
from .fields import Axis, saved
from .links import check_links, links_kernel
from .scorer import Known, Scorer, State, one_row
from .trending import TrendScorer, decayed

DECAYS = np.array([0, 0.5, 0.8, 0.95])  # what each sum keeps of an item for every later one
MEMORY = 64  # the latest items of a history. Only the order-blind parts reach further back.
# The kinds of link. The first three fade with an item's age, and the others are order-blind.
LINKS = "after", "before", "seen_lately", "beside", "seen"
PARTS = "network", "taste", "trend", "popularity", *LINKS
_VISIT = SECONDS_PER_DAY / 4  # after so long away, a user counts half as still on their visit
_BY_AGE = DECAYS[:, None] ** np.arange(MEMORY)


def latest(histories: Rows, count: int) -> Rows:
    """The last entries of each history, up to so many."""
    if len(histories.columns) <= count:
        return histories
    counts = np.minimum(histories.counts(), count)
    starts, places = spans_of(histories.starts[1:] - counts, counts)
    return Rows(starts, histories.columns[places], histories.values[places])


def normalised(rows: NDArray) -> NDArray:
    """Each row scaled to a mean square of 1."""
    return rows / np.sqrt(np.einsum("...j,...j", rows, rows) / rows.shape[-1] + 1e-12)[..., None]


def presence_after(last_times: NDArray, now: Any) -> NDArray:
    """From 1 for a user who is here now, to 0 for one who left long ago."""
    return decayed(np.minimum(last_times, now), now, _VISIT)


class SequenceScorer(TrendScorer, kind="sequence"):
    """A score adds up PARTS, with the weights of a user who is here, or away, or in between.

    An item's vector is its vector in the network, its order-blind one, and then its bias in the
    network, its trend and its popularity. A user's has the partners of those, times the weights.
    The network's first units are linear, and `mixing` maps its hidden ones onto them. In a link,
    source len(LINKS) * j + k is item j in the k-th kind.
    """

    ordered, additive = True, False

    part_weights: NDArray = saved("_part_weights", Axis.SIDES, Axis.SEQUENCE_PARTS, dtype=float)
    presence: Array = saved("_presence", Axis.USERS, dtype=float)
    yj: Array = saved("yj", Axis.ITEMS, Axis.LEARNED)
    layer: NDArray = saved("_layer", Axis.INPUTS, Axis.UNITS)
    mixing: NDArray = saved("_mixing", Axis.HIDDEN_UNITS, Axis.LEARNED)
    # From the sum of a user's order-blind item vectors to their own.
    projection: NDArray = saved("_projection", Axis.LEARNED, Axis.LEARNED)
    sources: Array = saved("_sources", Axis.ITEMS, Axis.LINKS, dtype=np.intc)
    weights: Array = saved("_weights", Axis.ITEMS, Axis.LINKS, dtype=np.float32)

    def check(self) -> None:
        super().check()
        check_links(self.sources, self.weights, len(LINKS))
        f = self.n_factors
        shapes = self.layer.shape, self.qi.shape[1], self.part_weights.shape[1]
        if shapes != ((len(DECAYS) * f, f + len(self.mixing)), 2 * f + 3, len(PARTS)):
            raise ValueError("its network has the wrong shape")
        presence = np.asarray(self.presence)
        if min(self.part_weights[:, -len(LINKS) :].min(), presence.min(), 1 - presence.max()) < 0:
            raise ValueError("a link has a negative weight")

    @property
    def n_factors(self) -> int:
        return len(self.projection)

    @property
    def n_learned(self) -> int:
        return self.n_factors

    def unblended(self) -> Scorer:
        return self  # training reads only the items, which hold no weights

    @cached_property
    def links(self) -> Any:
        return links_kernel(self, len(LINKS))

    def weights_at(self, presence: NDArray) -> NDArray:
        """A row of the parts' weights for each user."""
        here, away = self.part_weights
        return away + presence[:, None] * (here - away)

    def weighted(self, vectors: NDArray, presence: NDArray) -> NDArray:
        """Users' rows of `pu`, from their vectors in the network and their order-blind ones."""
        weights, f = self.weights_at(presence), self.n_factors
        scaled = vectors[:, :f] * weights[:, :1], vectors[:, f : 2 * f] * weights[:, 1:2]
        return np.ascontiguousarray(np.hstack([*scaled, weights[:, [0, 2, 3]]]), self.qi.dtype)

    def as_of(self, data: ArrayTrainset, users: NDArray, times: NDArray) -> "SequenceScorer":
        assert data.timestamps is not None
        presence, pu, f = np.array(self.presence), np.array(self.pu), self.n_factors
        last_times = data.timestamps[data.by_user.starts[users + 1] - 1]
        presence[users] = presence_after(last_times, times)
        vectors = normalised(pu[users, : 2 * f].reshape(-1, 2, f) * 1e6).reshape(-1, 2 * f)
        pu[users] = self.weighted(vectors, presence[users])
        return self.changed(pu=pu, presence=presence)

    def likes_in_order(self, histories: Rows) -> Rows:
        """The events of each history that are likes, beside their strengths."""
        is_like = histories.values > self.like_above
        starts, items, values = histories if is_like.all() else histories.where(is_like)
        return Rows(starts, items, strengths(values - self.like_above, self.full_weight))

    def link_sources(self, histories: Rows, users: NDArray) -> Rows:
        likes, n_items = self.likes_in_order(histories), len(self.qi) + 1
        recent, blind = latest(likes, MEMORY), likes.distinct(n_items, "last")
        ages = recent.starts[1:].repeat(recent.counts()) - np.arange(len(recent.columns))
        aged = recent._replace(values=recent.values / ages).distinct(n_items, "sum")
        weights = self.weights_at(self.presence[users])[:, -len(LINKS) :]
        weights[:, 3:] /= np.sqrt(np.maximum(blind.counts(), 1))[:, None]

        def spread(rows: Rows, kinds: NDArray) -> Rows:
            sources = len(LINKS) * rows.columns[:, None] + kinds
            values = rows.values[:, None] * weights[:, kinds].repeat(rows.counts(), axis=0)
            return Rows(len(kinds) * rows.starts, sources.ravel(), values.astype("f4").ravel())

        kinds = np.arange(len(LINKS), dtype=np.intc)
        return spread(aged, kinds[:3]).beside(spread(blind, kinds[3:]))

    def link_term(self, user: int, item: int, items: NDArray, values: NDArray) -> float:
        term, sources = np.zeros(1), self.link_sources(one_row(values, items), np.array([user]))
        self.links.add_to(sources, one_row(term, np.full(1, item, np.intc)), term)
        return term.item()

    def _vector(self, items: NDArray, values: NDArray, presence: float) -> NDArray:
        """The row of `pu` for a history whose oldest item is first."""
        (_, items, amounts), f = self.likes_in_order(one_row(values, items)), self.n_factors
        recent = slice(None, -MEMORY - 1, -1)
        by_age = (_BY_AGE[:, : len(items)] * amounts[recent]).astype(self.qi.dtype)
        units = normalised(by_age @ self.yj[items[recent]]).ravel() @ self.layer
        _, items, amounts = one_row(amounts, items).distinct(len(self.qi) + 1, "last")
        taste = amounts @ self.qi[items][:, f : 2 * f] @ self.projection
        vectors = normalised(np.array([units[:f] + np.maximum(units[f:], 0) @ self.mixing, taste]))
        return self.weighted(vectors.reshape(1, -1), np.array([presence]))[0]

    def embed(self, side: int, row: int, known: Known) -> State:
        if side == ITEMS:
            return {}
        state = {"pu": self._vector(*known[:2], 1.0), "presence": 1.0, "factor_weights": 1.0}
        return self.with_offset(state, known)

    def relinked(
        self, data: ArrayTrainset, item: int, state: State, features: Rows | None
    ) -> State:
        """A known item keeps its vectors. A new one takes the mean of those that led up to it."""
        state = {"trends": self.trend_of(data, item)}
        if item < len(self.qi):
            return state
        users, values, _ = data.history(ITEMS, item)
        before = latest(self.likes_in_order(data.histories(users[values > self.like_above])), 4)
        others = before.columns[before.columns != item]
        qi, yj = (rows[others].sum(axis=0) / max(len(others), 1) for rows in (self.qi, self.yj))
        # It is as rare as any item, so it gets a low bias.
        sample = self.qi[np.arange(0, len(self.qi), len(self.qi) // 200 + 1)]
        qi[-3:] = np.quantile(sample[:, -3], 0.1), *np.log1p([len(users)] * 2)
        return state | {"qi": qi, "yj": yj}

    def effects(
        self, user: int, item: int, items: NDArray, values: NDArray
    ) -> tuple[float, NDArray]:
        """The item's score without a history, and how far it would fall without each of the items.

        Those are in ascending order. Only the latest are tried, and the others get 0.
        """
        vector, presence = row_of(self.qi, item), self.presence.item(user)

        def score(kept: NDArray) -> float:
            own = float(self._vector(items[kept], values[kept], presence) @ vector)
            return own + self.link_term(user, item, items[kept], values[kept])

        whole, recent = score(items >= 0), set(items[-MEMORY:].tolist())
        falls = [whole - score(items != j) if j in recent else 0 for j in np.unique(items).tolist()]
        return score(items < 0), np.array(falls, float)
