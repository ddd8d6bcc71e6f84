"""Splitters by time and by id, and the folds that an evaluation runs on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from surprise import Dataset, Trainset
from surprise.model_selection import (
    KFold,
    LeaveOneOut,
    PredefinedKFold,
    RepeatedKFold,
    ShuffleSplit,
)
from surprise.model_selection.split import get_cv
from surprise.utils import get_rng

from ..checks import fraction, integer, one_of, optional, requiring
from ..data.dataset import ArrayDataset, KeepsTimes, meaning_of
from ..data.table import Table
from ..data.times import to_seconds

Fold = tuple[Trainset, list]
check_dataset = requiring("a Dataset, as from load_ratings", lambda data: isinstance(data, Dataset))


class Splitter:
    """What Surprise's tools ask of a splitter. A subclass says which rows are in each fold."""

    n_splits = 1

    def get_n_folds(self) -> int:
        """The number of folds that `split` yields."""
        return self.n_splits

    def holding_out(self, test_size: float) -> "Splitter":
        """A splitter of the same kind with one fold, for `tune` to keep from its search."""
        return self

    def _masks(self, table: Table) -> Iterator[tuple[NDArray, NDArray]]:
        raise NotImplementedError

    def _times(self, table: Table) -> NDArray:
        if table.times is None or np.isnan(table.times).any():
            raise ValueError(
                f"{type(self).__name__} needs a timestamp on every rating. Load data that has a "
                "time column with load_ratings."
            )
        return table.times

    def split(self, data: Dataset) -> Iterator[Fold]:
        """Yields a trainset and a testset for each fold. Rows keep their order."""
        rows = list(data.raw_ratings)
        timed = KeepsTimes(*meaning_of(data))  # a stock dataset drops times
        for masks in self._masks(Table.from_raw_ratings(rows)):
            train, test = ([rows[k] for k in np.flatnonzero(mask).tolist()] for mask in masks)
            yield timed.construct_trainset(train), timed.construct_testset(test)


@dataclass
class TimeSplit(Splitter):
    """Tests on each of the last periods, and trains on all that came before it.

    Ratings with the same timestamp stay on one side, so every training rating is earlier than
    every test rating.

    Args:
        n_splits: The number of periods. Default: None, which is 5.
        test_size: Each period's share of the ratings. Default: 1 / (n_splits + 1).
        at: A date or Unix seconds. It makes one fold instead, which tests on all from then on.

    Example:
        >>> from surprise.model_selection import cross_validate
        >>> from surprise_mf import SVD, TimeSplit, make_ratings
        >>> results = cross_validate(SVD(), make_ratings(), cv=TimeSplit(3))
    """

    n_splits: int = None  # type: ignore[assignment]
    test_size: float | None = None
    at: Any = None

    def __post_init__(self) -> None:
        if self.at is not None and (self.n_splits not in (None, 1) or self.test_size is not None):
            raise ValueError("at makes one fold, so leave n_splits and test_size out.")
        if self.n_splits is None:
            self.n_splits = 5 if np.isnan(to_seconds(self.at)) else 1
        integer(1)("n_splits", self.n_splits)
        optional(fraction)("test_size", self.test_size)
        if self.n_splits * (self.test_size or 0) >= 1:
            raise ValueError("n_splits * test_size must be below 1, to leave ratings to train on.")

    def holding_out(self, test_size: float) -> Splitter:
        if self.at is not None:
            raise ValueError("tune makes its own split by time. Pass TimeSplit without at.")
        return TimeSplit(1, test_size)

    def _masks(self, table: Table) -> Iterator[tuple[NDArray, NDArray]]:
        times, share = self._times(table), self.test_size or 1 / (self.n_splits + 1)
        wanted = np.round(len(times) * (1 - share * np.arange(self.n_splits, 0, -1))).astype(int)
        cuts = [*np.sort(times)[wanted.clip(max=len(times) - 1)].tolist(), np.inf]
        if self.at is not None:
            cuts[0] = to_seconds(self.at)
            if not times.min() < cuts[0] <= times.max():
                raise ValueError(f"at={self.at!r} leaves no rating before it, or none after it.")
        if cuts[0] == times.min() or len(set(cuts)) < len(cuts):
            raise ValueError(
                f"There are too few distinct timestamps for {self.n_splits} split(s) of this size."
            )
        for start, stop in pairwise(cuts):
            yield times < start, (times >= start) & (times < stop)


