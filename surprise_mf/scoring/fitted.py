"""Everything that training produces."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from surprise import Trainset

from ..data.features import Encoding
from ..data.overlay import FoldedTrainset, Patched
from ..data.rows import Rows, pair_keys, split_keys
from ..data.table import USERS, Table
from ..data.trainset import ArrayTrainset
from .fields import Axis
from .scorer import PRIORS, Scorer

_MAY_BE_EMPTY = Axis.FACTORS, Axis.TRAINED_USERS
# A fold-in copies the overlay, and compacting copies the model. The two costs balance where the
# overlay holds about this multiple of the square root of the model's numbers.
_OVERLAY_ROOM = 32


def all_finite(array: Any) -> bool:
    """Whether no number is NaN or infinite. It needs no temporary as large as the array."""
    return not np.size(array) or bool(np.isfinite(np.min(array)) and np.isfinite(np.max(array)))


def pair_scores(
    scorer: Scorer,
    data: ArrayTrainset,
    users: NDArray,
    items: NDArray,
    times: NDArray | None = None,
) -> NDArray:
    """The score of each pair, including any links from the user's history in `data`."""
    users, items = users.astype(np.intc, copy=False), items.astype(np.intc, copy=False)
    scores = scorer.scores(users, items, times)
    if scorer.links and len(known := np.flatnonzero((users | items) >= 0)):
        known = split_keys(np.sort(pair_keys(users[known], known)))[1]
        starts = np.append(np.flatnonzero(np.diff(users[known], prepend=-1)), len(known))
        askers = users[known[starts[:-1]]]
        liked = scorer.link_sources(data.histories(askers), askers)
        terms = np.zeros(len(known))
        scorer.links.add_to(liked, (starts, items[known]), terms)
        scores[known] += terms
    return scores


class Fitted(NamedTuple):
    """A fitted model as a value. Nothing in it changes: a fold-in or a refit makes another."""

    scorer: Scorer
    data: ArrayTrainset  # the ids, and each user's history
    trainset: Trainset  # the same ratings, as the caller gave them
    feedback: Sequence[Table]  # further kinds of implicit feedback
    report: Mapping[str, Any]  # what training measured or chose, such as loss_history
    encodings: tuple[Encoding | None, ...] = (None, None)  # of each side's features
    user_texts: Rows | None = None  # the texts among each user's features, to forget them by

    def observed(self, others: NDArray, ratings: NDArray) -> tuple[NDArray, NDArray]:
        """Those ratings of a history that count, which for an implicit model leaves out zeros."""
        if self.scorer.implicit and np.count_nonzero(ratings) < len(ratings):
            return others[ratings != 0], ratings[ratings != 0]
        return others, ratings

    def history(self, side: int, row: int) -> tuple[NDArray, NDArray]:
        """A user's items or an item's users, with the ratings that count."""
        return self.observed(*self.data.history(side, row)[:2])

    def histories(self, users: NDArray) -> Rows:
        """The items of several users, with the ratings that count."""
        rows = self.data.histories(users)
        return rows.without_zeros() if self.scorer.implicit else rows

    def knows(self, users: Any, n_ratings: Any) -> Any:
        """Whether users with so many ratings get lists of their own, as any with features do."""
        return (users >= 0) & ((n_ratings > 0) | (self.scorer.user_map is not None))

    @property
    def popularity(self) -> NDArray:
        """What the items are ranked by for an unknown user."""
        return self.scorer.scores_for_unknown(self.data)

    def check_time(self, timestamp: Any) -> None:
        """Refuses a time that could change no answer."""
        if timestamp is not None and not self.scorer.timed:
            raise ValueError(
                "This model has no time terms, so leave timestamp out. TimeSVDpp and BayesianSVD "
                "have them, if their data had times."
            )

    def score(self, u: int, i: int, time: float) -> float:
        """The score of one pair of inner ids."""
        scorer: Any = self.scorer
        score = scorer.factors.one(u, i, time)
        if scorer.links and u >= 0 and i >= 0:
            items, values, _ = self.data.history(USERS, u)
            return score + scorer.link_term(u, i, items, values)
        return score

    def scores(self, users: NDArray, items: NDArray, times: NDArray | None = None) -> NDArray:
        """The score of each pair of inner ids."""
        return pair_scores(self.scorer, self.data, users, items, times)

    @property
    def is_worth_compacting(self) -> bool:
        """Whether copying the overlay at each fold-in has come to cost more than merging it."""
        if not isinstance(self.data, FoldedTrainset):
            return False
        pu, qi = self.scorer.pu, self.scorer.qi
        overlay = self.data.n_folded + sum(
            v.values.size for v in (pu, qi) if isinstance(v, Patched)
        )
        model = self.data.original.n_ratings + (len(pu) + len(qi)) * qi.shape[1]
        return overlay > _OVERLAY_ROOM * model**0.5

    def compacted(self) -> "Fitted":
        """The same model with its overlay merged into plain arrays."""
        fields = self.scorer.fields()
        merged = {name: np.asarray(v) for name, v in fields.items() if isinstance(v, Patched)}
        data = self.data.compacted()
        scorer = self.scorer.changed(**merged)
        # So that no reader waits for the indexes.
        data.history(USERS, 0), data.ids[USERS].find(0), scorer.links
        return self._replace(scorer=scorer, data=data, trainset=data)

    def check_rows(self) -> None:
        """Raises if factors that were assigned do not suit the ids or each other. It is quick."""
        pu, qi, bu, bi = self.scorer.pu, self.scorer.qi, self.scorer.bu, self.scorer.bi
        users, items = self.data.ids
        if not (len(pu) == len(bu) == len(users) and len(qi) == len(bi) == len(items)):
            raise ValueError("The factors no longer have one row per item and per user. Fit again.")
        if pu.shape[1:] != qi.shape[1:]:
            raise ValueError("The user and item factors differ in length.")

    def check(self, values: bool = False) -> None:
        """Raises unless the arrays agree in type and shape and, with `values`, are finite."""
        scorer, f = self.scorer, self.scorer.qi.shape[-1]
        sizes = {Axis.USERS: self.data.n_users, Axis.ITEMS: self.data.n_items, Axis.SIDES: 2}
        sizes |= {Axis.FACTORS: f, Axis.UNKNOWNS: f + scorer.biased}
        for side, axis in enumerate((Axis.USER_FEATURES, Axis.ITEM_FEATURES)):
            parts = self.encodings[side], scorer.feature_map(side), getattr(scorer, PRIORS[side])
            if len({part is None for part in parts}) > 1:
                raise ValueError("its features are incomplete")
            sizes |= {axis: len(parts[0].groups)} if parts[0] else {}
        if scorer.qi.dtype not in (np.float32, np.float64):
            raise ValueError("qi has the wrong type")
        for attribute, (name, axes, dtype, optional) in scorer.storage.items():
            array = getattr(scorer, attribute)
            if array is None and optional:
                continue
            if axes:
                if len(array.shape) != len(axes) or array.dtype != (dtype or scorer.qi.dtype):
                    raise ValueError(f"{name} has the wrong type")
                shape = tuple(map(sizes.setdefault, axes, array.shape))
                if array.shape != shape or (0 in shape[:1] and axes[0] not in _MAY_BE_EMPTY):
                    raise ValueError(f"{name} has shape {array.shape}, not {shape}")
            if values and not all_finite(np.asarray(array) if axes else array):
                raise ValueError(f"{name} is not finite")
        if sizes.get(Axis.BINS) == 0:
            raise ValueError("bin has no periods")
        if values:
            scorer.check()
