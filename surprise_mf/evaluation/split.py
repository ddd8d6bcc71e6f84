"""A chronological splitter."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from surprise import Dataset, Trainset

from ..data.dataset import KeepsTimes
from ..data.table import Table
from ..parameters import fraction, integer, optional


@dataclass
class TimeSplit:
    """Tests on each of the last `n_splits` periods, and trains on all that came before it.

    Ratings with the same timestamp stay on one side, so every training rating is earlier than
    every test rating.

    Args:
        n_splits: The number of periods. Default: 5.
        test_size: Each period's share of the ratings. Default: 1 / (n_splits + 1).

    Example:
        >>> from surprise.model_selection import cross_validate
        >>> from surprise_mf import SVD, TimeSplit, make_ratings
        >>> results = cross_validate(SVD(), make_ratings(), cv=TimeSplit(3))
    """

    n_splits: int = 5
    test_size: float | None = None

    def __post_init__(self) -> None:
        integer(1)("n_splits", self.n_splits)
        optional(fraction)("test_size", self.test_size)
        if self.n_splits * (self.test_size or 0) >= 1:
            raise ValueError("n_splits * test_size must be below 1, to leave ratings to train on.")

    def get_n_folds(self) -> int:
        return self.n_splits

    def split(self, data: Dataset) -> Iterator[tuple[Trainset, list]]:
        timed = KeepsTimes(data.reader)  # a stock dataset would drop them
        for train, test in self.split_raw(data):
            yield timed.construct_trainset(train), timed.construct_testset(test)

    def split_raw(self, data: Dataset) -> Iterator[tuple[list, list]]:
        rows = list(data.raw_ratings)
        times = Table.from_raw_ratings(rows).times
        if times is None or np.isnan(times).any():
            raise ValueError(
                "TimeSplit needs a timestamp on every rating. Load data that has a time column "
                "with load_ratings."
            )
        order = np.argsort(times, kind="stable")
        times, share = times[order], self.test_size or 1 / (self.n_splits + 1)
        wanted = np.round(len(rows) * (1 - share * np.arange(self.n_splits, 0, -1))).astype(int)
        cuts = [*np.searchsorted(times, times[wanted.clip(max=len(rows) - 1)]).tolist(), len(rows)]
        if cuts[0] == 0 or len(set(cuts)) < len(cuts):
            raise ValueError(
                f"There are too few distinct timestamps for {self.n_splits} split(s) of this size."
            )
        for start, stop in pairwise(cuts):
            # Rows keep the order that they have in the data.
            train, test = (
                [rows[k] for k in np.sort(part).tolist()]
                for part in (order[:start], order[start:stop])
            )
            yield train, test
