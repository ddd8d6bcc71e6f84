"""A slice of the likes that is held out inside `fit`, to choose settings by how they rank it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from surprise.utils import get_rng

from ..data.pairs import among, distinct_keys, pair_keys, split_keys
from ..data.rows import Rows
from ..data.trainset import ArrayTrainset
from ..scoring.fitted import pair_scores
from ..scoring.scorer import Scorer
from ..scoring.top_n import TopN, best_in_rows, best_of, ndcg
from .context import FitContext

_USERS, _SHARE, _FEWEST = 1536, 0.2, 200  # sampled users, their share held out, and the least likes
_LENGTH = 30  # of the lists. Longer ones than users see make the measure steadier.


@dataclass
class Trial:
    """`context` trains briefly on the rest. `targets` are keys of a place in `users`, and an item."""

    context: FitContext
    users: NDArray
    targets: NDArray

    @classmethod
    def of(cls, context: FitContext, rows: Rows, is_slow: bool = False) -> "Trial | None":
        """Holds out some of the pairs above 0 in `rows`, or gives None if there are too few.

        `is_slow` asks for more epochs, as faint patterns need.
        """
        data, rng = (
            context.data,
            np.random.default_rng(get_rng(context.random_state).randint(2**31)),
        )
        counts = rows.counts()
        users = np.sort(
            rng.permutation(np.flatnonzero(counts > 1))[
                : max(_USERS, min(data.n_users // 5, 4 * _USERS))
            ]
        ).astype(np.intc)
        own = rows.take(users)
        is_held = (rng.random(len(own.values)) < _SHARE) & (own.values > 0)
        # A user must keep something to be known by.
        emptied = np.bincount(own.owners(), is_held, len(users)) == counts[users]
        is_held[own.starts[:-1][emptied]] = False
        if is_held.sum() < _FEWEST:
            return None
        tested, places = np.unique(users[own.owners()[is_held]], return_inverse=True)
        held = distinct_keys(pair_keys(tested[places], own.columns[is_held]))
        everything, is_tested = data.by_user.without_zeros(), np.zeros(data.n_users, bool)
        is_tested[tested] = True
        owners = everything.owners()
        kept = ~is_tested[owners]
        kept[~kept] = ~among(pair_keys(owners[~kept], everything.columns[~kept]), held)
        rest = ArrayTrainset.from_rows(data.ids, everything.where(kept), data.rating_scale)
        # Large and sparse data gets a high confidence, under which the factors settle slowly.
        is_slow |= 2e5 < data.n_ratings < data.n_users * data.n_items / 500
        n_epochs = 6 if is_slow else 3
        brief = replace(context.aside(rest), n_epochs=min(context.n_epochs, n_epochs))
        return cls(brief, tested, distinct_keys(pair_keys(places, own.columns[is_held])))

    def lists(self, scorer: Scorer, length: int = _LENGTH) -> NDArray:
        """Each tested user's best unseen items."""

        def rows_for(places: NDArray) -> tuple[Rows, Rows]:
            return (self.context.data.histories(self.users[places]),) * 2

        return TopN(scorer, length).for_users(self.users, rows_for, self.context.pool)[0]

    def gain(self, lists: NDArray) -> float:
        """The lists' mean NDCG."""
        hits = among(pair_keys(np.arange(len(lists))[:, None], lists), self.targets) & (lists >= 0)
        n_targets = np.bincount(split_keys(self.targets)[0])
        return float(ndcg(hits, np.minimum(n_targets, _LENGTH)).mean())

    def shortlists(self, scorer: Scorer) -> tuple[NDArray, NDArray, NDArray]:
        """Each user's best items and the most popular ones: their rows, items and scores."""
        data, rows = self.context.data, np.arange(len(self.users))[:, None]
        own, popular = self.lists(scorer), np.array(best_of(data.item_fans, _LENGTH + 10)[0])
        keys = distinct_keys(np.append(pair_keys(rows, own)[own >= 0], pair_keys(rows, popular)))
        seen = data.histories(self.users)
        places, items = split_keys(
            keys[~among(keys, distinct_keys(pair_keys(seen.owners(), seen.columns)))]
        )
        return places, items, pair_scores(scorer, data, self.users[places], items)

    def gain_of_pairs(self, rows: NDArray, items: NDArray, scores: NDArray) -> float:
        """The mean NDCG of the lists that these scores make of `shortlists`."""
        span = 2 * np.abs(scores).max() + 1
        best = best_in_rows(rows, np.argsort(rows * span - scores), len(self.users), _LENGTH)
        return self.gain(np.where(best >= 0, items[best], -1))
