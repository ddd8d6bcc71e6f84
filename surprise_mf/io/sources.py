"""Reads each kind of source into a Table."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..data.ids import Ids
from ..data.table import Table, narrowed
from ..kernels.threads import Team
from ..limits import MAX_RATING, MAX_RATINGS, require_memory
from .cells import BadCell, IdReader, read_ratings
from .dates import TimeReader
from .delimited import read_columns
from .layout import find_layout
from .roles import assign_roles, named_roles
from .text import naming

Blocks = Iterable[tuple[list, Sequence]]  # of columns, and the line or label of each row


def _extended(array: NDArray | None, more: NDArray) -> NDArray:
    """Grows in place where it can. Joining parts at the end would need the memory twice."""
    if array is None:
        return more.copy()
    array = array.astype(np.promote_types(array.dtype, more.dtype), copy=False)
    array.resize(len(array) + len(more), refcheck=False)
    array[-len(more) :] = more
    return array


@dataclass
class SourceReader:
    """Each method returns the table, and which columns it came from in words."""

    choices: dict[str, Any]
    text_options: dict[str, Any]
    decimal: str | None
    time_unit: str | None
    dayfirst: bool | None

    def file(self, path: Path) -> tuple[Table, str]:
        with naming(path):
            if path.suffix.lower() in (".parquet", ".pq"):
                return self._parquet(path)
            if re.search(
                r"\.(xlsx?|ods|jsonl?|mtx|bz2|xz|zst|7z|tar)(\.gz|\.zip)?$", path.name.lower()
            ):
                raise ValueError(
                    "save it as CSV, or read it with pandas or SciPy and pass the result."
                )
            layout = find_layout(path, **self.text_options)
            roles = assign_roles(layout.names, layout.sample, layout.width, self.choices)
            blocks = read_columns(path, layout, list(roles.values()))
            return self._convert(blocks, roles, layout.names, "line", layout.sep)

    def frame(self, frame: Any) -> tuple[Table, str]:
        if named_roles([name for name in frame.index.names if name not in frame.columns]):
            frame = frame.reset_index()
        roles, names = self._frame_roles(frame)
        blocks = [([frame.iloc[:, k] for k in roles.values()], frame.index)]
        return self._convert(blocks, roles, names, "row")

    def _frame_roles(self, frame: Any) -> tuple[dict[str, int], list | None]:
        if frame.empty:
            raise ValueError("the table has no rows.")
        names = list(frame.columns)
        sample = [list(map(str, row)) for row in frame.head(300).itertuples(index=False)]
        return assign_roles(names, sample, len(names), self.choices), names

    def _parquet(self, path: Path) -> tuple[Table, str]:
        from pyarrow.parquet import ParquetFile

        with ParquetFile(path) as file:
            head = next(file.iter_batches(300), None) or file.schema_arrow.empty_table()
            roles, names = self._frame_roles(head.to_pandas(ignore_metadata=True))
            wanted = [head.schema.names[k] for k in roles.values()]

            def blocks() -> Iterator[tuple[list, Sequence]]:
                done = 0
                for batch in file.iter_batches(2**21, columns=wanted):
                    yield (
                        [batch[name].to_pandas() for name in wanted],
                        range(done, done + len(batch)),
                    )
                    done += len(batch)

            return self._convert(blocks(), roles, names, "row")

    def _convert(
        self, blocks: Blocks, roles: dict[str, int], names: list | None, unit: str, sep: str = ""
    ) -> tuple[Table, str]:
        users, items = IdReader(), IdReader()
        readers: dict[str, Callable] = {
            "user": users,
            "item": items,
            "rating": partial(read_ratings, decimal=self.decimal, points_may_group=sep == ";"),
            "timestamp": TimeReader(self.time_unit, self.dayfirst),
        }

        def convert(role: str, column: Any, labels: Sequence) -> None:
            try:
                arrays[role] = _extended(arrays.get(role), readers[role](column))
            except BadCell as error:
                row, problem = error.args
                cell = column[row].as_py() if unit == "line" else column.iloc[[row]].tolist()[0]
                raise ValueError(
                    f"{unit} {labels[row]}, field {roles[role] + 1}: "
                    f"the {role} {cell!r:.60} {problem}."
                ) from None

        arrays: dict[str, NDArray] = {}
        count = 0
        with Team(None) as team:
            for columns, labels in blocks:
                count += len(labels)
                if count > MAX_RATINGS:
                    raise ValueError(f"there are more ratings than the limit of {MAX_RATINGS:,}.")
                require_memory(8 * count, "Loading these ratings", "Load a sample of them.")
                if len(labels):
                    team.map(
                        convert, [(*pair, labels) for pair in zip(roles, columns, strict=True)]
                    )
                del columns, labels  # before the next block is read
        if not count:
            raise ValueError("there are no rows.")
        table = Table(
            users.join(arrays["user"]),
            items.join(arrays["item"]),
            arrays["user"],
            arrays["item"],
            arrays["rating"] if "rating" in roles else np.ones(count, np.float32),
            arrays.get("timestamp"),
        )
        pa.default_memory_pool().release_unused()
        labelled = {role: repr(names[k]) if names else f"column {k}" for role, k in roles.items()}
        return table, ", ".join(f"{role} = {labelled[role]}" for role in readers if role in roles)


def read_matrix(matrix: Any) -> Table:
    """Row and column numbers are the ids. A sparse matrix's stored zeros are ratings."""
    if hasattr(matrix, "tocoo"):
        entries = matrix.tocoo()
        users, items, ratings = entries.row, entries.col, entries.data
    else:
        matrix = np.ma.filled(np.ma.asarray(matrix, float), np.nan).view(np.ndarray)
        if matrix.ndim != 2:
            raise ValueError(f"A rating matrix has two dimensions, not {matrix.ndim}.")
        if matrix.shape[1] in (3, 4) and all(
            len(np.unique(c)) > 20 and (c % 1 == 0).all() for c in matrix.T[:2]
        ):
            raise ValueError(
                "This looks like rows of user, item and rating: pass pandas.DataFrame(rows). If it "
                "is a user by item matrix, pass scipy.sparse.coo_array(matrix)."
            )
        users, items = np.nonzero((matrix != 0) & ~np.isnan(matrix))
        ratings = matrix[users, items]
    if not len(ratings):
        raise ValueError("The matrix holds no ratings.")
    if (wrong := ~(np.abs(ratings) <= MAX_RATING)).any():
        k = wrong.argmax()
        raise ValueError(
            f"row {users[k]}, column {items[k]}: the rating {ratings[k]} is not a finite number "
            f"within {MAX_RATING:g}."
        )
    import pandas as pd

    (users, uids), (items, iids) = pd.factorize(users), pd.factorize(items)
    ids = Ids(uids.tolist()), Ids(iids.tolist())
    ratings = narrowed(ratings.astype(float), np.float32)
    return Table(*ids, users.astype(np.intc), items.astype(np.intc), ratings)
