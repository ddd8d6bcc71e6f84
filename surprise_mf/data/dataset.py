"""Surprise datasets that live in arrays."""

from functools import cached_property
from typing import Any

import numpy as np
from surprise import Dataset, Reader
from surprise.dataset import DatasetAutoFolds, DatasetUserFolds

from .table import Table, as_triples
from .trainset import ArrayTrainset


class KeepsTimes(Dataset):
    """The two constructors that splitters call. Stock's drop the timestamps and the kind."""

    def __init__(self, rating_scale: tuple[float, float], kind: str | None = None) -> None:
        self.reader, self.kind = Reader(rating_scale=rating_scale), kind

    def construct_trainset(self, raw_trainset: Any) -> ArrayTrainset:
        table = Table.from_raw_ratings(_as_list(raw_trainset))
        return ArrayTrainset(table, self.reader.rating_scale, self.kind)

    def construct_testset(self, raw_testset: Any) -> list[tuple]:
        return as_triples(_as_list(raw_testset))

    def first_table(self) -> Table:
        """All ratings, or those of the first training file."""
        raise NotImplementedError

    def summary(self) -> dict[str, Any]:
        """The numbers of ratings, users and items in `first_table`, and the span of its times."""
        return _summary_of(self.first_table())


def meaning_of(data: Dataset) -> tuple[tuple[float, float], str | None]:
    """The rating scale and the kind of any dataset, stock ones included."""
    return data.reader.rating_scale, getattr(data, "kind", None)


def _as_list(rows: Any) -> list:
    # Copying a long list of scattered tuples costs a cache miss for each.
    return rows if type(rows) is list else list(rows)


def _summary_of(table: Table) -> dict[str, Any]:
    """The sizes of the data, whether all ratings are the same, and its first and last day."""
    times = table.times
    ends = [] if times is None else [int(np.nanmin(times)), int(np.nanmax(times))]
    return {
        "ratings": len(table),
        "users": len(table.user_ids),
        "items": len(table.item_ids),
        "all_same": bool(table.ratings.min() == table.ratings.max()),
        "times": [str(np.datetime64(end, "s").astype("M8[D]")) for end in ends] or None,
    }


class ArrayDataset(KeepsTimes, DatasetAutoFolds):
    """`raw_ratings` is built on first use. From then on that list is the data, edits included."""

    def __init__(
        self,
        table: Table,
        rating_scale: tuple[float, float],
        kind: str | None = None,
        columns: str = "",
    ) -> None:
        KeepsTimes.__init__(self, rating_scale, kind)
        self.has_been_split = False
        self.columns = columns  # which columns of the source were read, in words
        self._table = table

    @cached_property
    def raw_ratings(self) -> list[tuple]:
        return self._table.to_raw_ratings()

    def build_full_trainset(self) -> ArrayTrainset:
        if "raw_ratings" in vars(self):
            return self.construct_trainset(self.raw_ratings)
        return ArrayTrainset(self._table, self.reader.rating_scale, self.kind)

    def first_table(self) -> Table:
        return self.build_full_trainset().table


class PredefinedDataset(KeepsTimes, DatasetUserFolds):
    """Pairs of train and test sources, for `PredefinedKFold`."""

    def __init__(
        self,
        folds_files: list[tuple],
        tables: dict[Any, Table],
        rating_scale: tuple[float, float],
        kind: str,
        columns: str,
    ) -> None:
        KeepsTimes.__init__(self, rating_scale, kind)
        self.folds_files, self.columns = folds_files, columns
        self._tables = tables

    def read_ratings(self, file_name: Any) -> list[tuple]:
        return self._tables[file_name].to_raw_ratings()

    def first_table(self) -> Table:
        return self._tables[self.folds_files[0][0]]
