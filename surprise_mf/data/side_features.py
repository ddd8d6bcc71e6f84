"""Matches a table of features to the ids of a trainset."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import is_integer, is_number
from .features import Encoding
from .ids import Ids, other_spelling
from .rows import Rows


class SideFeatures(NamedTuple):
    """One side's features. `ids` are the trainset's and then those that only the table has."""

    encoding: Encoding
    ids: Ids
    rows: Rows  # one for each id

    def only(self, is_kept: NDArray) -> Rows:
        """A row for each id that `is_kept` covers, which is empty where that is false."""
        return self.rows.take(np.where(is_kept, np.arange(len(is_kept)), -1))

    @classmethod
    def of(
        cls, name: str, frame: Any, trained: Ids, folded: Mapping | None = None
    ) -> "SideFeatures":
        """`name` is the parameter that gave the DataFrame. An id that it lacks has only gaps.

        `folded` has the features that fold-ins gave to trained ids, which replace the table's.
        """
        raws, folded = frame.index.tolist(), folded or {}
        inner = trained.find_all(raws)
        _check(name, frame, trained, int(np.sum(inner >= 0)))
        known, unrated = np.flatnonzero(inner >= 0), np.flatnonzero(inner < 0)
        added = [raws[k] for k in unrated.tolist()]
        if isinstance(trained[inner[known[0]]], str) != isinstance(raws[known[0]], str):
            added = list(map(other_spelling, added))  # so that a list has ids of one type
        elif is_integer(trained[inner[known[0]]]):
            added = [int(raw) if is_number(raw) and raw % 1 == 0 else raw for raw in added]
        places = np.full(len(trained), len(frame))
        places[inner[known]] = known

        encoding, rows = Encoding.fitted_to(frame)
        # Further rows: one for every id that the table lacks, and one for each folded id.
        known_cells = (
            {k: v for k, v in c.items() if k in encoding.columns} for c in folded.values()
        )
        parts = [rows, encoding.of_one({}), *map(encoding.of_one, known_cells)]
        starts = np.append(0, np.concatenate([part.counts() for part in parts]).cumsum())
        rows = Rows(starts, *(np.concatenate([part[k] for part in parts]) for k in (1, 2)))
        places[trained.find_all(folded)] = len(frame) + 1 + np.arange(len(folded))
        return cls(encoding, Ids(trained.raw + added), rows.take(np.append(places, unrated)))


def _check(name: str, frame: Any, trained: Ids, n_known: int) -> None:
    import pandas as pd

    if isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:
        for label, column in frame.items():
            could_be_ids = column.dtype.kind in "iu" or pd.api.types.is_string_dtype(column)
            if could_be_ids and column.is_unique and column.tolist() != frame.index.tolist():
                n_found = np.count_nonzero(trained.find_all(column.tolist()) >= 0)
                if n_found >= max(n_known, 0.9 * min(len(trained), len(frame))):
                    raise ValueError(
                        f"{name} seems to have its ids in a column. Call set_index({label!r}), or "
                        'rename_axis("id") if its row numbers are the ids.'
                    )
    if not n_known:
        raise ValueError(f"{name} describes none of the trainset's ids. Index it by raw id.")
    if frame.index.to_flat_index().hasnans:
        raise ValueError(f"{name} has a row without an id.")
    for kind, labels in ("id", frame.index), ("column", frame.columns.map(str)):
        if labels.has_duplicates:
            raise ValueError(
                f"{name} has the {kind} {labels[labels.duplicated()].tolist()[0]!r} twice."
            )
