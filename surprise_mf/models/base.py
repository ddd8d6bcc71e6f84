"""The adapter that makes a trainer and its fitted value a Surprise algorithm."""

import os
import re
import warnings
from collections.abc import Hashable, Iterable
from contextvars import ContextVar
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from surprise import AlgoBase, Prediction, PredictionImpossible, Trainset

from ..checks import Check, Implied, Inherited, implied, integer
from ..data.dataset import as_testset
from ..data.ids import UNKNOWN, id_list
from ..data.side_features import SideFeatures
from ..data.table import Table
from ..data.times import seconds_for_pairs, to_seconds
from ..data.trainset import ITEMS, SIDE_NAMES, USERS, ArrayTrainset
from ..kernels.threads import ThreadPool
from ..scoring.fitted import Fitted
from ..scoring.scorer import Scorer
from ..serving import (
    explanation,
    folding,
    forgetting,
    predicting,
    ranking,
    similarity,
    storage,
    vectors,
)
from ..training.context import FitContext
from ..training.features.unrated import with_unrated
from ..training.start import Start
from .checks import SHARED_CHECKS, checked_trainset
from .state import FittedState, writers

if TYPE_CHECKING:
    import pandas as pd

Self = TypeVar("Self", bound="Model")
Seed = int | np.random.RandomState | None
Dtype = type[np.floating] | np.dtype | str

# How the time of a prediction gets past a subclass's estimate(u, i) to ours.
_query_time: ContextVar[float] = ContextVar("query_time", default=np.nan)

# How the parameters of these models, and of Surprise's, begin.
_PARAMETER = re.compile(
    "(n|lr|reg|init|alpha|beta|epsilon|confidence|p0|c0|solver|biased|early|tol|patience"
    "|validation|feedback|time|implicit)(_|$)"
)


