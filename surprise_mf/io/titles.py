"""Reads a file of item ids and their titles."""

import re
from pathlib import Path

from .delimited import SPACES
from .preamble import guess_separator, split_rows
from .roles import is_number, named_roles
from .text import Text, first_lines, naming


def read_titles(path: Path, encoding: str | None = None) -> dict[str, str]:
    """From the columns so named, or else from the first and the first with text."""
    with naming(path):
        text = Text(path, encoding)
        lines = [line for block in text for line in first_lines(block, len(block))]
        sep = guess_separator(lines[:300])
        rows = [cells for _, cells in split_rows(lines, sep, is_whole=True)]
        text.check_words(*rows)
    # Without a header, the title is the first column after the id that is not a number.
    item, title = 0, next((k for k, cell in enumerate(rows[-1]) if k and not is_number(cell)), 1)
    for above, row in enumerate(rows[:30]):
        titled = [
            k for k, name in enumerate(row) if re.fullmatch(r"(\w+.)?(title|name)", name.lower())
        ]
        if titled and len(row) > 1 and not any(map(is_number, row)):
            title = min(titled, key=lambda k: ("title" not in row[k].lower(), len(row[k])))
            rows = rows[above + 1 :]
            ids = named_roles([*row[:title], "", *row[title + 1 :]]).get("item")
            item = ids[0] if ids else int(title == 0)
            break
    # An unquoted title in the last column may hold the separator.
    end = None if sep == SPACES or min(map(len, rows), default=0) == title + 1 else title + 1
    return {
        row[item]: sep.join(row[title:end])
        for row in rows
        if len(row) > max(item, title) and row[title]
    }
