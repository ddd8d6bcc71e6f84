"""The best items by a scorer, on inner ids."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels import numeric
from ..kernels.threads import ThreadPool
from .scorer import Scorer, one_row

Best = tuple[list[int], list[float]]  # items and their scores, best first
NOTHING = np.zeros(0, np.intc)
_BATCH = 256  # users in one task


def all_rows(count: int) -> NDArray:
    """The numbers below `count`, in the type that the kernels take."""
    return np.arange(count, dtype=np.intc)


def best_of(
    scores: NDArray, n: int, hidden: NDArray = NOTHING, candidates: NDArray | None = None
) -> Best:
    """The places and values of the n highest scores. Of equal ones, the earlier comes first."""
    candidates = all_rows(len(scores)) if candidates is None else candidates
    no_factors = np.empty((len(scores), 0))
    catalogue = numeric(np.float64).Catalogue(no_factors, scores.astype(float), candidates, False)
    return catalogue.best(no_factors[0], 0, min(n, len(candidates)), hidden, NOTHING)


def _catalogue(scorer: Scorer, candidates: NDArray, period: int | None, many_users: bool) -> Any:
    kernels, sketch = numeric(scorer.qi.dtype), None
    if not many_users:
        original = getattr(scorer.qi, "original", scorer.qi)
        sketch = scorer.cached(kernels.Sketch, original, kernels.Sketch)
    terms = scorer.qi, scorer.item_biases(period), candidates
    return kernels.Catalogue(*terms, many_users, scorer.links, sketch)


def best_for(
    scorer: Scorer,
    user: int,
    history: tuple[NDArray, NDArray],
    n: int,
    hidden: NDArray,
    candidates: NDArray | None,
    time: float,
) -> Best:
    """The n best items for one user with these items and values, and their scores."""
    candidates = all_rows(len(scorer.qi)) if candidates is None else candidates
    vector, level, period = scorer.factors.user_term(user, time)
    liked: tuple = (NOTHING,)
    if scorer.links:
        liked = scorer.link_sources(one_row(history[1], history[0]), np.array([user]))[1:]
    catalogue = _catalogue(scorer, candidates, period, False)
    return catalogue.best(vector, level, min(n, len(candidates)), hidden, *liked)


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

    def for_users(self, users: NDArray, rows_for: Any, pool: ThreadPool) -> tuple[NDArray, NDArray]:
        """A row of items and a row of scores for each user. Short rows end in -1.

        `rows_for(places)` gives the histories, and what to leave out, for some places in `users`.
        """
        items, scores = np.full((len(users), self.n), -1, np.intc), np.empty((len(users), self.n))
        periods = self.scorer.periods(users, self._times(users))
        catalogue = _catalogue(self.scorer, self.candidates, None, len(users) > 12)

        def rank(part: NDArray) -> None:
            (histories, unwanted), some = rows_for(part), users[part]
            liked = self.scorer.link_sources(histories, some) if self.scorer.links else None
            found = np.empty((len(part), self.n), np.intc), np.empty((len(part), self.n))
            terms = self.scorer.user_terms(some, self._times(some))
            catalogue.rank(*terms, unwanted, liked, *found)
            items[part], scores[part] = found

        for period in [None] if periods is None else np.unique(periods):
            places = np.flatnonzero((users >= 0) & (periods == period))
            if period is not None:
                catalogue.set_biases(self.scorer.item_biases(period))
            pool.map(rank, [(places[k : k + _BATCH],) for k in range(0, len(places), _BATCH)])
        return items, scores
