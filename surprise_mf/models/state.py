"""Keeps a model's fitted value, and shows its arrays as attributes, as Surprise does."""

import os
import threading
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..kernels.threads import in_worker
from ..scoring.fitted import Fitted
from ..scoring.patched import Patched


class NotFittedError(ValueError, AttributeError):
    """The model was asked for something that only `fit` can give it."""


class _Writers:
    """The lock that writers hold. It is shared, since copies of a model share their journals."""

    def __init__(self) -> None:
        self.lock = threading.RLock()


writers = _Writers()
if hasattr(os, "register_at_fork"):  # the thread that holds the lock may not exist in the child
    os.register_at_fork(after_in_child=writers.__init__)  # type: ignore[misc]
_this_thread = threading.local()


def _is_attribute(fitted: Fitted, name: str) -> bool:
    storage = fitted.scorer.storage.get(name)
    return storage is not None and not storage.name.startswith("_")


class FittedState:
    """One reference to a fitted value. Readers take it once, and writers swap it under the lock."""

    _fitted: Fitted | None = None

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
            vars(self)["_fitted"] = value
            for name in "trainset", "pu", "qi", "bu", "bi":  # left by AlgoBase.fit or a subclass
                vars(self).pop(name, None)
        if self in getattr(_this_thread, "fits", ()):
            _this_thread.fits[self] = value

    def _remember_fit(self, value: Fitted) -> None:
        """Under joblib's threads, stock cross_validate fits one model on all folds at once."""
        if in_worker() and threading.current_thread() is not threading.main_thread():
            vars(_this_thread).setdefault("fits", WeakKeyDictionary())[self] = value

    def _fit_of_this_thread(self) -> Fitted | None:
        return getattr(_this_thread, "fits", {}).get(self, self._fitted)

    def __getattr__(self, name: str) -> Any:
        if name in ("fitted", "trainset", "pu", "qi", "bu", "bi"):
            FittedState.fitted.fget(self)  # type: ignore[attr-defined]
        if (fitted := self._fitted) is not None:
            if name == "trainset":
                return fitted.trainset
            if name in fitted.report:
                return fitted.report[name]
            if _is_attribute(fitted, name):
                array = getattr(fitted.scorer, name)
                array = self._settle(name) if isinstance(array, Patched) else array
                return fitted.scorer.sketch.lend(array) if name == "qi" else array
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _settle(self, name: str) -> Any:
        """Gives the scorer a plain array, so that the caller's edits to it take effect."""
        with writers.lock:
            fitted = self.fitted
            array = getattr(fitted.scorer, name)
            if isinstance(array, Patched) and array.length:
                array = array.settled()
                self.fitted = fitted._replace(scorer=fitted.scorer.changed(**{name: array}))
            return array.original if isinstance(array, Patched) else array

    def __setattr__(self, name: str, value: Any) -> None:
        with writers.lock:
            fitted = self._fitted
            if fitted is not None and name == "trainset":
                if value is not fitted.trainset:  # a subclass has begun to fit in its own way
                    vars(self).update(_fitted=None, trainset=value)
            elif fitted is not None and value is not None and _is_attribute(fitted, name):
                array = np.asarray(value, fitted.scorer.qi.dtype, order="C")
                if name == "qi":
                    fitted.scorer.sketch.watch(array)
                fitted = fitted._replace(scorer=fitted.scorer.changed(**{name: array}))
                vars(self).update(_fitted=fitted)
                vars(self).pop(name, None)
            else:
                super().__setattr__(name, value)
