"""Reads a file of item ids and their titles."""

import re
from itertools import islice
from pathlib import Path

from .layout import find_layout
from .roles import named_roles
from .text import naming, normalized, open_text, read_lines, split_rows


def read_titles(path: Path) -> dict[str, str]:
    """From the columns so named, or else the first two."""
    with naming(path):
        layout = find_layout(path)
        with open_text(path, layout.encoding) as file:
            lines = [normalized(line, layout.sep) for line in read_lines(file)]
        names = layout.names or []
        titled = [k for k, name in enumerate(names) if re.search("title|name", name, re.IGNORECASE)]
        title = titled[0] if titled else 1
        item = next((k for k in named_roles(names).get("item", []) if k != title), int(title == 0))
        rows = split_rows(
            islice(lines, layout.lines_above, None), layout.sep, layout.lines_above + 1
        )
        # An unquoted title in the last column may hold the separator.
        last = None if title == layout.width - 1 or layout.sep == " " else title + 1
        return {
            cells[item]: layout.sep.join(cells[title:last])
            for _, cells in rows
            if len(cells) > item
        }
