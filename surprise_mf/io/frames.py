"""Tables in memory: DataFrames, Arrow streams, lists of rows and matrices."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .arguments import is_table
from .options import ROLES, Options
from .raw_table import SAMPLE, Column, RawTable, plain
from .roles import looks_like_grid, named_roles


def from_frame(frame: Any) -> RawTable:
    """A pandas DataFrame. Levels of its index that have a role become columns."""
    if frame.columns.nlevels == 2 and frame.columns.get_level_values(0).nunique() == 1:
        frame = frame.droplevel(0, axis=1)  # as DataFrame.pivot leaves it
    levels = [name for name in frame.index.names if name not in frame.columns]
    if frame.columns.name is None and named_roles(levels):
        frame = frame.reset_index()

    def column(k: int, n: int | None) -> Column:
        cells = frame.iloc[:n, k]
        if cells.dtype == object or cells.dtype.name.startswith(("category", "Sparse")):
            cells = cells.astype(object).infer_objects()
        if cells.dtype.name.startswith("period"):
            cells = cells.dt.to_timestamp()
        if cells.dtype.kind in "Oc" and not hasattr(cells.array, "__arrow_array__"):
            return cells.to_numpy(object)
        return plain(pa.array(cells, from_pandas=True))

    is_numbered = list(frame.columns) == list(range(frame.shape[1])) and not frame.columns.name
    names = None if is_numbered else list(frame.columns)
    return RawTable(names, frame.shape[1], column, frame.index, row_labels=frame.index)


class _Cells:
    """Names an entry of a matrix by its row and column, when an error asks for it."""

    def __init__(self, rows: Any, columns: Any) -> None:
        self.rows, self.columns = rows, columns

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, k: int) -> str:
        return f"{self.rows[k]}, column {self.columns[k]}"


def from_matrix(matrix: Any, options: Options) -> RawTable:
    """Row and column numbers are the ids. A sparse matrix's stored zeros are ratings."""
    if np.iscomplexobj(matrix):
        raise ValueError("Ratings cannot be complex numbers.")
    if hasattr(matrix, "tocoo"):
        entries = matrix.tocoo()
        users, items, ratings = entries.row, entries.col, entries.data
    else:
        matrix = np.ma.filled(np.ma.asarray(matrix, float), np.nan).view(np.ndarray)
        if matrix.ndim != 2:
            raise ValueError(f"A rating matrix has two dimensions, not {matrix.ndim}.")
        matrix = matrix[:, options["skip_columns"] or 0 :]
        sample = [[f"{cell:.16g}" for cell in column] for column in matrix[:SAMPLE, :4].T]
        could_be_ids = 2 <= matrix.shape[1] <= 4 and all(map(str.isdecimal, sample[0] + sample[1]))
        if could_be_ids and not options["layout"] and not looks_like_grid(sample):
            raise ValueError(
                'This could be rows of user, item and rating, or a matrix. Set layout="rows" or '
                'layout="grid".'
            )
        users, items = np.nonzero(
            ~np.isnan(matrix) & ((matrix != 0) | (options["missing"] is not None))
        )
        ratings = matrix[users, items]
        options.check_unrated(np.append(ratings, [0] * bool((matrix == 0).any())))
    part = RawTable.of(list(ROLES[:3]), [users, items, ratings.astype(float)], _Cells(users, items))
    part.described = "user = row, item = column"
    return part


def from_memory(source: Any, options: Options) -> Iterator[RawTable]:
    """The parts of any table that is not a file."""
    import pandas as pd

    if options["table"] is not None:
        raise ValueError("only a workbook or a SQLite file has tables. Do not set table.")
    if isinstance(source, list | tuple | np.ndarray) and len(source):
        first, layout = source[0], options["layout"]
        is_record = isinstance(first, tuple | dict | np.void) and layout != "grid"
        has_words = isinstance(first, list | np.ndarray) and any(isinstance(x, str) for x in first)
        if layout in ("lists", "baskets"):
            yield RawTable.of(None, [np.fromiter(source, object)], range(len(source)))
        elif is_record or has_words or layout == "rows":
            if is_record:  # never a grid, however small its numbers
                options.given["layout"] = layout or "rows"
            rows = source if isinstance(source, np.ndarray) else list(source)
            yield from_frame(pd.DataFrame(rows, dtype=None if rows is source else object))
        else:
            yield from_matrix(source, options)
    elif hasattr(source, "tocoo"):
        yield from_matrix(source, options)
    elif isinstance(source, pd.DataFrame):
        if source.columns.name and not options["layout"] and not named_roles(source):
            raise ValueError('this looks like a user by item table. Set layout="grid", or "rows".')
        yield from_frame(source)
    elif is_table(source):
        table = pa.table(
            source.collect()
            if hasattr(source, "collect_schema") and hasattr(source, "collect")
            else source
        )
        if table.schema.metadata and b"pandas" in table.schema.metadata:
            yield from_frame(table.to_pandas())
        else:
            yield RawTable.of(table.column_names, table.columns, range(len(table)))
    elif not isinstance(source, list | tuple | np.ndarray):
        raise TypeError(
            f"Cannot load ratings from a {type(source).__name__}. Pass a path, a DataFrame, a list "
            "of tuples, a matrix, a surprise.Dataset, or a (train, test) pair of paths or tables."
        )
