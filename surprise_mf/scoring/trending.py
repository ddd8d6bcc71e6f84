"""The scorer of Trending."""

import numpy as np
from numpy.typing import NDArray

from ..data.overlay import Array
from ..data.rows import Rows
from ..data.table import ITEMS
from ..data.trainset import ArrayTrainset
from .fields import Axis, saved
from .implicit import ImplicitScorer
from .scorer import State


def decayed(times: NDArray, now: float, half_life: float) -> NDArray:
    """What events at these times still count. All three are in seconds."""
    return np.exp2((times.astype(float) - now) / half_life)


class TrendScorer(ImplicitScorer, kind="trend"):
    """An item's trend counts its likes, each halved for every `half_life` before `now`.

    By itself this class has no factors, and its biases are the trends.
    """

    trends: Array = saved("_trends", Axis.ITEMS, dtype=float)
    half_life: float = saved("_half_life", dtype=float)
    now: float = saved("_now", dtype=float)

    def check(self) -> None:
        super().check()
        if self.half_life <= 0:
            raise ValueError("its half-life is not above 0")

    def scores_for_unknown(self, data: ArrayTrainset) -> NDArray:
        return self.cached("trends", self.trends, np.asarray)

    def trend_of(self, data: ArrayTrainset, item: int) -> float:
        """The trend of an item whose likes in `data` may have changed."""
        _, values, times = data.history(ITEMS, item)
        assert times is not None
        return float(decayed(times[values > self.like_above], self.now, self.half_life).sum())

    def relinked(
        self, data: ArrayTrainset, item: int, state: State, features: Rows | None
    ) -> State:
        return state | dict.fromkeys(["trends", "bi"], self.trend_of(data, item))
