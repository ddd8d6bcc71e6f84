"""Top-N lists."""

import warnings
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..data.ids import UNKNOWN, Ids, id_list
from ..data.times import to_seconds
from ..data.trainset import ITEMS, USERS
from ..kernels import numeric
from ..kernels.threads import Team
from ..limits import require_memory
from ..parameters import integer
from ..scoring.fitted import Fitted

if TYPE_CHECKING:
    import pandas as pd

check_count = integer(0)
_NOTHING = np.zeros(0, np.intc)


def _rank(
    catalogue: Any, vectors: NDArray, levels: NDArray, starts: NDArray, seen: NDArray, n: int
) -> tuple[NDArray, NDArray]:
    items, scores = np.empty((len(vectors), n), np.intc), np.empty((len(vectors), n))
    catalogue.rank(vectors, levels, starts, seen, items, scores)
    return items, scores


def best_of(
    scores: NDArray, n: int, hidden: NDArray = _NOTHING, candidates: NDArray | None = None
) -> tuple[NDArray, NDArray]:
    """The places and values of the n highest scores. Of equal ones, the earlier comes first."""
    if candidates is None:
        candidates = np.arange(len(scores), dtype=np.intc)
    no_factors = np.empty((len(scores), 0))
    catalogue = numeric(np.float64).Catalogue(no_factors, scores.astype(float), candidates, False)
    starts = np.array([0, len(hidden)], np.int64)
    (places,), (values,) = _rank(
        catalogue, no_factors[:1], np.zeros(1), starts, hidden, min(n, len(scores))
    )
    return places[places >= 0], values[places >= 0]


def as_pairs(ids: Ids, inner: NDArray, scores: NDArray) -> list[tuple[Hashable, float]]:
    """(raw id, score) pairs, without the -1 that ends a short list."""
    return list(zip(ids.take(inner[inner >= 0]), scores.tolist(), strict=False))


def _known_items(name: str, raws: Iterable, ids: Ids) -> NDArray:
    raws = id_list(name, raws)
    found = ids.find_all(raws)
    if raws and found.max() == UNKNOWN:
        warnings.warn(f"The model knows no item in {name}: {raws[:3]}.", stacklevel=4)
    return found[found >= 0]


def _id_column(raws: list, places: NDArray) -> Any:
    import pandas as pd

    # pandas would turn ints that stand beside floats into floats.
    mixed = len(set(map(type, raws))) > 1
    return pd.Series(raws, dtype=object if mixed else None).array.take(places)


class Offer:
    """The items that one request may recommend, and their ranking for any user."""

    def __init__(
        self,
        fitted: Fitted,
        n: int,
        include_seen: bool = False,
        candidates: Iterable | None = None,
        exclude: Iterable | None = None,
        timestamp: Any = None,
    ) -> None:
        self.scorer, self.data, self.include_seen = fitted.scorer, fitted.data, include_seen
        self.fitted = fitted
        check_count("n", n)
        fitted.check_rows()
        item_ids = self.data.ids[ITEMS]
        if candidates is None:
            self.items = np.arange(len(item_ids), dtype=np.intc)
        else:
            self.items = np.unique(_known_items("candidates", candidates, item_ids))
        if exclude is not None:
            self.items = self.items[
                ~np.isin(self.items, _known_items("exclude", exclude, item_ids))
            ]
        self.n, self.time = min(n, len(self.items)), to_seconds(timestamp)

    def _times(self, users: NDArray) -> NDArray | None:
        return None if self.time != self.time else np.full(len(users), self.time)

    def _catalogue(self, period: int | None, many_users: bool) -> Any:
        vectors, biases = self.scorer.qi, self.scorer.item_biases(period)
        return numeric(vectors.dtype).Catalogue(vectors, biases, self.items, many_users)

    def _rank(
        self, catalogue: Any, users: NDArray, starts: NDArray, seen: NDArray
    ) -> tuple[NDArray, NDArray]:
        vectors, levels = self.scorer.user_terms(users, self._times(users))
        starts = np.zeros_like(starts) if self.include_seen else starts
        return _rank(catalogue, vectors, levels, starts, seen, self.n)

    def _popular(self) -> tuple[NDArray, NDArray]:
        return best_of(self.fitted.popularity, self.n, candidates=self.items)

    def for_user(self, uid: Hashable) -> list[tuple[Hashable, float]]:
        """One user's (item, score) pairs, best first."""
        u, item_ids = self.data.ids[USERS].find(uid), self.data.ids[ITEMS]
        users, seen = (
            np.array([u], np.intc),
            self.fitted.history(USERS, u)[0] if u >= 0 else _NOTHING,
        )
        if not len(seen):
            return as_pairs(item_ids, *self._popular())
        periods = self.scorer.periods(users, self._times(users))
        catalogue = self._catalogue(None if periods is None else periods[0], False)
        items, scores = self._rank(catalogue, users, np.array([0, len(seen)], np.int64), seen)
        return as_pairs(item_ids, items[0], scores[0])

    def for_users(self, users: NDArray, n_threads: int | None) -> tuple[NDArray, NDArray]:
        """A row of inner items and a row of scores for each inner user. Short rows end in -1."""
        require_memory(
            60 * len(users) * self.n, f"The top {self.n:,} for {len(users):,} users", "Lower n."
        )
        items, scores = np.empty((len(users), self.n), np.intc), np.empty((len(users), self.n))
        periods, step = self.scorer.periods(users, self._times(users)), 512
        step = 64 if len(self.items) >= 2**17 else step

        is_known = users >= 0

        def rank(part: NDArray) -> None:
            starts, seen, _ = self.data.histories(users[part], self.scorer.implicit)
            is_known[part] = starts[1:] > starts[:-1]
            items[part], scores[part] = self._rank(catalogue, users[part], starts, seen)

        with Team(n_threads) as team:
            catalogue = self._catalogue(None, len(users) > 8)
            for period in [None] if periods is None else np.unique(periods):
                places = np.flatnonzero((users >= 0) & (periods == period))
                if period is not None:
                    catalogue.set_biases(self.scorer.item_biases(period))
                parts = [places[start : start + step] for start in range(0, len(places), step)]
                team.map(rank, [(part,) for part in parts])
        if not is_known.all():
            items[~is_known], scores[~is_known] = self._popular()
        return items, scores

    def as_frame(self, uids: Iterable | None, n_threads: int | None) -> "pd.DataFrame":
        """The lists of these users, or of all, with the columns user, item, score and rank."""
        import pandas as pd

        user_ids, item_ids = self.data.ids
        raws = user_ids.raw if uids is None else id_list("users", uids)
        users = np.arange(len(raws)) if uids is None else user_ids.find_all(raws)
        items, scores = self.for_users(users, n_threads)
        filled = items >= 0
        (rows, ranks), items = np.nonzero(filled), items[filled]
        is_short = len(items) < len(item_ids) // 4  # then converting every id would dominate
        iids = (item_ids.take(items), np.arange(len(items))) if is_short else (item_ids.raw, items)
        columns = {"user": _id_column(raws, rows), "item": _id_column(*iids)}
        return pd.DataFrame(columns | {"score": scores[filled], "rank": ranks + 1}, copy=False)
