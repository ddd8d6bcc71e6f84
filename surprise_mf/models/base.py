"""Fits a model, keeps its fitted value, and shows that value's arrays as Surprise does."""

import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from surprise import AlgoBase, Dataset, Trainset

from ..checks import MAX_RATING, MAX_RATINGS
from ..data.ids import check_present
from ..data.overlay import Patched
from ..data.side_features import SideFeatures
from ..data.table import SIDE_NAMES, Table
from ..data.trainset import ArrayTrainset, warn_outside_scale
from ..io.descriptions import check_matches, read_features
from ..kernels.threads import ThreadPool, in_worker
from ..scoring.fitted import Fitted
from ..scoring.scorer import Scorer
from ..training.als.ials import rank_multiple
from ..training.context import FitContext
from ..training.features.unrated import with_unrated
from ..training.sequence.trending import in_order_of_time
from ..training.start import Start
from .parameters import Parameters

Self = TypeVar("Self", bound="BaseModel")
Change = Callable[[Fitted], Fitted]
UNSET = "unset"  # sim_options["user_based"] until the user says. As in Surprise, it counts as true.


class NotFittedError(ValueError, AttributeError):
    """The model was asked for something that only `fit` can give it."""


class _Writers:
    """The lock that writers hold. All models share it, so that they can be pickled."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        # For each fit that is running: its model, and the changes made to that model meanwhile.
        self.journals: dict[int, tuple[Any, list[Change]]] = {}

    @contextmanager
    def journal(self, model: Any) -> Iterator[list[Change]]:
        changes: list[Change] = []
        try:
            with self.lock:
                self.journals[id(changes)] = model, changes
            yield changes
        finally:
            with self.lock:
                self.journals.pop(id(changes), None)


writers = _Writers()
if hasattr(os, "register_at_fork"):  # the thread that holds the lock may not exist in the child
    os.register_at_fork(after_in_child=writers.__init__)  # type: ignore[misc]
_this_thread = threading.local()


def _is_attribute(fitted: Fitted, name: str) -> bool:
    storage = fitted.scorer.storage.get(name)
    return storage is not None and not storage.name.startswith("_")


def _checked_trainset(trainset: Any, task: str) -> ArrayTrainset:
    """The trainset in arrays, if a model can train on it."""
    if not isinstance(trainset, Trainset):
        steps = "data.build_full_trainset(), or one from a splitter"
        if not isinstance(trainset, Dataset):
            steps = "load_ratings(source).build_full_trainset()"
        kind = "Dataset" if isinstance(trainset, Dataset) else type(trainset).__name__
        raise TypeError(f"fit takes a Trainset, not a {kind}. Pass {steps}.")
    if trainset.n_ratings > MAX_RATINGS:
        raise ValueError(f"The trainset has more ratings than the limit of {MAX_RATINGS:,}.")
    data = ArrayTrainset.of(trainset)
    table = data.table
    if not data.n_ratings:
        raise ValueError("The trainset is empty. Check the source's rows and the split's sizes.")
    for side, ids in zip(SIDE_NAMES, data.ids, strict=True):
        check_present(side, ids.raw)
    lowest, highest = table.ratings.min(), table.ratings.max()
    if not -MAX_RATING <= lowest <= highest <= MAX_RATING:
        k = np.argmin(np.abs(table.ratings) <= MAX_RATING)
        uid, iid = table.user_ids.raw[table.users[k]], table.item_ids.raw[table.items[k]]
        raise ValueError(
            f"User {uid!r} rated item {iid!r} {table.ratings[k]}. Ratings must be finite, not NaN, "
            f"and within {MAX_RATING:g}: drop or correct such rows."
        )
    warn_outside_scale(lowest, highest, data.rating_scale, stacklevel=5)
    if lowest == highest and task == "ratings":
        warnings.warn(
            f"Every rating is {lowest:g}, so a rating model can only predict that number. To rank "
            "items from clicks or purchases, use an implicit model: NeighborIALS, IALS or RankALS.",
            stacklevel=4,
        )
    return data.compacted()


class BaseModel(Parameters, AlgoBase):
    """One reference to a fitted value. Readers take it once, and writers swap it under the lock."""

    task: ClassVar[str] = "ratings"  # what the model is for: "ratings" or "lists"
    needs_order: ClassVar[bool] = False  # whether it trains on events in order of time
    default_epochs: ClassVar[int] = 0
    default_factors: ClassVar[int] = 0
    _fitted: Fitted | None = None

    def __post_init__(self) -> None:
        AlgoBase.__init__(self, sim_options={"user_based": UNSET})
        self._said: set[str] = set()  # copies share it, so that all folds warn once between them
        self._check_parameters()

    @classmethod
    def ranges(cls, data: ArrayTrainset) -> dict[str, Any]:
        """What `tune` searches on this data: a list or a SciPy distribution for each parameter."""
        return {}

    def _train(self, context: FitContext) -> Scorer:
        raise NotImplementedError

    def _read_feedback(self) -> list[Table]:
        return []

    def _read_features(self, data: ArrayTrainset) -> tuple[SideFeatures | None, ...]:
        features: list[SideFeatures | None] = [None, None]
        for side, ids in enumerate(data.ids):
            name = f"{SIDE_NAMES[side]}_features"
            if name in self.__dataclass_fields__ and (frame := getattr(self, name)) is not None:
                frame = read_features(frame, SIDE_NAMES[side], ids)
                folded = {raw: v for (own, raw), v in data.folded_features.items() if own == side}
                features[side] = SideFeatures.of(name, frame, ids, folded)
                check_matches(name, frame.index, ids)
        return tuple(features)

    def _usual_sizes(self, data: ArrayTrainset) -> tuple[int, int]:
        """The defaults of n_factors and n_epochs for a fresh fit."""
        follows_data = self.task == "lists" and self.n_factors is None
        return self.default_factors * (
            rank_multiple(data) if follows_data else 1
        ), self.default_epochs

    def _sizes(self, data: ArrayTrainset, start: Start | None) -> tuple[int, int]:
        """n_factors and n_epochs, with neither left as None."""
        n_factors, n_epochs = self._usual_sizes(data)
        if start:
            n_factors, n_epochs = start.scorer.n_factors, max(1, n_epochs // 6)
            if self.n_factors not in (None, n_factors):
                raise ValueError(
                    f"start_from has {n_factors} factors, but n_factors is {self.n_factors}."
                )
        return (
            n_factors if self.n_factors is None else self.n_factors,
            n_epochs if self.n_epochs is None else self.n_epochs,
        )

    def _start_from(self, earlier: Any, data: ArrayTrainset, features: tuple) -> Start:
        is_related = isinstance(earlier, type(self)) or isinstance(self, type(earlier))
        if not (isinstance(earlier, BaseModel) and is_related):
            name = type(self).__name__
            raise TypeError(f"start_from must be a fitted {name}, not {type(earlier).__name__}.")
        for side, encoding, own in zip(SIDE_NAMES, earlier.fitted.encodings, features, strict=True):
            if encoding and not own:
                raise ValueError(f"start_from has {side}_features. Give this model those as well.")
        return Start.of(earlier.fitted, data)

    def fit(self: Self, trainset: Trainset, start_from: "BaseModel | None" = None) -> Self:
        """Trains, and returns the model. The trainset is never changed.

        Until training has finished, the model keeps answering from its previous state. What other
        threads fold in or forget meanwhile is then applied to the new state too.

        Args:
            trainset: From `data.build_full_trainset()`, or from a splitter.
            start_from: A fitted or loaded model of the same class to continue from, which may be
                this one. Users and items are matched by raw id. An n_epochs of None then
                takes a sixth of the usual epochs. By default, training starts afresh.
        """
        with writers.journal(self) as changes:
            fitted = self._trained(trainset, start_from)
            with writers.lock:
                for change in changes:
                    try:
                        fitted = change(fitted)
                    except ValueError as error:
                        message = f"A change made during the fit does not suit its data. {error}"
                        warnings.warn(message, stacklevel=2)
                # Under joblib's threads, stock cross_validate fits one model on all folds at once.
                if in_worker() and threading.current_thread() is not threading.main_thread():
                    vars(_this_thread).setdefault("fits", WeakKeyDictionary())[self] = fitted
                self.fitted = fitted
        return self

    def _trained(self, trainset: Trainset, start_from: Any) -> Fitted:
        name = type(self).__name__
        if hasattr(type(self), "sgd"):
            raise TypeError(
                f"{name} defines sgd, which the compiled training loop cannot call. Override fit "
                "and estimate instead, or subclass Surprise's own model."
            )
        self._check_parameters()
        data, feedback = _checked_trainset(trainset, self.task), self._read_feedback()
        data = in_order_of_time(data, name) if self.needs_order else data
        features = self._read_features(data)
        start = None if start_from is None else self._start_from(start_from, data, features)
        with ThreadPool(self.n_threads) as pool, np.errstate(over="ignore", invalid="ignore"):
            data.group(pool)
            n_factors, n_epochs = self._sizes(data, start)
            context = FitContext(
                name=name,
                data=data,
                n_factors=n_factors,
                n_epochs=n_epochs,
                dtype=np.dtype(self.dtype),
                random_state=self.random_state,
                pool=pool,
                verbose=self.verbose,
                feedback=feedback,
                features=features,
                start=start,
            )
            context.choose(n_factors=n_factors, n_epochs=n_epochs)
            fitted = Fitted(self._train(context), data, trainset, feedback, context.report)
            fitted = with_unrated(fitted, features) if any(features) else fitted
        try:
            fitted.check(values=True)
        except ValueError as error:
            raise FloatingPointError(
                f"{name} overflowed on these ratings. Scale them down, raise the penalty, or set "
                "dtype=np.float64."
            ) from error
        self._warn_once(context.warnings + self._lost_features(features))
        return fitted

    def _lost_features(self, features: tuple) -> list[str]:
        before = self._fitted.encodings if self._fitted else (None, None)
        return [
            f"This fit has no {side}_features, though the last one had. A saved model does not "
            "hold that table, so set it again after loading."
            for side, encoding, own in zip(SIDE_NAMES, before, features, strict=True)
            if encoding and not own
        ]

    def _warn_once(self, messages: list[str]) -> None:
        said = self.__dict__.setdefault("_said", set())  # a subclass may skip __post_init__
        for message in messages:
            if message not in said:
                warnings.warn(message, stacklevel=1)  # from one place, so a search shows it once
                said.add(message)

    # The fitted value

    @property
    def fitted(self) -> Fitted:
        """The model's state as a value that never changes: its ids, history and scorer."""
        if self._fitted is None:
            own_fit = " A subclass's fit must call super().fit, unless it has its own estimate."
            advice = own_fit if "trainset" in vars(self) else " Call fit(trainset) first."
            raise NotFittedError(f"This {type(self).__name__} is not fitted.{advice}")
        return self._fitted

    @fitted.setter
    def fitted(self, value: Fitted) -> None:
        with writers.lock:
            self.__dict__["_fitted"] = value
            for name in "trainset", "pu", "qi", "bu", "bi":  # left by AlgoBase.fit or a subclass
                self.__dict__.pop(name, None)
        if self in getattr(_this_thread, "fits", ()):
            _this_thread.fits[self] = value

    def _write(self, change: Change) -> None:
        """Changes the fitted value, and also that of any fit that is running."""
        with writers.lock:
            fitted = change(self.fitted)
            for model, changes in writers.journals.values():
                if model is self:
                    changes.append(change)
            self.fitted = fitted

    def _fit_of_this_thread(self) -> Fitted | None:
        return getattr(_this_thread, "fits", {}).get(self, self._fitted)

    def __getattr__(self, name: str) -> Any:
        if name in ("fitted", "trainset", "pu", "qi", "bu", "bi"):
            BaseModel.fitted.fget(self)  # type: ignore[attr-defined]
        if (fitted := self._fitted) is not None:
            if name == "trainset":
                return fitted.trainset
            if name in fitted.report:
                return fitted.report[name]
            if _is_attribute(fitted, name):
                return self._array(name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _array(self, name: str) -> Any:
        """The scorer's own array, so that edits to it take effect."""
        if isinstance(array := getattr(self.fitted.scorer, name), Patched):
            with writers.lock:
                self.fitted = self.fitted.compacted()
                array = getattr(self.fitted.scorer, name)
        if name == "qi":  # lists read a compact copy of it, which an edit would not reach
            array = array.view()
            array.flags.writeable = False
        return array

    def __setattr__(self, name: str, value: Any) -> None:
        with writers.lock:
            fitted = self._fitted
            if fitted is not None and name == "trainset":
                if value is not fitted.trainset:  # a subclass has begun to fit in its own way
                    self.__dict__.update(_fitted=None, trainset=value)
            elif fitted is not None and value is not None and _is_attribute(fitted, name):
                array = np.asarray(value, fitted.scorer.qi.dtype, order="C")
                array = array.copy() if name == "qi" else array
                fitted = fitted._replace(scorer=fitted.scorer.changed(**{name: array}))
                self.__dict__.update(_fitted=fitted)
                self.__dict__.pop(name, None)
            else:
                super().__setattr__(name, value)
