"""Finds a text file's separator, and the titles and the header above its data."""

import re
from collections import Counter
from collections.abc import Callable

from ..options import NO_VALUE, Options
from ..roles import has_digit, is_number, is_row_label, named_roles
from .delimited import SPACES, Row

_SEPARATORS = ("\t", "::", ";", ",", "|", SPACES)


def guess_separator(lines: list[str]) -> str:
    """The first candidate that cuts most lines. csv.Sniffer trips on titles, `::` and `3,5`."""
    text = re.sub(r'(?<![^\s,;:|])("[^"]*")+', "x", "".join(lines))
    filled = [line.strip(" ") for line in re.split("[\r\n]", text) if line.strip()]
    body, widths = filled[len(filled) // 3 :], {}
    for sep in _SEPARATORS:
        counts = Counter(len(line.split(None if sep == SPACES else sep)) for line in body)
        if counts[1] <= len(body) / 2 and body:
            widths[sep] = max((n for n in counts if n > 1), key=counts.__getitem__)
    if all(re.fullmatch(r"([^\s,]+\s+){2}([^,]|(?<=\d),(?=\d))+", line) for line in body):
        widths.pop(",", None)  # they are decimal commas
    if len(widths) > 1:
        widths.pop(SPACES, None)
    return max(widths, key=lambda sep: min(widths[sep], 3), default="")


def _words_above_numbers(row: list[str], below: list[list[str]]) -> int:
    numeric = {k for cells in below for k, cell in enumerate(cells[: len(row)]) if is_number(cell)}
    return sum(bool(row[k]) and row[k] not in NO_VALUE and not is_number(row[k]) for k in numeric)


def is_header(row: list[str], below: list[list[str]], is_known: Callable | None = None) -> bool:
    """Whether a row names the columns. One word where a number belongs only makes a bad row.

    `is_known` is for a table with a row for each id, and says whether a cell is one of the ids.
    """
    numbered, has_numbers = list(map(str, range(len(row)))), any(map(is_number, row))
    if is_known:
        is_labelled = all(row[1:]) and len(set(row)) == len(row) and is_row_label(row[0])
        names_ids = named_roles(row[:1]).keys() & {"user", "item"} and not is_known(row[0])
        if (
            is_labelled
            or names_ids
            or row == numbered
            or not (has_numbers or any(map(is_known, row)))
        ):
            return True
    elif row == numbered and len(row) > 2 and below and all(cells[0] != "0" for cells in below):
        raise ValueError(f"the first row, {row[:12]}, may be data or a header. Set header.")
    if has_numbers:
        return row == ["", *numbered[:-1]]  # as pandas writes a frame without names
    return len(named_roles(row)) > 1 or _words_above_numbers(row, below) > any(map(has_digit, row))


def _count_titles(rows: list[list[str]], width: int) -> int:
    """Rows that could be data are not counted: a bad one must be reported."""
    numbered_users = all(has_digit(row[0]) for row in rows[len(rows) // 2 :])

    def is_title(row: list[str]) -> bool:
        filled = [cell for cell in row if cell]
        if len(filled) == 1:
            return not re.fullmatch(r"\W?[A-Za-z]?[-\d.]+:?", filled[0])
        if re.match(r"[#%](?!\d)", row[0]):  # a comment, unless it is an error such as #REF!
            return not re.fullmatch(r"#[A-Z/0]+[!?]?", row[0])
        prose = numbered_users and row[0] and not has_digit(row[0])
        return bool(prose) and (len(row) not in (width, width - 1) or len(filled) < min(width, 3))

    for k, row in enumerate(rows[:30]):
        named, is_full = named_roles(row), len(row) == width and not is_title(row)
        names_columns = {"user", "item"} <= named.keys() or (named and is_full and all(row[1:]))
        if names_columns and not any(map(is_number, row)):
            return k
        if is_full and sum(map(has_digit, row)) > 1:
            break
    return next((k for k, row in enumerate(rows) if not is_title(row)), 0)


def _is_units(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row under a header says what the columns are measured in."""
    is_bracketed = all(re.fullmatch(r"[(\[].*[)\]]|-?", cell) for cell in row)
    n_signs = _words_above_numbers(row, below) + (row[0] in ("", "-"))
    return not any(map(is_number, row)) and (is_bracketed or n_signs > 1)


def read_preamble(found: list[Row], sep: str, options: Options) -> tuple[list | None, int, int]:
    """From a file's first rows: any names of the columns, their number, and the first line."""
    rows = [[cell.strip() for cell in cells] for _, cells in found]
    rows = [row[:-1] if sep == SPACES and not row[-1] else row for row in rows]
    rows = (
        [[row[0], " ".join(row[1:])] for row in rows]
        if sep == SPACES and options["keeps_rest"]
        else rows
    )
    width = Counter(map(len, reversed(rows[len(rows) // 3 :]))).most_common(1)[0][0]
    first = _count_titles(rows, width) if options["skip_lines"] is None else 0
    names, below, header = rows[first], rows[first + 1 :], options["header"]
    if header is None:
        header = is_header(names, below, options["is_known"])
    if not header:
        return None, width, found[first][0]
    first += 1 + (len(below) > 1 and _is_units(below[0], below[1:]))
    if first == len(rows):
        raise ValueError("the file has a header but no rows.")
    names = names[1:] if names[0] == "#" and len(names) > width else names
    # R gives its rows' labels no heading. In a comma file, that is more often a decimal comma.
    labels = [
        row[0] for row in below if len(row) == len(names) + 1 and (row[-1] or options["is_known"])
    ]
    is_counted = labels == list(map(str, range(1, len(below) + 1)))
    if (sep != "," or is_counted or options["layout"] == "grid") and len(set(labels)) == len(
        below
    ) > 1:
        names = ["", *names]
    return names, len(names), found[first][0]
