"""Top-N lists."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..data.ids import Ids, id_list
from ..data.pairs import among, distinct_keys, is_per_user, pair_keys, split_keys
from ..data.rows import Rows
from ..data.times import to_seconds
from ..data.trainset import ITEMS, USERS
from ..kernels.threads import Team
from ..limits import require_memory
from ..parameters import integer
from ..scoring.fitted import Fitted
from ..scoring.scorer import Scorer
from ..scoring.top_n import NOTHING, TopN, all_rows, best_in_rows, best_of
from .filters import own_items, shared_items

if TYPE_CHECKING:
    import pandas as pd

check_count = integer(0)
Pairs = list[tuple[Hashable, float]]


def as_pairs(ids: Ids, inner: NDArray, scores: NDArray) -> Pairs:
    """(raw id, score) pairs, without the -1 that ends a short list."""
    return list(zip(ids.take(inner[inner >= 0]), scores.tolist(), strict=False))


def id_column(raws: list) -> Any:
    """Raw ids as a pandas array that keeps their types."""
    import pandas as pd

    # pandas would turn ints that stand beside floats into floats.
    return pd.Series(raws, dtype=object if len(set(map(type, raws))) > 1 else None).array


def _one_row(items: NDArray, values: NDArray) -> Rows:
    return Rows(np.array([0, len(items)], np.int64), items, values)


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
        self.fitted, self.ids, self.include_seen = fitted, fitted.data.ids, include_seen
        self.candidates = candidates
        self.exclude = exclude
        self.n = n
        self.time = to_seconds(timestamp)
        self.items = shared_items("candidates", candidates, self.ids[ITEMS])
        excluded = shared_items("exclude", exclude, self.ids[ITEMS])
        self.excluded = NOTHING if excluded is None else excluded

    def _popular(self, hidden: NDArray) -> tuple[NDArray, NDArray]:
        return best_of(self.fitted.popularity, self.n, hidden, self.items)

    def for_history(self, scorer: Scorer, user: int, items: NDArray, values: NDArray) -> Pairs:
        """The list for a row of `scorer` with this history. Without one, the popular items."""
        if is_per_user(self.candidates) or is_per_user(self.exclude):
            raise TypeError("candidates and exclude must be lists of ids here.")
        if not len(items):
            return as_pairs(self.ids[ITEMS], *self._popular(self.excluded))
        hidden = self.excluded if self.include_seen else np.concatenate([items, self.excluded])
        top = TopN(scorer, self.n, self.items, self.time)
        return as_pairs(
            self.ids[ITEMS], *top.for_user(user, _one_row(items, values), _one_row(hidden, hidden))
        )

    def for_user(self, uid: Hashable) -> Pairs:
        """One user's (item, score) pairs, best first."""
        u = self.ids[USERS].find(uid)
        if is_per_user(self.candidates) or is_per_user(self.exclude):
            items, scores = self.for_users(np.array([u], np.intc), 1, [uid])
            return as_pairs(self.ids[ITEMS], items[0], scores[0])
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
            histories = fitted.data.histories(users[places], fitted.scorer.implicit)
            is_known[places] = histories.counts() > 0
            unwanted = (
                histories.where(np.zeros(len(histories.columns), bool))
                if self.include_seen
                else histories
            )
            return histories, unwanted.beside(
                own_excluded.take(places)
            ) if own_excluded else unwanted

        if own := own_items("candidates", self.candidates, uids, self.ids[ITEMS]):
            unwanted = rows_for(np.arange(len(users)))[1]
            return self._among_own(np.where(is_known, users, -1), own, unwanted)
        top = TopN(fitted.scorer, self.n, allowed, self.time)
        require_memory(
            60 * len(users) * top.n, f"The top {top.n:,} for {len(users):,} users", "Lower n."
        )
        with Team(n_threads) as team:
            items, scores = top.for_users(users, rows_for, team)
        unknown = np.flatnonzero(~is_known)
        for places in unknown[:, None] if own_excluded else [unknown][: len(unknown)]:
            hidden = np.append(
                self.excluded, own_excluded.row(places[0])[0] if own_excluded else NOTHING
            )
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
        return np.append(items, -1)[best], np.append(scores, 0)[best]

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
