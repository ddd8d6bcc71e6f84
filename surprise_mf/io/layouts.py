"""Turns grids, lists and blocks into one row for each rating."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute

from .cells import is_text
from .delimited import SPACES
from .options import ROLES, Options
from .roles import is_number, is_row_label, looks_like_grid, named_roles, position
from .sheet import Block, Sheet

_NO_RATING = ["", "na", "n/a", "nan", "null", "none", "-", "?"]


def _sheet(blocks: Iterable[Block], width: int, described: str, unit: str = "row") -> Sheet:
    """A sheet whose columns are the user, the item, the rating and the time, as far as they go."""

    def read(wanted: list[int]) -> Iterator[Block]:
        for columns, places in blocks:
            yield (
                [pa.chunked_array(getattr(columns[k], "chunks", [columns[k]])) for k in wanted],
                places,
            )

    return Sheet(list(ROLES[:width]), [[]] * width, read, unit, described=described)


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


def from_matrix(matrix: Any, options: Options) -> Sheet:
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
    return _sheet([(columns, _Cells(users, items))], 3, "user = row, item = column")


def _first_row_is_header(cells: list[list[str]]) -> bool:
    corner, *headings = (column[0] for column in cells)
    if any(not is_number(cell) and cell.lower() not in _NO_RATING for cell in headings):
        return True
    is_labelled = all(headings) and len(set(headings)) == len(headings) and all(cells[0][1:])
    is_numbered = [corner, *headings] == list(map(str, range(len(cells))))
    return is_numbered or (is_labelled and is_row_label(corner))


def _label_column(names: list | None, cells: list[list[str]], options: Options) -> int | None:
    """The column that names the users, or None if they are numbered."""
    choice, k = options["user"], options["skip_columns"] or 0
    if choice is not None:
        return None if choice is False else position("user", choice, names, len(cells))
    if names and (is_row_label(names[k]) or "user" in named_roles(names)):
        return k if is_row_label(names[k]) else named_roles(names)["user"][0]
    first = cells[k]
    if any(not is_number(cell) and cell.lower() not in _NO_RATING for cell in first):
        return k if not options.words or first[0].lower() not in options.words else None
    others = [
        float(c.replace(",", ".")) for column in cells[k + 1 :] for c in column if is_number(c)
    ]
    top = max((number for number in others if number not in options.markers), default=0)
    if (
        all(map(str.isdecimal, first))
        and min(map(int, first)) > 0
        and max(map(int, first)) > 2 * top
    ):
        raise ValueError(
            "the grid's first column does not look like ratings. Set user=0 if it names the users, "
            "skip_columns=1 to leave it out, or user=False if it holds ratings."
        )
    return None


def _counts_ratings(cells: list[list[str]], markers: list) -> bool:
    """Whether the first column counts each row's ratings, as in the Jester files."""

    def is_rating(cell: str) -> bool:
        return is_number(cell) and float(cell.replace(",", ".")) not in (markers or [0])

    rows = list(zip(*cells, strict=True))
    counts = [str(sum(map(is_rating, row[1:]))) for row in rows]
    return len(set(counts)) > 2 and counts == [row[0].removesuffix(".0") for row in rows]


