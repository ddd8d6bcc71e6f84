"""The class that every model extends: fitting, id look-up and prediction."""

import os
from collections.abc import Hashable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import fields
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from surprise import AlgoBase, Prediction, PredictionImpossible, Trainset

from ..data.dataset import as_testset
from ..data.ids import UNKNOWN
from ..data.table import Table
from ..data.times import to_seconds
from ..data.trainset import ITEMS, USERS, ArrayTrainset
from ..kernels import numeric, objects
from ..kernels.threads import Team
from ..limits import require_memory
from ..serving import explanation, folding, ranking, storage
from .checks import check_parameter, checked_trainset

if TYPE_CHECKING:
    import pandas as pd

Self = TypeVar("Self", bound="Model")
Seed = int | np.random.RandomState | None
Dtype = type[np.floating] | np.dtype | str

# How the time of a prediction gets past a subclass's estimate(u, i) to ours.
_query_time: ContextVar[float] = ContextVar("query_time", default=np.nan)
_IMPOSSIBLE = "User and item are unknown."  # Surprise's words


class NotFittedError(ValueError, AttributeError):
    pass


def known_rows(array: NDArray, rows: NDArray) -> NDArray:
    """array[rows], with zeros for UNKNOWN."""
    taken = array[rows]
    taken[rows < 0] = 0
    return taken


