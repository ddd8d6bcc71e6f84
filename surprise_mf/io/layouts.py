"""Turns matrices, lists and blocks into one row for each rating."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute

from .options import ROLES, Options
from .raw_table import Block, RawTable
from .roles import looks_like_grid
from .text.delimited import SPACES

_USER = r"^([^\s,;:|]+)(:?\t|: )\s*"  # at the start of a list, if a colon or a tab sets it apart


def sheet_of_ratings(
    blocks: Iterable[Block], width: int, described: str, unit: str = "row"
) -> RawTable:
    """A table whose columns are the user, the item, the rating and the time, as far as they go."""

    def read(wanted: list[int]) -> Iterator[Block]:
        for columns, places in blocks:
            yield (
                [pa.chunked_array(getattr(columns[k], "chunks", [columns[k]])) for k in wanted],
                places,
            )

    return RawTable(list(ROLES[:width]), [[]] * width, read, unit, described=described)


class _Cells(Sequence):
    """Names each entry of a matrix by its row and column, when an error asks for it."""

    def __init__(self, rows: Any, columns: Any) -> None:
        self.rows, self.columns = rows, columns

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, k: Any) -> Any:
        if isinstance(k, np.ndarray):
            return _Cells(self.rows[k], self.columns[k])
        return f"{self.rows[k]}, column {self.columns[k]}"


def from_matrix(matrix: Any, options: Options) -> RawTable:
    """Row and column numbers are the ids. A sparse matrix's stored zeros are ratings."""
    if hasattr(matrix, "tocoo"):
        entries = matrix.tocoo()
        users, items, ratings = entries.row, entries.col, entries.data
    else:
        matrix = np.ma.filled(np.ma.asarray(matrix, float), np.nan).view(np.ndarray)
        if matrix.ndim != 2:
            raise ValueError(f"A rating matrix has two dimensions, not {matrix.ndim}.")
        matrix = matrix[:, options["skip_columns"] or 0 :]
        sample = [[f"{cell:.16g}" for cell in column] for column in matrix[:300, :4].T]
        could_be_ids = matrix.shape[1] in (2, 3, 4) and all(
            cell.isdecimal() for c in sample[:2] for cell in c
        )
        if could_be_ids and not options["layout"] and not looks_like_grid(sample):
            raise ValueError(
                'This could be rows of user, item and rating, or a matrix. Set layout="rows" or '
                'layout="grid".'
            )
        is_rated = ~np.isnan(matrix) & (matrix != 0 if options["missing"] is None else True)
        users, items = np.nonzero(is_rated)
        ratings = matrix[users, items]
    if np.iscomplexobj(ratings):
        raise ValueError("Ratings cannot be complex numbers.")
    columns = [pa.array(each) for each in (users, items, ratings.astype(float))]
    return sheet_of_ratings([(columns, _Cells(users, items))], 3, "user = row, item = column")


def from_lists(top: list[str], texts: Iterable[str], options: Options) -> RawTable:
    """Each line has a user, and then their items. `top` has the first lines."""
    tails = "".join(re.sub(_USER, "", line).strip() for line in top)
    sep = options["sep"] or next((each for each in "\t;,|" if each in tails), SPACES)
    header = options["header"]
    if header is None:
        header = bool(top and re.fullmatch(r"(?i)\W*user\w*\W+(item|movie|product)\D*", top[0]))

    def blocks() -> Iterator[Block]:
        first = top_line = 1 + (options["skip_lines"] or 0)
        for text in texts:
            lines = pa.array(text.replace("\r\n", "\n").replace("\r", "\n").split("\n")[:-1])
            lines = compute.replace_substring(compute.utf8_trim_whitespace(lines), '"', "")
            lines = compute.replace_substring_regex(lines, _USER, rf"\1{sep}")
            if sep == SPACES:
                cells = compute.utf8_split_whitespace(lines)
            else:
                cells = compute.split_pattern(lines, sep)
            flat, rows = cells.flatten(), np.asarray(cells.value_parent_indices())
            starts = np.asarray(cells.offsets)[rows]
            is_item = (np.arange(len(flat)) > starts) & np.asarray(compute.not_equal(flat, ""))
            is_item &= first + rows >= top_line + header
            yield (
                [flat.take(starts[is_item]), flat.filter(pa.array(is_item))],
                first + rows[is_item],
            )
            first += len(lines)

    return sheet_of_ratings(
        blocks(), 2, "user = the first field of a line, items = the others", "line"
    )


def from_blocks(raw_table: RawTable, options: Options) -> RawTable:
    """A line `item:` is followed by a line of user, rating and date for each of its ratings."""
    width = len(raw_table.sample)
    if width > 3:
        raise ValueError('layout="blocks" takes lines of user, rating and date, and no more.')

    def blocks() -> Iterator[Block]:
        current = pa.array([None], pa.string())
        for (first, *others), places in raw_table.read(list(range(width))):
            first = compute.utf8_trim_whitespace(first).combine_chunks()
            is_heading = np.asarray(compute.ends_with(first, ":"))
            # A lone field is a damaged heading, so the ratings below it belong to no known item.
            is_lone = np.full(len(first), bool(others))
            for other in others:
                is_lone &= np.asarray(compute.equal(other, ""))
            names = compute.if_else(is_heading, compute.utf8_rtrim(first, ":"), None)
            items = pa.concat_arrays([current, names.filter(pa.array(is_heading | is_lone))])
            columns = first, items.take((is_heading | is_lone).cumsum()), *others
            yield (
                [column.filter(pa.array(~is_heading)) for column in columns],
                np.asarray(places)[~is_heading],
            )
            current = items[-1:]

    described = ", ".join(
        f"{role} = column {k}" for k, role in enumerate(["user", *ROLES[2:]][:width])
    )
    return sheet_of_ratings(
        blocks(), width + 1, f"item = the heading of a block, {described}", "line"
    )
