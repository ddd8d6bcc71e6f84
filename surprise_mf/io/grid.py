"""Turns a table with users down and items across into one row for each rating."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from .cells import is_text
from .options import NO_VALUE, Options
from .raw_table import RawTable, as_text
from .roles import TOTAL, is_number, is_row_label, looks_like_grid, named_roles, position

_BLANKS = ["", *NO_VALUE]


def is_a_grid(part: RawTable) -> bool:
    """Whether a table that was not said to be a grid looks like one."""
    if set(named_roles(part.names or ())) - {"user"}:
        return False
    is_labelled = part.row_labels is not None and part.row_labels.dtype.kind == "O"
    users = (
        [as_text(part.row_labels[: len(part.sample[0])])]
        if is_labelled and not named_roles(part.names or ())
        else []
    )
    return looks_like_grid(users + part.sample, has_header=bool(part.names))


def _label_column(
    names: list | None, cells: list[list[str]], k: int, options: Options
) -> int | None:
    """The column that names the users, or None if they are numbered."""
    if (choice := options["user"]) is not None:
        return None if choice is False else position("user", choice, names, len(cells))
    if names and (is_row_label(names[k]) or "user" in named_roles(names)):
        return k if is_row_label(names[k]) else named_roles(names)["user"][0]
    first = cells[k]
    if any(not is_number(cell) and cell not in _BLANKS for cell in first):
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
    columns = [pa.chunked_array([as_text(c)]) if isinstance(c, np.ndarray) else c for c in columns]
    kind = pa.string() if any(map(is_text, columns)) else pa.float64()
    cells = pa.chunked_array([chunk for c in columns for chunk in c.cast(kind).chunks], kind)
    if kind == pa.float64():
        return cells, np.isnan(numbers := np.asarray(cells)), numbers == 0
    text = compute.utf8_trim_whitespace(cells.fill_null(""))
    is_zero = compute.match_substring_regex(text, r"^-?0+([.,]0*)?$")
    return cells, np.asarray(compute.is_in(text, pa.array(_BLANKS))), np.asarray(is_zero)


def from_grid(first: RawTable, parts: Iterator[RawTable], options: Options) -> Iterator[RawTable]:
    """Users down and items across. Empty cells hold no rating, and by default neither does 0."""
    names, cells, skipped = first.names, first.sample, options["skip_columns"]
    if skipped is None:
        is_open = options["user"] is None and not (names and is_row_label(names[0]))
        skipped = int(is_open and _counts_ratings(cells, options.markers))
    if skipped >= len(cells):
        raise ValueError("the grid holds no ratings.")
    label = _label_column(names, cells, skipped, options)
    rated = [k for k in range(skipped, len(cells)) if k != label]
    items = np.fromiter([names[k] for k in rated] if names else range(len(rated)), object)
    if len(set(items)) < len(items) or not rated:
        raise ValueError("the grid must have a column for each item, with headings that differ.")
    described = "row" if label is None else repr(names[label]) if names else f"column {label}"
    left_out = f"; left out: the first {skipped} column(s)" if skipped else ""
    done, has_blanks, has_zeros = 0, False, False
    for part in parts:
        if (part.names, part.width) != (names, first.width):
            raise ValueError(f"{part.origin} has other columns than {first.origin}.")
        count = len(part.places)
        users = (
            np.arange(done, done := done + count)
            if part.row_labels is None
            else np.fromiter(part.row_labels, object)
        )
        users = users if label is None else part.column(label, None)
        for name in *as_text(users[-1:]), str(items[-1]):
            if re.fullmatch(TOTAL, name):
                raise ValueError(f"the grid has a row or column called {name!r}. Remove it.")
        values, is_blank, is_zero = _stacked([part.column(k, None) for k in rated])
        is_zero = is_zero & (options["missing"] is None)
        distinct = [cell for cell in as_text(values.unique()) if is_number(cell)]
        options.check_unrated(np.array([cell.replace(",", ".") for cell in distinct], float))
        has_blanks, has_zeros = has_blanks or bool(is_blank.any()), has_zeros or bool(is_zero.any())
        if has_blanks and has_zeros:
            raise ValueError(
                "the grid has both empty cells and zeros. Set missing=0 if 0 means unrated, or "
                'missing="" if it is a rating.'
            )
        down, across = np.nonzero(~(is_blank | is_zero).reshape(len(rated), count).T)
        columns = users.take(down), items[across], values.take(across * count + down)
        places = np.asarray(part.places)[down]
        yield part.in_roles(columns, places, f"user = {described}, item = column{left_out}")
