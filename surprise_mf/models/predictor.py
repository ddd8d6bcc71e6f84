"""The calls that predict ratings, as Surprise's tools and its subclasses make them."""

from collections.abc import Hashable, Iterable
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray
from surprise import AlgoBase, Prediction, PredictionImpossible

from ..data.ids import UNKNOWN
from ..data.times import seconds_for_pairs, to_seconds
from ..io.arguments import id_list
from ..io.load import as_testset
from ..serving import predicting
from .base import BaseModel

# How the time of a prediction gets past a subclass's estimate(u, i) to ours.
_query_time: ContextVar[float] = ContextVar("query_time", default=np.nan)


class Predictor(BaseModel):
    """Predicts from the fitted value or, if a subclass has its own `estimate`, through that."""

    @property
    def has_own_code(self) -> bool:
        """Whether a subclass predicts in its own way, so that pairs cannot be scored in batches."""
        kind, own = type(self), self.__dict__
        return (
            kind.estimate is not Predictor.estimate
            or kind.predict is not Predictor.predict
            or kind.default_prediction is not Predictor.default_prediction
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
            timestamp: Unix seconds or a date, for models with time terms. Others refuse it. By
                default, the time that `r_ui` carries.
        """
        if self._fitted is None and "trainset" in vars(self) and timestamp is None:
            return AlgoBase.predict(self, uid, iid, r_ui, clip, verbose)
        fitted, time = self._fitted or self.fitted, np.nan
        if fitted.scorer.timed:
            time = to_seconds(getattr(r_ui, "timestamp", None) if timestamp is None else timestamp)
        elif timestamp is not None:
            fitted.check_time(timestamp)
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