def from_grid(sheet: Sheet, options: Options) -> Sheet:
    """Users down and items across. Empty cells hold no rating, and by default neither does 0."""
    names, cells, header = sheet.names, sheet.sample, False
    if sheet.sep:
        header = _first_row_is_header(cells) if options["header"] is None else options["header"]
        if header:
            names, cells = [column[0] for column in cells], [column[1:] for column in cells]
    skipped = options["skip_columns"]
    if not cells[0] or (skipped or 0) >= len(cells):
        raise ValueError("the grid holds no ratings.")
    if skipped is None and options["user"] is None:
        skipped = int(
            not (names and is_row_label(names[0])) and _counts_ratings(cells, options.markers)
        )
        options = Options(options.given | {"skip_columns": skipped})
    label = _label_column(names, cells, options)
    rated = [k for k in range(skipped or 0, len(cells)) if k != label]
    items = [names[k] for k in rated] if names else list(range(len(rated)))
    if len(set(items)) < len(items) or not items:
        raise ValueError("the grid must have a column for each item, with headings that differ.")
    seen: set[str] = set()

    def blocks() -> Iterator[Block]:
        done = 0
        sheet.id_columns = () if label is None else (label,)
        for columns, places in sheet.read(rated + list(sheet.id_columns)):
            start = int(header and not done)
            columns, places = [column[start:] for column in columns], np.asarray(places)[start:]
            count, kind = (
                len(places),
                pa.string() if any(map(is_text, columns[: len(rated)])) else pa.float64(),
            )
            flat = pa.chunked_array(
                [c for column in columns[: len(rated)] for c in column.cast(kind).chunks], kind
            )
            text = compute.utf8_lower(
                compute.utf8_trim_whitespace(flat.cast(pa.string()).fill_null(""))
            )
            is_blank = np.asarray(compute.is_in(text, pa.array(_NO_RATING)))
            is_zero = np.asarray(compute.match_substring_regex(text, r"^-?0+([.,]0*)?$"))
            seen.update(["blank"] * bool(is_blank.any()) + ["zero"] * bool(is_zero.any()))
            if options["missing"] is None and len(seen) == 2:
                raise ValueError(
                    "the grid has both empty cells and zeros. Set missing=0 if 0 means unrated, or "
                    'missing="" if it is a rating.'
                )
            is_rated = ~is_blank & ~(is_zero & (options["missing"] is None))
            rows, across = np.nonzero(is_rated.reshape(len(rated), count).T)
            users = pa.array(rows + done) if label is None else columns[-1].take(rows)
            if label is not None:
                if label in sheet.labels:
                    result.labels[0] = sheet.labels[label]
            elif not sheet.sep:
                result.labels[0] = sheet.row_labels or range(done + count)
            yield [users, pa.array(across), flat.take(across * count + rows)], places[rows]
            done += count

    users = "row" if label is None else repr(names[label]) if names else f"column {label}"
    left_out = f"; left out: the first {skipped} column(s)" if skipped else ""
    result = _sheet(blocks(), 3, f"user = {users}, item = column{left_out}", sheet.unit)
    result.labels[1], result.sep = items, sheet.sep
    return result


def from_lists(texts: Iterable[str], sep: str, options: Options) -> Sheet:
    """Each line has a user, and then their items."""

    def blocks() -> Iterator[Block]:
        first = 1 + (options["skip_lines"] or 0) + bool(options["header"])
        for text in texts:
            lines = pa.array(text.replace("\r\n", "\n").replace("\r", "\n").split("\n")[:-1])
            lines = compute.replace_substring(compute.utf8_trim_whitespace(lines), '"', "")
            # The user may also be set apart by a colon or a tab.
            lines = compute.replace_substring_regex(
                lines, r"^([^\s,;:|]+)(:?\t|: )\s*", rf"\1{sep}"
            )
            split = compute.utf8_split_whitespace if sep == SPACES else compute.split_pattern
            cells = split(lines, *[sep][sep == SPACES :])
            flat, rows = cells.flatten(), np.asarray(cells.value_parent_indices())
            starts = np.asarray(cells.offsets)[rows]
            is_item = (np.arange(len(flat)) > starts) & np.asarray(compute.not_equal(flat, ""))
            yield [flat.take(starts[is_item]), flat.filter(is_item)], first + rows[is_item]
            first += len(lines)

    return _sheet(blocks(), 2, "user = the first field of a line, items = the others", "line")


def from_blocks(sheet: Sheet, options: Options) -> Sheet:
    """A line `item:` is followed by a line of user, rating and date for each of its ratings."""
    width = len(sheet.sample)
    if width > 3:
        raise ValueError('layout="blocks" takes lines of user, rating and date, and no more.')

    def blocks() -> Iterator[Block]:
        current = pa.array([None], pa.string())
        for (first, *others), places in sheet.read(list(range(width))):
            first = compute.utf8_trim_whitespace(first).combine_chunks()
            is_heading = np.asarray(compute.ends_with(first, ":"))
            items = pa.concat_arrays([current, compute.utf8_rtrim(first.filter(is_heading), ":")])
            columns = first, items.take(is_heading.cumsum()), *others
            yield (
                [column.filter(~is_heading) for column in columns],
                np.asarray(places)[~is_heading],
            )
            current = items[-1:]

    described = ", ".join(
        f"{role} = column {k}" for k, role in enumerate(["user", *ROLES[2:]][:width])
    )
    return _sheet(blocks(), width + 1, f"item = the heading of a block, {described}", "line")