class Model(FittedState, AlgoBase):
    """What every model can do. A model adds its parameters, `checks`, `ranges` and `_train`.

    Any number of threads may use one model. Each call sees one whole state, and a call that fails
    or is interrupted changes nothing.
    """

    __dataclass_fields__: ClassVar[dict]
    task: ClassVar[str] = "ratings"  # what the model is for: "ratings" or "lists"
    checks: ClassVar[dict[str, Check]] = {}  # for parameters that SHARED_CHECKS does not cover
    shared_parameters: ClassVar[str] = """
        random_state: A seed or a RandomState, as in Surprise. Default: None.
        verbose: Whether to show a progress bar. Default: False.
        dtype: The precision of the factors, np.float32 or np.float64. Default: np.float32.
    """
    biased = True

    if TYPE_CHECKING:  # each model declares these in an order of its own
        n_factors: int
        n_epochs: int
        random_state: Seed
        verbose: bool
        n_threads: int | None
        dtype: Dtype

    def __new__(cls: type[Self], *arguments: Any, **parameters: Any) -> Self:
        if "sim_options" in parameters and cls.__module__.startswith("surprise_mf."):
            raise TypeError(
                f"{cls.__name__} takes no sim_options, since it compares factors and not ratings. "
                "Call similar_items or similar_users on the fitted model."
            )
        return super().__new__(cls)

    def __post_init__(self) -> None:
        AlgoBase.__init__(self, sim_options={"user_based": implied(1)})
        self._said: set[str] = set()  # copies share it, so that all folds warn once between them
        self._check_parameters()

    def _check_parameters(self) -> None:
        checks, known = SHARED_CHECKS | self.checks, self.__dataclass_fields__
        for name, field in known.items():
            check, value = checks.get(name) or checks.get(name.split("_")[0]), getattr(self, name)
            if check and not (value is None and field.default is None):
                check(name, value)
        if self.n_factors == 0 and "n_factors" in known and not self.biased:
            raise ValueError("n_factors must be at least 1 in a model without biases.")
        if type(self).__module__.startswith("surprise_mf."):  # a subclass may add what it likes
            for name in vars(self).keys() - known.keys():
                if _PARAMETER.match(name):
                    raise ValueError(f"{type(self).__name__} has no parameter {name}.")

    @classmethod
    def ranges(cls, data: ArrayTrainset) -> dict[str, Any]:
        """What `tune` searches on this data: a list or a SciPy distribution for each parameter."""
        return {}

    def _train(self, context: FitContext) -> Scorer:
        raise NotImplementedError

    def _read_feedback(self) -> list[Table]:
        return []

    def _read_features(self, data: ArrayTrainset) -> tuple[SideFeatures | None, ...]:
        return None, None

    def fit(self: Self, trainset: Trainset, start_from: "Model | None" = None) -> Self:
        """Trains, and returns the model. The trainset is never changed.

        Until training has finished, the model keeps answering from its previous state.

        Args:
            trainset: From `data.build_full_trainset()`, or from a splitter.
            start_from: A fitted or loaded model of the same class to continue from, which may be
                this one. Users and items are matched by raw id. Unless you set n_epochs, it then
                takes a sixth of the usual epochs. By default, training starts afresh.
        """
        name = type(self).__name__
        if hasattr(type(self), "sgd"):
            raise TypeError(
                f"{name} defines sgd, which the compiled training loop cannot call. Override fit "
                "and estimate instead, or subclass Surprise's own model."
            )
        self._check_parameters()
        data, feedback = checked_trainset(trainset, self.task), self._read_feedback()
        with ThreadPool(self.n_threads) as pool, np.errstate(over="ignore", invalid="ignore"):
            data.group(pool)
            sizes = self.n_factors, self.n_epochs, np.dtype(self.dtype)
            context = FitContext(
                name, data, *sizes, self.random_state, pool, self.verbose, feedback
            )
            context = replace(context, features=self._read_features(data))
            context = replace(context, has_default_rank=isinstance(self.n_factors, Implied))
            for side, kind in enumerate(SIDE_NAMES):
                if self._fitted and self._fitted.encodings[side] and not context.features[side]:
                    context.notes.append(
                        f"This fit has no {kind}_features, though the last one had. A saved model "
                        "does not hold that table, so set it again after loading."
                    )
            context = context if start_from is None else self._continuing(context, start_from)
            fitted = Fitted(self._train(context), data, trainset, feedback, context.report)
            fitted = with_unrated(fitted, context.features) if any(context.features) else fitted
        try:
            fitted.check(values=True)
        except ValueError as error:
            raise FloatingPointError(
                f"{name} overflowed on these ratings. Scale them down, raise the penalty, or set "
                "dtype=np.float64."
            ) from error
        said = self.__dict__.setdefault("_said", set())  # a subclass may skip __post_init__
        for note in context.notes:
            if note not in said:
                warnings.warn(note, stacklevel=1)  # from one place, so that a search shows it once
                said.add(note)
        self._remember_fit(fitted)
        self.fitted = fitted
        return self

    def _continuing(self, context: FitContext, earlier: "Model") -> FitContext:
        if not (
            isinstance(earlier, Model)
            and (isinstance(earlier, type(self)) or isinstance(self, type(earlier)))
        ):
            raise TypeError(
                f"start_from must be a fitted {context.name}, not {type(earlier).__name__}."
            )
        scorer, before, _, _, report, _ = earlier.fitted
        earlier.fitted.check_rows()
        for side, kind in enumerate(SIDE_NAMES):
            if earlier.fitted.encodings[side] and not context.features[side]:
                raise ValueError(f"start_from has {kind}_features. Give this model those as well.")
        if (f := scorer.qi.shape[1]) != context.n_factors and not context.has_default_rank:
            raise ValueError(f"start_from has {f} factors, but n_factors is {context.n_factors}.")
        users, items = (
            old.find_all(new.raw) for old, new in zip(before.ids, context.data.ids, strict=True)
        )
        if users.max() < 0 or items.max() < 0:
            raise ValueError("start_from knows none of the trainset's users, or none of its items.")
        n_epochs = (
            max(1, context.n_epochs // 6)
            if isinstance(self.n_epochs, Implied)
            else context.n_epochs
        )
        start = Start(scorer, (users, items), report["chosen"], before)
        return replace(context, n_factors=f, has_default_rank=False, n_epochs=n_epochs, start=start)

    # Prediction

    @property
    def has_own_code(self) -> bool:
        """Whether a subclass predicts in its own way, so that pairs cannot be scored in batches."""
        kind, own = type(self), self.__dict__
        return (
            kind.estimate is not Model.estimate
            or kind.predict is not Model.predict
            or kind.default_prediction is not Model.default_prediction
            or "estimate" in own
            or "predict" in own
            or "default_prediction" in own
        )

    def default_prediction(self) -> float:
        """The mean of the training ratings."""
        fitted = self._fitted
        return self.trainset.global_mean if fitted is None else fitted.scorer.mean

    def estimate(self, u: Any, i: Any) -> float | tuple[float, dict]:
        """The estimate for inner ids, as in Surprise. Call `predict` to use raw ids."""
        fitted = self.fitted
        u = int(u) if fitted.data.knows_user(u) else UNKNOWN
        i = int(i) if fitted.data.knows_item(i) else UNKNOWN
        est, details = predicting.estimate(fitted, u, i, _query_time.get())
        if details.pop("was_impossible"):
            raise PredictionImpossible(details["reason"])
        return (est, details) if details else est

    def predict(
        self,
        uid: Hashable,
        iid: Hashable,
        r_ui: float | None = None,
        clip: bool = True,
        verbose: bool = False,
        timestamp: Any = None,
    ) -> Prediction:
        """Predicts one user's rating of one item, as in Surprise.

        Args:
            uid, iid: Raw ids. Either may be unknown to the model.
            r_ui: The true rating, which is copied into the result.
            clip: Whether to hold the estimate inside the rating scale.
            verbose: Whether to print the result.
            timestamp: Unix seconds or a date, for models with time terms. By default, the time
                that `r_ui` carries.
        """
        if self._fitted is None and "trainset" in vars(self):
            return AlgoBase.predict(self, uid, iid, r_ui, clip, verbose)
        fitted, time = self._fitted or self.fitted, np.nan
        if fitted.scorer.timed:
            time = to_seconds(getattr(r_ui, "timestamp", None) if timestamp is None else timestamp)
        user_ids, item_ids = fitted.data.ids
        u, i = user_ids.find(uid), item_ids.find(iid)
        if self.has_own_code:
            inner = (u if u >= 0 else f"UKN__{uid}"), (i if i >= 0 else f"UKN__{iid}")
            est, details = self._own_estimate(*inner, time)
        else:
            est, details = predicting.estimate(fitted, u, i, time)
        if clip and fitted.scorer.clips:
            low, high = fitted.trainset.rating_scale
            est = low if est < low else high if est > high else est
        prediction = tuple.__new__(Prediction, (uid, iid, r_ui, est, details))
        if verbose:
            print(prediction)
        return prediction

    def _own_estimate(self, u: Any, i: Any, time: float) -> tuple[float, dict]:
        token = _query_time.set(time)
        try:
            est = self.estimate(u, i)
            est, details = est if isinstance(est, tuple) else (est, {})
            return est, details | {"was_impossible": False}
        except PredictionImpossible as error:
            return self.default_prediction(), {"was_impossible": True, "reason": str(error)}
        finally:
            _query_time.reset(token)

    def test(self, testset: Iterable, verbose: bool = False) -> list[Prediction]:
        """What `predict` gives for each (user, item, rating) of a testset, scored in one batch."""
        fitted = self._fit_of_this_thread()
        if not self.has_own_code:
            predictions = predicting.test(fitted or self.fitted, as_testset(testset))
            for prediction in predictions if verbose else ():
                print(prediction)
            return predictions
        predictions = AlgoBase.test(self, testset, verbose)
        if self._fit_of_this_thread() is not self._fitted:
            raise RuntimeError(
                f"Another thread refitted this {type(self).__name__} before its test had ended: "
                "under joblib's threading backend, folds share one model. Use the default backend."
            )
        return predictions

    def predict_many(
        self, users: Iterable, items: Iterable, *, clip: bool = True, timestamp: Any = None
    ) -> NDArray:
        """The estimate that `predict` gives for each pair of users[k] and items[k], as an array.

        `timestamp` is one time for all pairs, or a time for each. The call is quickest on NumPy
        arrays or pandas columns of integer ids.
        """
        if self.has_own_code:
            uids, iids = id_list("users", users), id_list("items", items)
            times = seconds_for_pairs(timestamp, len(uids)).tolist()
            # A subclass's own predict may have Surprise's signature, which has no timestamp.
            options = ({} if time != time else {"timestamp": time} for time in times)
            rows = zip(uids, iids, options, strict=True)
            return np.array([self.predict(u, i, clip=clip, **at).est for u, i, at in rows], float)
        return predicting.many(self.fitted, users, items, clip, timestamp, self.n_threads)

    # Serving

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

        Scores are not clipped. An unknown user gets the items with the most ratings.

        Args:
            include_seen: Whether to offer items that the user has already rated.
            candidates: The only items to offer. By default, all.
            exclude: Items never to offer.
            timestamp: Unix seconds or a date, for models with time terms.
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
        features: Any = None,
        include_seen: bool = False,
        candidates: Iterable | None = None,
        exclude: Iterable | None = None,
        timestamp: Any = None,
    ) -> list[tuple[Hashable, float]]:
        """`recommend` for a visitor without an account. The model is not changed.

        `history` has item ids, or (item, value) pairs. The list is what `fold_in` followed by
        `recommend` would give. A visitor with no known item and no `features` gets the
        popular items.
        """
        offer = ranking.Offer(self.fitted, n, include_seen, candidates, exclude, timestamp)
        return folding.for_visitor(offer, folding.as_entries(history), features)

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
        shrunk for an item with few ratings, whose factors are mostly noise.
        """
        return similarity.similar_items(self.fitted, iid, n, candidates, exclude)

    def similar_users(self, uid: Hashable, n: int = 10) -> list[tuple[Hashable, float]]:
        """The n users whose vectors point most nearly the same way, as (user, cosine) pairs."""
        return similarity.similar_users(self.fitted, uid, n)

    def get_neighbors(self, iid: int, k: int) -> list[int]:
        """As in Surprise: inner ids of users, or of items if sim_options["user_based"] is False."""
        if isinstance(user_based := self.sim_options["user_based"], Implied):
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
        entries = folding.as_entries(ratings)
        with writers.lock:
            self.fitted, unknown = folding.fold_in(self.fitted, side, raw, entries, features)
        return unknown

    def forget(self, uid: Hashable) -> None:
        """Removes a user's id, history and vector from the model, and so from what it saves.

        What the items' factors learned from the user stays until the next fit from scratch.
        """
        with writers.lock:
            self.fitted = forgetting.forget(self.fitted, uid)

    def explain(self, uid: Hashable, iid: Hashable) -> explanation.Explanation:
        """Splits the item's score among the items that the user rated. It prints as text."""
        return explanation.explain(self.fitted, uid, iid)

    def save(self, path: str | os.PathLike) -> None:
        """Writes one file for `surprise_mf.load`. An existing file is replaced only on success."""
        if self.has_own_code:
            raise TypeError(
                f"{type(self).__name__} predicts with its own code, which a model file cannot "
                "hold. Use surprise.dump instead."
            )
        self._check_parameters()
        kind = next(c for c in type(self).__mro__ if c.__module__.startswith("surprise_mf."))
        values = {each.name: getattr(self, each.name) for each in fields(kind) if each.repr}
        parameters = {
            k: None if type(v) is Inherited else v
            for k, v in values.items()
            if type(v) is Inherited or not isinstance(v, Implied)
        }
        parameters["dtype"] = np.dtype(self.dtype).name
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = None
        user_based = self.sim_options["user_based"]
        about = {"model": kind.__name__, "parameters": parameters}
        storage.save(
            self.fitted,
            path,
            about | {"user_based": None if isinstance(user_based, Implied) else bool(user_based)},
        )