@dataclass
class LeaveLastOut(Splitter):
    """One fold that tests on each user's latest events, and trains on the rest.

    Of events with the same time, the later row counts as later. A user with no more than n events
    is only trained on.

    Args:
        n: How many of each user's events to test on. Default: 1.

    Example:
        >>> from surprise_mf import IALS, LeaveLastOut, cross_validate_ranking, make_ratings
        >>> results = cross_validate_ranking(IALS(), make_ratings(), cv=LeaveLastOut())
    """

    n: int = 1

    def __post_init__(self) -> None:
        integer(1)("n", self.n)

    def _masks(self, table: Table) -> Iterator[tuple[NDArray, NDArray]]:
        order, counts = np.lexsort((self._times(table), table.users)), np.bincount(table.users)
        from_end = np.repeat(counts.cumsum(), counts) - np.arange(len(order))
        is_test = np.empty(len(order), bool)
        is_test[order] = (from_end <= self.n) & np.repeat(counts > self.n, counts)
        if not is_test.any():
            raise ValueError(f"No user has more than {self.n} event(s), so none can be left out.")
        yield ~is_test, is_test


@dataclass
class ColdSplit(Splitter):
    """Tests on items, or on users, that have no rating in training: a measure of their features.

    Each fold holds out all ratings of its own random share of them. To rank the new items among
    themselves, give the ranking measures `candidates="new"`.

    Args:
        side: "items" or "users". Default: "items".
        n_splits: The number of folds. Default: 5.
        test_size: Each fold's share of the items or users. Default: 1 / n_splits, or 0.2 for one.
        random_state: A seed or a RandomState. Default: None.

    Example:
        >>> from surprise.model_selection import cross_validate
        >>> from surprise_mf import ALS, ColdSplit, make_ratings
        >>> results = cross_validate(ALS(), make_ratings(), cv=ColdSplit("users", 3))
    """

    side: str = "items"
    n_splits: int = 5
    test_size: float | None = None
    random_state: int | np.random.RandomState | None = None

    def __post_init__(self) -> None:
        one_of("items", "users")("side", self.side)
        integer(1)("n_splits", self.n_splits)
        optional(fraction)("test_size", self.test_size)
        if self.n_splits * (self.test_size or 0) > 1:
            raise ValueError("n_splits * test_size must be at most 1, since folds do not overlap.")

    def holding_out(self, test_size: float) -> Splitter:
        return ColdSplit(self.side, 1, test_size, self.random_state)

    def _masks(self, table: Table) -> Iterator[tuple[NDArray, NDArray]]:
        owners = table.items if self.side == "items" else table.users
        share = self.test_size or (1 / self.n_splits if self.n_splits > 1 else 0.2)
        places = get_rng(self.random_state).permutation(count := owners.max() + 1)[owners]
        cuts = np.round(np.arange(self.n_splits + 1) * share * count)
        if not 0 < np.diff(cuts).min() < count:
            raise ValueError(f"{count} {self.side} are too few for {self.n_splits} such split(s).")
        for start, stop in pairwise(cuts):
            is_test = (places >= start) & (places < stop)
            yield ~is_test, is_test


class _ByPair(KeepsTimes):
    """Shows a splitter one row for each pair, and puts all rows of that pair on the same side."""

    def __init__(self, data: Dataset, table: Table) -> None:
        super().__init__(*meaning_of(data))
        self.raw_ratings = table.merged("sum").to_raw_ratings()
        self._rows = defaultdict(list)
        for row in data.raw_ratings:
            self._rows[row[0], row[1]].append(row)

    def _repeated(self, pairs: Any) -> list:
        return [row for pair in pairs for row in self._rows[pair[0], pair[1]]]

    def construct_trainset(self, raw_trainset: Any) -> Any:
        return super().construct_trainset(self._repeated(raw_trainset))

    def construct_testset(self, raw_testset: Any) -> list[tuple]:
        return super().construct_testset(self._repeated(raw_testset))


def folds_of(data: Dataset, cv: Any, without_zeros: bool) -> Iterator[Fold]:
    """The folds of `cv`. A random split keeps the repeats of a pair together."""
    check_dataset("data", data)
    if hasattr(data, "folds_files"):
        if not (cv is None or isinstance(cv, PredefinedKFold)):
            raise ValueError(
                "This data is already split into files. Leave cv out, or pass PredefinedKFold()."
            )
        return PredefinedKFold().split(data)
    if isinstance(cv, PredefinedKFold):
        raise ValueError("PredefinedKFold needs data from load_ratings((train_file, test_file)).")
    cv = get_cv(cv)
    is_arrays = isinstance(data, ArrayDataset)
    table = data.first_table() if is_arrays else Table.from_raw_ratings(list(data.raw_ratings))
    if without_zeros and 0 < np.count_nonzero(table.ratings) < len(table):
        table = table.select(table.ratings != 0).renumbered()
        data = ArrayDataset(table, *meaning_of(data))
    if isinstance(cv, KFold | RepeatedKFold | ShuffleSplit | LeaveOneOut) and table.has_repeats():
        data = _ByPair(data, table)
    return cv.split(data)
