"""Top-N lists."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..checks import integer, require_memory
from ..data.ids import Ids
from ..data.rows import Rows, among, distinct_keys, pair_keys, split_keys
from ..data.table import ITEMS, USERS
from ..data.times import to_seconds
from ..io.arguments import id_list, is_per_user
from ..kernels.threads import ThreadPool
from ..scoring.fitted import Fitted
from ..scoring.scorer import Scorer
from ..scoring.top_n import NOTHING, Best, TopN, all_rows, best_for, best_in_rows, best_of
from .filters import own_items, shared_filters

if TYPE_CHECKING:
    import pandas as pd

check_count = integer(0)
Pairs = list[tuple[Hashable, float]]


def as_pairs(ids: Ids, inner: list[int], scores: list[float]) -> Pairs:
    """(raw id, score) pairs."""
    return list(zip(ids.take(inner), scores, strict=False))


def id_column(raws: list) -> Any:
    """Raw ids as a pandas array that keeps their types."""
    import pandas as pd

    # pandas would turn ints that stand beside floats into floats.
    return pd.Series(raws, dtype=object if len(set(map(type, raws))) > 1 else None).array


class Offer:
    """The items that one request may recommend, and their ranking for any user."""

    def __init__(
        self,
        fitted: Fitted,
        n: int,
        include_seen: bool = False,
        candidates: Any = None,
        exclude: Any = None,
        timestamp: Any = None,
    ) -> None:
        check_count("n", n)
        fitted.check_rows()
        fitted.check_time(timestamp)
        self.fitted, self.ids, self.include_seen = fitted, fitted.data.ids, include_seen
        self.candidates = candidates
        self.exclude = exclude
        self.n, self.time = n, np.nan if timestamp is None else to_seconds(timestamp)
        self.items: NDArray | None = None
        self.excluded, self.is_per_user = NOTHING, False
        if candidates is not None or exclude is not None:
            self.items, self.excluded = shared_filters(candidates, exclude, self.ids[ITEMS])
            self.is_per_user = is_per_user(candidates) or is_per_user(exclude)

    def _popular(self, hidden: NDArray) -> Best:
        return best_of(self.fitted.popularity, self.n, hidden, self.items)

    def for_history(self, scorer: Scorer, user: int, items: NDArray, values: NDArray) -> Pairs:
        """The list for a row of `scorer` with this history. Row -1 gets the popular items."""
        if self.is_per_user:
            raise TypeError("candidates and exclude must be lists of ids here.")
        if not self.fitted.knows(user, len(items)):
            return as_pairs(self.ids[ITEMS], *self._popular(self.excluded))
        hidden = NOTHING if self.include_seen else items
        hidden = np.concatenate([hidden, self.excluded]) if len(self.excluded) else hidden
        best, scores = best_for(
            scorer, user, (items, values), self.n, hidden, self.items, self.time
        )
        return as_pairs(self.ids[ITEMS], best, scorer.shown(user, scores))

    def for_user(self, uid: Hashable) -> Pairs:
        """One user's (item, score) pairs, best first."""
        u = self.ids[USERS].find(uid)
        if self.is_per_user:
            (items,), (scores,) = self.for_users(np.array([u], np.intc), 1, [uid])
            return as_pairs(self.ids[ITEMS], items[items >= 0].tolist(), scores.tolist())
        history = self.fitted.history(USERS, u) if u >= 0 else (NOTHING, NOTHING)
        return self.for_history(self.fitted.scorer, u, *history)

    def for_users(
        self, users: NDArray, n_threads: int | None, uids: list
    ) -> tuple[NDArray, NDArray]:
        """A row of inner items and a row of scores for each inner user. Short rows end in -1."""
        fitted = self.fitted
        allowed = all_rows(len(self.ids[ITEMS])) if self.items is None else self.items
        allowed, is_known = allowed[~among(allowed, self.excluded)], users >= 0
        own_excluded = own_items("exclude", self.exclude, uids, self.ids[ITEMS])

        def rows_for(places: NDArray) -> tuple[Rows, Rows]:
            histories = fitted.histories(users[places])
            is_known[places] = fitted.knows(users[places], histories.counts())
            unwanted = histories.take(np.full(len(places), -1)) if self.include_seen else histories
            if own_excluded:
                unwanted = unwanted.beside(own_excluded.take(places))
            return histories, unwanted

        if own := own_items("candidates", self.candidates, uids, self.ids[ITEMS]):
            unwanted = rows_for(np.arange(len(users)))[1]
            return self._among_own(np.where(is_known, users, -1), own, unwanted)
        top = TopN(fitted.scorer, self.n, allowed, self.time)
        require_memory(
            60 * len(users) * top.n, f"The top {top.n:,} for {len(users):,} users", "Lower n."
        )
        with ThreadPool(n_threads) as pool:
            items, scores = top.for_users(users, rows_for, pool)
        scores, unknown = fitted.scorer.shown(users[:, None], scores), np.flatnonzero(~is_known)
        # Unknown users share one list, unless each has items of their own to leave out.
        for places in unknown[:, None] if own_excluded or not len(unknown) else [unknown]:
            hidden = self.excluded
            if own_excluded:
                hidden = np.append(hidden, own_excluded.row(places[0])[0])
            best, counts = self._popular(hidden)
            items[places] = -1
            items[places, : len(best)], scores[places, : len(best)] = best, counts
        return items, scores

    def _among_own(self, users: NDArray, own: Rows, unwanted: Rows) -> tuple[NDArray, NDArray]:
        keys, hidden = (pair_keys(rows.owners(), rows.columns) for rows in (own, unwanted))
        rows, items = split_keys(
            keys[~among(keys, distinct_keys(hidden)) & ~among(own.columns, self.excluded)]
        )
        times = None if self.time != self.time else np.full(len(rows), self.time)
        scores = np.where(
            users[rows] < 0,
            self.fitted.popularity[items],
            self.fitted.scores(users[rows], items, times),
        )
        best = best_in_rows(rows, np.lexsort((-scores, rows)), len(users), self.n)
        scores = np.where(users[rows] < 0, scores, self.fitted.scorer.shown(users[rows], scores))
        return np.append(items, [-1])[best], np.append(scores, 0)[best]

    def as_frame(self, uids: Iterable | None, n_threads: int | None) -> "pd.DataFrame":
        """The lists of these users, or of all, with the columns user, item, score and rank."""
        import pandas as pd

        user_ids, item_ids = self.ids
        raws = user_ids.raw if uids is None else id_list("users", uids)
        users = all_rows(len(raws)) if uids is None else user_ids.find_all(raws)
        items, scores = self.for_users(users, n_threads, raws)
        filled = items >= 0
        (rows, ranks), items = np.nonzero(filled), items[filled]
        is_short = len(items) < len(item_ids) // 4  # then converting every id would dominate
        iids = id_column(item_ids.take(items)) if is_short else id_column(item_ids.raw).take(items)
        columns = {"user": id_column(raws).take(rows), "item": iids}
        return pd.DataFrame(columns | {"score": scores[filled], "rank": ranks + 1}, copy=False)