class Model(AlgoBase):
    """A score is mean + user bias + item bias + user vector . item vector.

    Subclasses are dataclasses of their parameters. They supply `_train`, and override the other
    hooks below where they differ from the plain form.
    """

    __dataclass_fields__: ClassVar[dict]
    n_factors: int
    n_epochs: int
    random_state: Seed
    verbose: bool
    n_threads: int | None
    dtype: Dtype

    pu: NDArray
    qi: NDArray
    bu: NDArray
    bi: NDArray
    _room: dict[str, NDArray]  # arrays with spare rows, which fold_in may write to
    biased = True
    _fitted: ArrayTrainset | None = None
    _timed = False  # scores depend on the time
    _feedback: Sequence[Table] = ()  # further kinds of implicit feedback
    _additive = False  # a user's vector solves _row_problem, so explanations add up

    def __post_init__(self) -> None:
        AlgoBase.__init__(self)
        self._check_parameters()

    def _check_parameters(self) -> None:
        for field in fields(self):
            check_parameter(field.name, getattr(self, field.name), field.default)
        if self.n_factors == 0 and not self.biased:
            raise ValueError("n_factors must be at least 1 in a model without biases.")

    def __setattr__(self, name: str, value: Any) -> None:
        # Surprise's users assign factors of their own, in whatever form.
        if name in ("pu", "qi", "bu", "bi") and self._fitted is not None:
            value = np.asarray(value, self.qi.dtype, order="C")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict:
        return vars(self) | {"_room": {}}

    def __copy__(self: Self) -> Self:
        self._room = {}  # both now share the arrays, so fold_in must copy before it writes
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__getstate__())
        return twin

    # Hooks

    def _train(self, data: ArrayTrainset, team: Team) -> None:
        """Sets every attribute that `_layout` names."""
        raise NotImplementedError

    def _layout(self) -> dict[str, str]:
        """The fitted attributes that are saved and that grow: their axes, then any fixed dtype."""
        return {
            "pu": "users factors",
            "qi": "items factors",
            "bu": "users",
            "bi": "items",
            "_global_mean": "float64",
            "_spread": "float64",
        }

    def _values_needed(self, data: ArrayTrainset) -> float:
        """Roughly how many numbers training holds, beside the ratings."""
        return (data.n_users + data.n_items) * (self.n_factors + 16)

    def _user_side(self, users: NDArray, times: NDArray) -> tuple[NDArray, NDArray]:
        return known_rows(self.pu, users), known_rows(self.bu, users)

    def _item_side(self, items: NDArray | None = None) -> tuple[NDArray, NDArray]:
        if items is None:
            return self.qi, self.bi
        return known_rows(self.qi, items), known_rows(self.bi, items)

    def _user_vector(self, u: int | slice) -> NDArray:
        """The vectors of `_user_side` for known users, without any time terms."""
        return self.pu[u]

    def _present(self, users: Any, items: Any, scores: Any) -> tuple[Any, dict[str, Any]]:
        """The estimates and details for scores. Takes arrays, or single values."""
        return scores, {}

    def _clip_range(self) -> tuple[float, float]:
        return self.trainset.rating_scale

    def _row_problem(
        self, side: int, row: int, others: NDArray, ratings: NDArray
    ) -> folding.RowProblem:
        """The ridge problem that gives a row's factors and bias from its ratings."""
        raise NotImplementedError

    def _fold(self, side: int, row: int, others: NDArray, ratings: NDArray) -> None:
        solution = self._row_problem(side, row, others, ratings).solve()
        vectors, biases = (self.pu, self.bu) if side == USERS else (self.qi, self.bi)
        vectors[row] = solution[: vectors.shape[1]]
        biases[row] = solution[-1] if self.biased else 0

    # Training

    def fit(self: Self, trainset: Trainset) -> Self:
        """Trains from scratch. The trainset is never changed."""
        self._check_parameters()
        data = checked_trainset(trainset)
        require_memory(
            np.dtype(self.dtype).itemsize * self._values_needed(data) + 16 * data.n_ratings,
            f"{type(self).__name__} on {data.n_users:,} users and {data.n_items:,} items",
            "Lower n_factors.",
        )
        self._fitted = None
        self._room = {}
        AlgoBase.fit(self, trainset)
        with Team(self.n_threads) as team, np.errstate(over="ignore", invalid="ignore"):
            data.group(team)
            self._global_mean, self._spread = data.global_mean, data.spread
            self._train(data, team)
        if not all(storage.all_finite(getattr(self, name)) for name in self._layout()):
            raise FloatingPointError(
                f"{type(self).__name__} overflowed on these ratings. Scale them down, raise the "
                "penalty, or set dtype=np.float64."
            )
        self._fitted = data
        return self

    def _epochs(self, count: int | None = None) -> Iterable[int]:
        epochs = range(self.n_epochs if count is None else count)
        if not self.verbose:
            return epochs
        from tqdm import tqdm

        return tqdm(epochs, type(self).__name__, unit="epoch")

    # Prediction

    @property
    def _fitted_data(self) -> ArrayTrainset:
        if self._fitted is None:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted. Call fit(trainset) first."
            )
        return self._fitted

    @property
    def _mean(self) -> float:
        return self._global_mean if self.biased else 0.0

    def _scores(self, users: NDArray, items: NDArray, times: NDArray | None = None) -> NDArray:
        times = np.full(len(users), np.nan) if times is None else times
        scores = np.empty(len(users))
        step = 2**16 // (self.qi.shape[1] + 16) + 1  # the gathered rows stay in the cache
        for start in range(0, len(users), step):
            part = slice(start, start + step)
            vectors, user_biases = self._user_side(users[part], times[part])
            others, item_biases = self._item_side(items[part])
            levels = self._mean + user_biases.astype(float) + item_biases
            scores[part] = levels + numeric(self.qi.dtype).row_dots(vectors, others)
        return scores

    def default_prediction(self) -> float:
        return self._global_mean

    def estimate(self, u: Any, i: Any) -> float | tuple[float, dict]:
        """The estimate for inner ids, as in Surprise."""
        data = self._fitted_data
        if not (type(u) is type(i) is int and 0 <= u < len(self.bu) and 0 <= i < len(self.bi)):
            u, i = (u if data.knows_user(u) else UNKNOWN), (i if data.knows_item(i) else UNKNOWN)
        if self._timed:
            score = self._scores(np.array([u]), np.array([i]), np.array([_query_time.get()])).item()
        elif u >= 0 and i >= 0:
            score = self._mean + self.bu.item(u) + self.bi.item(i)
            score += numeric(self.qi.dtype).dot(self._user_vector(u), self.qi[i])
        else:
            score = (
                self._mean + (self.bu.item(u) if u >= 0 else 0) + (self.bi.item(i) if i >= 0 else 0)
            )
        est, details = self._present(u, i, score)
        if details:
            return float(est), {key: float(value) for key, value in details.items()}
        if not self.biased and (u < 0 or i < 0):
            raise PredictionImpossible(_IMPOSSIBLE)
        return est

    def predict(
        self,
        uid: Hashable,
        iid: Hashable,
        r_ui: float | None = None,
        clip: bool = True,
        verbose: bool = False,
        timestamp: Any = None,
    ) -> Prediction:
        """As in Surprise. `timestamp` is Unix seconds or a date; by default, that of `r_ui`."""
        user_ids, item_ids = self._fitted_data.ids
        u, i = user_ids.find(uid), item_ids.find(iid)
        token = None
        if self._timed:
            timestamp = getattr(r_ui, "timestamp", None) if timestamp is None else timestamp
            token = _query_time.set(to_seconds(timestamp))
        try:
            est = self.estimate(u if u >= 0 else f"UKN__{uid}", i if i >= 0 else f"UKN__{iid}")
            est, details = est if isinstance(est, tuple) else (est, {})
            details["was_impossible"] = False
        except PredictionImpossible as error:
            est, details = self.default_prediction(), {"was_impossible": True, "reason": str(error)}
        finally:
            if token:
                _query_time.reset(token)
        if clip:
            low, high = self._clip_range()
            est = low if est < low else high if est > high else est
        prediction = Prediction(uid, iid, r_ui, est, details)
        if verbose:
            print(prediction)
        return prediction

    def _is_customized(self) -> bool:
        """Whether a user's subclass predicts in its own way."""
        return any(
            getattr(getattr(self, name), "__func__", None) is not getattr(Model, name)
            for name in ("estimate", "predict", "default_prediction")
        )

    def test(self, testset: Iterable, verbose: bool = False) -> list[Prediction]:
        """`predict` for each (user, item, rating), in one batch."""
        ids = self._fitted_data.ids
        if verbose or self._is_customized():
            return AlgoBase.test(self, testset, verbose)
        rows = as_testset(testset)
        users, items, times = objects.read_testset(rows, *ids)
        estimates, details = self._present(users, items, self._scores(users, items, times))
        always_possible = self.biased or bool(details)
        impossible = np.flatnonzero(((users < 0) | (items < 0)) & (not always_possible))
        estimates[impossible] = self.default_prediction()
        estimates = estimates.clip(*self._clip_range())
        predictions = objects.make_predictions(Prediction, rows, estimates, details)
        for k in impossible.tolist():
            predictions[k].details.update(was_impossible=True, reason=_IMPOSSIBLE)
        return predictions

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
        """The best n (item, unclipped score) pairs. An unknown user gets the most rated items."""
        offer = ranking.Offer(self, n, include_seen, candidates, exclude, timestamp)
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
        """`recommend` for every user, or for `users`, as columns user, item, score and rank."""
        offer = ranking.Offer(self, n, include_seen, candidates, exclude, timestamp)
        return offer.as_frame(users)

    def similar_items(self, iid: Hashable, n: int = 10) -> list[tuple[Hashable, float]]:
        """The n (item, cosine) pairs whose factors point most nearly the same way."""
        return ranking.similar(self, ITEMS, iid, n)

    def similar_users(self, uid: Hashable, n: int = 10) -> list[tuple[Hashable, float]]:
        """The n (user, cosine) pairs whose vectors point most nearly the same way."""
        return ranking.similar(self, USERS, uid, n)

    def get_neighbors(self, iid: int, k: int) -> list[int]:
        """As in Surprise: inner ids of users, or of items if sim_options["user_based"] is False."""
        side = USERS if self.sim_options["user_based"] else ITEMS
        return ranking.nearest(self, side, iid, k)[0].tolist()

    def fold_in(self, uid: Hashable, ratings: Iterable[tuple[Hashable, float]]) -> list:
        """Adds a user, or updates one, from (item, rating) pairs. Returns the unknown items."""
        return folding.fold_in(self, USERS, uid, ratings)

    def fold_in_item(self, iid: Hashable, ratings: Iterable[tuple[Hashable, float]]) -> list:
        """Adds an item, or updates one, from (user, rating) pairs. Returns the unknown users."""
        return folding.fold_in(self, ITEMS, iid, ratings)

    def explain(self, uid: Hashable, iid: Hashable) -> explanation.Explanation:
        """Splits the item's score among the items that the user rated."""
        return explanation.explain(self, uid, iid)

    def save(self, path: str | os.PathLike) -> None:
        """Writes one file for `surprise_mf.load`. An existing one is replaced only on success."""
        storage.save(self, path)
