"""Finds a text file's separator, and the title and header above its data."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from .roles import has_digit, is_number, named_roles
from .text import SPACES, guess_encoding, normalized, open_text, read_lines, split_rows

_SEPARATORS = ("\t", "::", ";", ",", "|", SPACES)
_SAMPLE_LINES = 300


class Layout(NamedTuple):
    encoding: str
    sep: str
    lines_above: int  # the data
    width: int
    names: list[str] | None
    sample: list[list[str]]


def guess_separator(lines: list[str]) -> str:
    """The first candidate that cuts most lines. csv.Sniffer trips on titles, `::` and `3,5`."""
    unquoted = re.sub(r'(?<![^\s,;:|])("[^"]*")+', "x", "".join(lines))
    filled = [line.strip(" ") for line in unquoted.split("\n") if line.strip()]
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
        if re.match(r"[#%](?!\d)", row[0]):
            return True
        prose = numbered_users and not has_digit(row[0])
        return prose and (len(row) != width or len(filled) < min(width, 3))

    for k, row in enumerate(rows[:30]):
        if _names_columns(row) and ({"user", "item"} <= set(named_roles(row)) or not is_title(row)):
            return k
        if len(row) == width and sum(map(has_digit, row)) > 1 and not is_title(row):
            break
    return next((k for k, row in enumerate(rows) if not is_title(row)), 0)


def find_layout(
    path: Path,
    sep: str | None = None,
    header: bool | None = None,
    skip_lines: int | None = None,
    encoding: str | None = None,
) -> Layout:
    encoding, skipped = encoding or guess_encoding(path), skip_lines or 0
    with open_text(path, encoding) as file:
        lines = list(islice(read_lines(file), skipped, skipped + _SAMPLE_LINES))
    if any("\0" in line for line in lines):
        raise ValueError("this is not delimited text. Save it as CSV, or set encoding.")
    sep = sep or guess_separator(lines)
    lines = [normalized(line, sep) for line in lines]
    numbered = list(split_rows(lines, sep, skipped + 1, complete=False))
    if not numbered:
        raise ValueError("the file has no rows.")
    numbers, rows = map(list, zip(*numbered, strict=True))
    width = Counter(map(len, reversed(rows[len(rows) // 3 :]))).most_common(1)[0][0]

    first = _count_titles(rows, width) if skip_lines is None else 0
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
    return Layout(encoding, sep, numbers[first + header] - 1, width, names, sample)
