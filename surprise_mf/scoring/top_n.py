"""The best items by a scorer, on inner ids."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.rows import Rows
from ..kernels import numeric
from ..kernels.threads import Team
from .patched import Array, original_of
from .scorer import Scorer

NOTHING = np.zeros(0, np.intc)
_ALL = [np.arange(0, dtype=np.intc)]


def all_rows(count: int) -> NDArray:
    """The numbers below `count`, without making them anew for each request. Do not write to it."""
    rows = _ALL[0]
    if len(rows) < count:
        rows = _ALL[0] = np.arange(count + count // 4, dtype=np.intc)
    return rows[:count]


def _ranked(
    catalogue: Any, vectors: NDArray, levels: NDArray, n: int, *rows: Any
) -> tuple[NDArray, NDArray]:
    items, scores = np.empty((len(vectors), n), np.intc), np.empty((len(vectors), n))
    catalogue.rank(vectors, levels, *rows, items, scores)
    return items, scores


def _for_one(catalogue: Any, vector: NDArray, n: int, hidden: NDArray) -> tuple[NDArray, NDArray]:
    unwanted = np.array([0, len(hidden)], np.int64), hidden
    (items,), (scores,) = _ranked(catalogue, vector[None], np.zeros(1), n, unwanted, None)
    return items[items >= 0], scores[items >= 0]


def best_of(
    scores: NDArray, n: int, hidden: NDArray = NOTHING, candidates: NDArray | None = None
) -> tuple[NDArray, NDArray]:
    """The places and values of the n highest scores. Of equal ones, the earlier comes first."""
    candidates = all_rows(len(scores)) if candidates is None else candidates
    no_factors = np.empty((len(scores), 0))
    catalogue = numeric(np.float64).Catalogue(no_factors, scores.astype(float), candidates, False)
    return _for_one(catalogue, no_factors[0], min(n, len(candidates)), hidden)


def nearest(
    vectors: Array,
    weights: NDArray,
    target: NDArray,
    n: int,
    hidden: NDArray,
    candidates: NDArray,
    sketch: Any,
) -> tuple[NDArray, NDArray]:
    """The n rows with the highest weight times cosine with the target, which has length 1."""
    catalogue = numeric(vectors.dtype).Catalogue(
        vectors, weights, candidates, False, None, sketch, True
    )
    return _for_one(catalogue, target, min(n, len(candidates)), hidden)


def best_in_rows(rows: NDArray, order: NDArray, n_rows: int, n: int) -> NDArray:
    """The first n of `order` in each row, given each one's ascending row. Short rows end in -1."""
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    places = np.full((n_rows, min(n, ranks.max(initial=0) + 1)), -1)
    shown = ranks < places.shape[1]
    places[rows[shown], ranks[shown]] = order[shown]
    return places


class TopN:
    """Ranks the same ascending candidates, by default all items, for any users at one time."""

    def __init__(
        self, scorer: Scorer, n: int, candidates: NDArray | None = None, time: float = np.nan
    ) -> None:
        self.scorer, self.time = scorer, time
        self.candidates = all_rows(len(scorer.qi)) if candidates is None else candidates
        self.n = min(n, len(self.candidates))

    def _times(self, users: NDArray) -> NDArray | None:
        return None if self.time != self.time else np.full(len(users), self.time)

    def _catalogue(self, period: int | None, many_users: bool) -> Any:
        scorer = self.scorer
        sketch = None if many_users else scorer.sketch.of(original_of(scorer.qi))
        terms = scorer.qi, scorer.item_biases(period), self.candidates
        return numeric(scorer.qi.dtype).Catalogue(*terms, many_users, scorer.links, sketch)

    def _rank(
        self, catalogue: Any, users: NDArray, histories: Rows, unwanted: Rows
    ) -> tuple[NDArray, NDArray]:
        liked = self.scorer.liked(histories) if self.scorer.links else None
        terms = self.scorer.user_terms(users, self._times(users))
        return _ranked(catalogue, *terms, self.n, unwanted, liked)

    def for_user(self, user: int, history: Rows, unwanted: Rows) -> tuple[NDArray, NDArray]:
        """One user's items and scores, given rows with their history and what to leave out."""
        users = np.array([user], np.intc)
        periods = self.scorer.periods(users, self._times(users))
        catalogue = self._catalogue(None if periods is None else periods[0], False)
        items, scores = self._rank(catalogue, users, history, unwanted)
        return items[0], scores[0]

    def for_users(self, users: NDArray, rows_for: Any, team: Team) -> tuple[NDArray, NDArray]:
        """A row of items and a row of scores for each user. Short rows end in -1.

        `rows_for(places)` gives the histories, and what to leave out, for some places in `users`.
        """
        items, scores = np.full((len(users), self.n), -1, np.intc), np.empty((len(users), self.n))
        periods = self.scorer.periods(users, self._times(users))
        catalogue = self._catalogue(None, len(users) > 8)
        step = 512 if len(self.candidates) < 2**17 and len(users) > 4096 else 128

        def rank(part: NDArray) -> None:
            items[part], scores[part] = self._rank(catalogue, users[part], *rows_for(part))

        for period in [None] if periods is None else np.unique(periods):
            places = np.flatnonzero((users >= 0) & (periods == period))
            if period is not None:
                catalogue.set_biases(self.scorer.item_biases(period))
            team.map(
                rank, [(places[start : start + step],) for start in range(0, len(places), step)]
            )
        return items, scores
