"""Finds a text file's separator, and the title and header above its data."""

import re
from collections import Counter
from typing import NamedTuple

from ..roles import has_digit, is_number, named_roles
from .delimited import SPACES, Dialect

SAMPLE = 300  # rows
_SEPARATORS = ("\t", "::", ";", ",", "|", SPACES)


class Preamble(NamedTuple):
    """What the first lines of a file show."""

    first_line: int  # of the data, counted from 1
    width: int
    names: list[str] | None
    sample: list[list[str]]


def unquoted(lines: list[str]) -> list[str]:
    """The rows that are not blank, with an x in place of each quoted field."""
    text = re.sub(r'(?<![^\s,;:|])("[^"]*")+', "x", "".join(lines))
    return [line.strip(" ") for line in re.split("[\r\n]", text) if line.strip()]


def pads_quotes(lines: list[str], sep: str) -> bool:
    """Whether spaces stand before the quotes of a quoted field."""
    marked = re.sub(r'("[^"]*")+', '"', "".join(lines))
    return sep != SPACES and bool(re.search(rf'(^|{re.escape(sep)}) +"', marked, re.MULTILINE))


def split_rows(
    lines: list[str], sep: str, first: int = 1, is_whole: bool = False
) -> list[tuple[int, list[str]]]:
    """The line number and cells of each whole row. A stray quote is taken as text here."""
    width = 1 + max(
        len(row.split(None if sep == SPACES else sep)) for row in unquoted(lines) or [""]
    )
    dialect = Dialect(sep, width, None, 2**24, pads_quotes(lines, sep))
    return dialect.rows(
        "".join(lines if is_whole else lines[: 2**22 // width + 2]), first, is_whole
    )


def guess_separator(lines: list[str]) -> str:
    """The first candidate that cuts most lines. csv.Sniffer trips on titles, `::` and `3,5`."""
    filled = unquoted(lines)
    if not any(re.search(r"\w", line) for line in filled):
        raise ValueError("the file has no rows.")
    body = filled[len(filled) // 3 :]
    widths = {}
    for sep in _SEPARATORS:
        counts = Counter(len(line.split(None if sep == SPACES else sep)) for line in body)
        if counts[1] <= len(body) / 2:
            widths[sep] = max((n for n in counts if n > 1), key=counts.__getitem__)
    if all(re.fullmatch(r"([^\s,]+\s+){2}([^,]|(?<=\d),(?=\d))+", line) for line in body):
        widths.pop(",", None)  # they are decimal commas
    if len(widths) > 1:
        widths.pop(SPACES, None)
    if not widths:
        raise ValueError("found no separator that gives at least two columns. Set sep.")
    return max(widths, key=lambda sep: min(widths[sep], 3))


def _names_columns(row: list[str]) -> bool:
    return len(named_roles(row)) > 1 and not any(map(is_number, row))


def _is_header(row: list[str], below: list[list[str]]) -> bool:
    """One word where a number belongs makes a bad row. It takes more to make a header."""
    numbered = list(map(str, range(len(row))))
    if row == numbered and len(row) > 2 and below and all(cells[0] != "0" for cells in below):
        raise ValueError(f"the first row, {row[:12]}, may be data or a header. Set header.")
    if _names_columns(row) or row == ["", *numbered[:-1]]:
        return True
    above_numbers = [
        row[k]
        for k in {
            k for cells in below for k, cell in enumerate(cells[: len(row)]) if is_number(cell)
        }
    ]
    words = [
        cell
        for cell in above_numbers
        if cell.lower() not in ("", "na", "n/a", "nan", "null", "-", "?")
    ]
    return not any(map(is_number, row)) and len(words) > any(map(has_digit, row))


def _count_titles(rows: list[list[str]], width: int) -> int:
    """Rows that could be data are not counted: a bad one must be reported."""
    numbered_users = all(has_digit(row[0]) for row in rows[len(rows) // 2 :])

    def is_title(row: list[str]) -> bool:
        filled = [cell for cell in row if cell]
        if len(filled) == 1:
            return not re.fullmatch(r"[A-Za-z]?[-\d.]+:?", filled[0])
        if re.match(r"[#%](?!\d)", row[0]):  # a comment, unless it is an error such as #REF!
            return not re.fullmatch(r"#[A-Z/0]+[!?]?", row[0])
        prose = numbered_users and not has_digit(row[0])
        return prose and (len(row) != width or len(filled) < min(width, 3))

    for k, row in enumerate(rows[:30]):
        if _names_columns(row) and ({"user", "item"} <= set(named_roles(row)) or not is_title(row)):
            return k
        if len(row) == width and sum(map(has_digit, row)) > 1 and not is_title(row):
            break
    return next((k for k, row in enumerate(rows) if not is_title(row)), 0)


def read_preamble(
    lines: list[str], sep: str, header: bool | None, skip_lines: int | None, is_grid: bool
) -> Preamble:
    """Finds the header and the first row of data, among the lines after those that are skipped."""
    numbered = split_rows(lines, sep, (skip_lines or 0) + 1, is_whole=len(lines) < SAMPLE)
    if not numbered:
        raise ValueError("the file has no rows.")
    numbers, rows = map(list, zip(*numbered, strict=True))
    width = Counter(map(len, reversed(rows[len(rows) // 3 :]))).most_common(1)[0][0]

    first = 0
    if is_grid:
        are_full = (len(row) >= max(width - 1, 2) and any(row[2:] or row[1:]) for row in rows)
        first = (
            next((k for k, is_full in enumerate(are_full) if is_full), 0)
            if skip_lines is None
            else 0
        )
        # R gives the column of labels no heading. Any other header is for the grid to find.
        lacks_corner = len(rows[first]) < width == min(map(len, rows[first + 1 :]), default=0)
        if header := lacks_corner and header is not False:
            rows[first] = ["", *rows[first]]
    elif skip_lines is None:
        first = _count_titles(rows, width)
    if header is None:
        header = _is_header(rows[first], rows[first + 1 :])
    names, sample = rows[first] if header else None, rows[first + header :]
    if not sample:
        raise ValueError("the file has a header but no rows.")
    if names is not None:
        if names[0] == "#" and len(names) > width:
            names = names[1:]
        labels = [row[0] for row in sample if len(row) == len(names) + 1 and row[-1]]
        # In a comma file, an extra field is more often a decimal comma.
        counted = sep != "," or labels == list(map(str, range(1, len(sample) + 1)))
        if counted and len(set(labels)) == len(sample) > 1:
            names = ["", *names]  # R gives its row numbers no heading
        width = len(names)
    return Preamble(numbers[first + header], width, names, sample)
