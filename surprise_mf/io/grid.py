"""Turns a table with users down and items across into one row for each rating."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from .cells import is_text
from .layouts import sheet_of_ratings
from .options import Options
from .raw_table import Block, RawTable
from .roles import is_number, is_row_label, named_roles, position

_NO_RATING = ["", "na", "n/a", "nan", "null", "none", "-", "?"]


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


def _stacked(columns: list[pa.ChunkedArray]) -> tuple[pa.ChunkedArray, NDArray, NDArray]:
    """All cells in one column, column after column, and which of them are blank and zero."""
    kind = pa.string() if any(map(is_text, columns)) else pa.float64()
    cells = pa.chunked_array([chunk for c in columns for chunk in c.cast(kind).chunks], kind)
    if kind == pa.float64():
        return cells, np.isnan(numbers := np.asarray(cells)), numbers == 0
    text = compute.utf8_lower(compute.utf8_trim_whitespace(cells.fill_null("")))
    is_zero = compute.match_substring_regex(text, r"^-?0+([.,]0*)?$")
    return cells, np.asarray(compute.is_in(text, pa.array(_NO_RATING))), np.asarray(is_zero)


def from_grid(raw_table: RawTable, options: Options) -> RawTable:
    """Users down and items across. Empty cells hold no rating, and by default neither does 0."""
    names, cells, header = raw_table.names, raw_table.sample, False
    if raw_table.sep and not names:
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
    raw_table.id_columns = () if label is None else (label,)

    def blocks() -> Iterator[Block]:
        done, has_blanks, has_zeros = 0, False, False
        for columns, places in raw_table.read([*rated, *raw_table.id_columns]):
            start = int(header and not done)
            columns, places = [column[start:] for column in columns], np.asarray(places)[start:]
            values, is_blank, is_zero = _stacked(columns[: len(rated)])
            is_zero = is_zero & (options["missing"] is None)
            has_blanks, has_zeros = (
                has_blanks or bool(is_blank.any()),
                has_zeros or bool(is_zero.any()),
            )
            if has_blanks and has_zeros:
                raise ValueError(
                    "the grid has both empty cells and zeros. Set missing=0 if 0 means unrated, or "
                    'missing="" if it is a rating.'
                )
            down, across = np.nonzero(~(is_blank | is_zero).reshape(len(rated), len(places)).T)
            users = pa.array(down + done) if label is None else columns[-1].take(down)
            if labels := raw_table.row_labels if label is None else raw_table.labels.get(label):
                result.labels[0] = labels
            yield [users, pa.array(across), values.take(across * len(places) + down)], places[down]
            done += len(places)

    users = "row" if label is None else repr(names[label]) if names else f"column {label}"
    left_out = f"; left out: the first {skipped} column(s)" if skipped else ""
    result = sheet_of_ratings(
        blocks(), 3, f"user = {users}, item = column{left_out}", raw_table.unit
    )
    result.labels[1], result.sep = items, raw_table.sep
    return result
