"""Top-N lists and nearest neighbours."""

import warnings
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..data.ids import UNKNOWN, Ids
from ..data.times import to_seconds
from ..data.trainset import ITEMS, SIDE_NAMES, USERS
from ..kernels import numeric
from ..kernels.threads import Team
from ..limits import require_memory
from ..parameters import integer

if TYPE_CHECKING:
    import pandas as pd

    from ..models.base import Model

_check_count = integer(0)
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


def _as_pairs(ids: Ids, inner: NDArray, scores: NDArray) -> list[tuple[Hashable, float]]:
    pairs = zip(inner.tolist(), scores.tolist(), strict=True)
    return [(ids.raw[k], score) for k, score in pairs if k >= 0]


def _id_list(name: str, raws: Iterable) -> list:
    if isinstance(raws, str | bytes) or not isinstance(raws, Iterable):
        raise TypeError(f"{name} must be a list of ids, not {raws!r}.")
    return list(raws)


def _known_items(name: str, raws: Iterable, ids: Ids) -> NDArray:
    raws = _id_list(name, raws)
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
    """The items that a request may recommend, and their ranking for any user."""

    def __init__(
        self,
        model: "Model",
        n: int,
        include_seen: bool = False,
        candidates: Iterable | None = None,
        exclude: Iterable | None = None,
        timestamp: Any = None,
    ) -> None:
        self.model, self.data, self.include_seen = model, model._fitted_data, include_seen
        _check_count("n", n)
        item_ids = self.data.ids[ITEMS]
        if candidates is None:
            self.items = np.arange(len(item_ids), dtype=np.intc)
        else:
            found = _known_items("candidates", candidates, item_ids)
            self.items = np.unique(found)
        if exclude is not None:
            excluded = _known_items("exclude", exclude, item_ids)
            self.items = self.items[~np.isin(self.items, excluded)]
        self.n, self.time = min(n, len(self.items)), to_seconds(timestamp)

    def _catalogue(self, many_users: bool) -> Any:
        vectors, biases = self.model._item_side()
        if len(vectors) != self.data.n_items:
            raise ValueError("qi no longer has one row per item. Fit the model again.")
        return numeric(vectors.dtype).Catalogue(vectors, biases, self.items, many_users)

    def _rank(
        self, catalogue: Any, users: NDArray, starts: NDArray, seen: NDArray
    ) -> tuple[NDArray, NDArray]:
        vectors, biases = self.model._user_side(users, np.full(len(users), self.time))
        starts = np.zeros_like(starts) if self.include_seen else starts
        return _rank(
            catalogue, vectors, self.model._mean + biases.astype(float), starts, seen, self.n
        )

    def _popular(self) -> tuple[NDArray, NDArray]:
        return best_of(self.data.item_counts, self.n, candidates=self.items)

    def for_user(self, uid: Hashable) -> list[tuple[Hashable, float]]:
        u, item_ids = self.data.ids[USERS].find(uid), self.data.ids[ITEMS]
        if u == UNKNOWN:
            return _as_pairs(item_ids, *self._popular())
        seen = self.data.history(USERS, u)[0]
        starts = np.array([0, len(seen)], np.int64)
        items, scores = self._rank(self._catalogue(False), np.array([u]), starts, seen)
        return _as_pairs(item_ids, items[0], scores[0])

    def for_users(self, users: NDArray) -> tuple[NDArray, NDArray]:
        """A row of inner items and a row of scores for each inner user. Short rows end in -1."""
        require_memory(
            60 * len(users) * self.n, f"The top {self.n:,} for {len(users):,} users", "Lower n."
        )
        catalogue, history = self._catalogue(len(users) > 8), self.data.by_user
        items, scores = np.empty((len(users), self.n), np.intc), np.empty((len(users), self.n))

        def rank(part: slice) -> None:
            starts, seen, _ = history.take(users[part])
            items[part], scores[part] = self._rank(catalogue, users[part], starts, seen)

        step = 512 if len(self.items) < 2**17 else 64
        with Team(self.model.n_threads) as team:
            team.map(rank, [(slice(k, k + step),) for k in range(0, len(users), step)])
        if (users < 0).any():
            items[users < 0], scores[users < 0] = self._popular()
        return items, scores

    def as_frame(self, uids: Iterable | None) -> "pd.DataFrame":
        import pandas as pd

        user_ids, item_ids = self.data.ids
        raws = user_ids.raw if uids is None else _id_list("users", uids)
        items, scores = self.for_users(
            np.arange(len(raws)) if uids is None else user_ids.find_all(raws)
        )
        filled = items >= 0
        rows, ranks = np.nonzero(filled)
        columns = {
            "user": _id_column(raws, rows),
            "item": _id_column(item_ids.raw, items[filled]),
            "score": scores[filled],
            "rank": ranks + 1,
        }
        return pd.DataFrame(columns, copy=False)


def cosines(vectors: NDArray, target: NDArray) -> NDArray:
    """A zero vector is similar to nothing."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors), dtype=float) * np.linalg.norm(target)
    return (np.einsum("ij,j->i", vectors, target) / np.where(lengths > 0, lengths, 1)).clip(-1, 1)


def nearest(model: "Model", side: int, row: int, n: int) -> tuple[NDArray, NDArray]:
    count = len(model._fitted_data.ids[side])
    _check_count("n", n)
    integer(0, count - 1)(f"An inner {SIDE_NAMES[side]} id", row)
    vectors = model.qi if side == ITEMS else model._user_vector(slice(None))
    return best_of(cosines(vectors, vectors[row]), n, np.array([row], np.intc))


def known(model: "Model", side: int, raw: Hashable) -> int:
    row = model._fitted_data.ids[side].find(raw)
    if row == UNKNOWN:
        raise ValueError(f"The model has never seen {SIDE_NAMES[side]} {raw!r}.")
    return row


def similar(model: "Model", side: int, raw: Hashable, n: int) -> list[tuple[Hashable, float]]:
    return _as_pairs(
        model._fitted_data.ids[side], *nearest(model, side, known(model, side, raw), n)
    )
