"""The calls that serve a fitted model: lists, related items, folding in and saving."""

import warnings
from collections.abc import Hashable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from ..checks import integer
from ..data.features import plain_cells
from ..data.table import ITEMS, SIDE_NAMES, USERS
from ..io.arguments import as_entries
from ..io.files import Target
from ..scoring.fitted import Fitted
from ..serving import explanation, folding, forgetting, ranking, similarity, storage, vectors
from .base import UNSET, writers
from .predictor import Predictor

if TYPE_CHECKING:
    import pandas as pd


class Model(Predictor):
    """What every model can do. A model adds its parameters, `checks`, `ranges` and `_train`.

    Any number of threads may use one model. Each call sees one whole state, and a call that fails
    or is interrupted changes nothing.
    """

    def recommend(
        self,
        uid: Hashable,
        n: int = 10,
        *,
        include_seen: bool = False,
        candidates: Iterable | None = None,
        exclude: Iterable | None = None,
        timestamp: Any = None,
    ) -> list[tuple[Hashable, float]]:
        """A user's best n items, as (item, score) pairs with the highest score first.

        Scores are not clipped. An unknown user gets the most popular items.

        Args:
            include_seen: Whether to offer items that the user has already rated.
            candidates: The only items to offer. By default, all.
            exclude: Items never to offer.
            timestamp: Unix seconds or a date, for models with time terms. Others refuse it.
        """
        offer = ranking.Offer(self.fitted, n, include_seen, candidates, exclude, timestamp)
        return offer.for_user(uid)

    def recommend_all(
        self,
        n: int = 10,
        *,
        users: Iterable | None = None,
        include_seen: bool = False,
        candidates: Iterable | None = None,
        exclude: Iterable | None = None,
        timestamp: Any = None,
    ) -> "pd.DataFrame":
        """`recommend` for every user, or for `users`, in one quick pass.

        Returns a DataFrame with the columns user, item, score and rank. Ranks start at 1.
        `candidates` and `exclude` may also give each user their own items, as a dict of lists or a
        DataFrame of user and item. A user without candidates then gets no list.
        """
        offer = ranking.Offer(self.fitted, n, include_seen, candidates, exclude, timestamp)
        return offer.as_frame(users, self.n_threads)

    def recommend_from(
        self,
        history: Iterable = (),
        n: int = 10,
        *,
        times: Iterable | None = None,
        features: Any = None,
        include_seen: bool = False,
        candidates: Iterable | None = None,
        exclude: Iterable | None = None,
        timestamp: Any = None,
    ) -> list[tuple[Hashable, float]]:
        """`recommend` for a visitor without an account. The model is not changed.

        `history` has item ids, or (item, value) pairs. The list is what `fold_in` followed by
        `recommend` would give. A visitor with no known item and no `features` gets the
        popular items. NextSVDpp takes the oldest item first or, given `times` with a time for each
        item, puts them in that order.
        """
        offer = ranking.Offer(self.fitted, n, include_seen, candidates, exclude, timestamp)
        return folding.for_visitor(offer, as_entries(history, "item"), features, times)

    def similar_items(
        self,
        iid: Any,
        n: int = 10,
        *,
        candidates: Iterable | None = None,
        exclude: Iterable | None = None,
    ) -> list[tuple[Hashable, float]]:
        """The n items most like one item, or like a list of items, as (item, similarity) pairs.

        The similarity is the cosine between the factors, averaged over the given items. It is
        shrunk for an item with few ratings, whose factors are mostly noise. NeighborIALS(mix=0)
        uses no factors, and gives the weights of its links instead.
        """
        return similarity.similar_items(self.fitted, iid, n, candidates, exclude)

    def similar_users(self, uid: Hashable, n: int = 10) -> list[tuple[Hashable, float]]:
        """The n users whose vectors point most nearly the same way, as (user, cosine) pairs."""
        return similarity.similar_users(self.fitted, uid, n)

    def get_neighbors(self, iid: int, k: int) -> list[int]:
        """As in Surprise: inner ids of users, or of items if sim_options["user_based"] is False."""
        if (user_based := self.sim_options["user_based"]) == UNSET:
            warnings.warn(
                "get_neighbors returns users, not items. Call similar_items or similar_users, or "
                'set sim_options["user_based"] on the model to say which you mean.',
                stacklevel=2,
            )
        fitted, side = self.fitted, USERS if user_based else ITEMS
        integer(0, len(fitted.data.ids[side]) - 1)(f"An inner {SIDE_NAMES[side]} id", iid)
        return similarity.neighbors(fitted, side, [iid], k)[0]

    def vectors(self) -> tuple["pd.DataFrame", "pd.DataFrame"]:
        """The users' and the items' vectors as DataFrames by raw id, for a vector index.

        Biases are folded in, so inner products rank a user's items as `recommend` does.
        """
        return vectors.vectors(self.fitted)

    def fold_in(self, uid: Hashable, ratings: Iterable = (), *, features: Any = None) -> list:
        """Adds a user, or updates one, without training again.

        `ratings` has (item, rating) pairs, or bare item ids, which count as likes. For a rating
        model a new rating replaces the old one. For an implicit model it adds to it. Returns the
        items that were left out because the model has never seen them.

        `features` is a dict from the columns of `user_features` to this user's values. It replaces
        any earlier ones, and with it there need be no ratings.
        """
        return self._fold_in(USERS, uid, ratings, features)

    def fold_in_item(self, iid: Hashable, ratings: Iterable = (), *, features: Any = None) -> list:
        """Adds an item, or updates one, from its users. It is the mirror of `fold_in`."""
        return self._fold_in(ITEMS, iid, ratings, features)

    def _fold_in(self, side: int, raw: Hashable, ratings: Iterable, features: Any) -> list:
        entries, unknown = list(as_entries(ratings, SIDE_NAMES[1 - side])), []
        cells = None if features is None else plain_cells(features)

        def fold(fitted: Fitted) -> Fitted:
            fitted, left_out = folding.fold_in(fitted, side, raw, entries, cells)
            unknown.append(left_out)
            return fitted

        self._write(fold)
        return unknown[0]

    def forget(self, uid: Hashable) -> None:
        """Removes a user's id, history, feedback, features and vector from the model.

        They are then gone from what it saves or pickles. Your own tables and files are not changed.
        What the items' factors learned from the user stays until the next fit from scratch.
        """
        with writers.lock:
            if not forgetting.holds(self.fitted, uid):
                raise ValueError(f"The model has never seen user {uid!r}.")
            self._write(partial(forgetting.forget, uid=uid))
            self._forget_in_parameters(uid)

    def _forget_in_parameters(self, uid: Hashable) -> None:
        """Replaces the parameters that hold users' data with copies that lack this user."""

    def explain(self, uid: Hashable, iid: Hashable) -> explanation.Explanation:
        """Splits the item's score among the items that the user rated. It prints as text."""
        return explanation.explain(self.fitted, uid, iid)

    def save(self, path: Target) -> None:
        """Writes the model for `surprise_mf.load`, to a path or to a binary file object.

        An existing file at a path is replaced only on success.
        """
        if self.has_own_code:
            raise TypeError(
                f"{type(self).__name__} predicts with its own code, which a model file cannot "
                "hold. Use surprise.dump instead."
            )
        user_based = self.sim_options["user_based"]
        about = {"user_based": None if user_based == UNSET else bool(user_based)}
        storage.save(self.fitted, path, self._description() | about)
