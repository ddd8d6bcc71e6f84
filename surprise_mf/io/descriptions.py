"""Reads the files that describe users or items: their titles, or their features."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from ..data.ids import Ids
from .roles import has_digit, is_number, named_roles
from .text.decoding import Text, first_lines, naming
from .text.delimited import SPACES
from .text.preamble import guess_separator, split_rows


def _rows(path: Path, encoding: str | None) -> tuple[str, list[tuple[int, list[str]]]]:
    """The separator, and each row's line and cells."""
    text = Text(path, encoding)
    lines = [line for block in text for line in first_lines(block, len(block))]
    rows = split_rows(lines, sep := guess_separator(lines[:300]), is_whole=True)
    text.check_words(*(cells for _, cells in rows))
    return sep, rows


def read_titles(path: Path, encoding: str | None = None) -> dict[str, str]:
    """From the columns so named, or else from the first and the first with text."""
    with naming(path):
        sep, numbered = _rows(path, encoding)
    rows = [cells for _, cells in numbered]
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


def _as_frame(sep: str, rows: list[tuple[int, list[str]]], role: str, ids: Ids) -> Any:
    import pandas as pd

    width = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]
    # Titles end at the header or, if none names the role, at the first row of several cells.
    tops = [cells for _, cells in rows[:30]]
    headers = [k for k, cells in enumerate(tops) if role in named_roles(cells)]
    headers = [k for k in headers if len(tops[k]) >= width and not any(map(has_digit, tops[k]))]
    is_data = [ids.find(cells[0]) >= 0 for cells in tops]
    filled = [k for k, cells in enumerate(tops) if is_data[k] or sum(map(bool, cells)) > 1]
    rows = rows[next((k for k in headers + filled if not any(is_data[:k])), 0) :]
    for line, cells in rows:
        if any(cells[max(width, len(rows[0][1])) :]):
            raise ValueError(f"line {line} has {len(cells)} fields, not {width}.")
    frame = pd.DataFrame([cells for _, cells in rows], dtype=object).fillna("")
    frame = frame.apply(lambda cells: cells.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True))
    # A header has no known id, and words where the rows below have numbers or a role's name.
    first, has_ids = frame.iloc[0].tolist(), ids.find_all(frame.iloc[0].tolist()).max() >= 0
    tops_numbers = any(not is_number(c.iloc[0]) and is_number(c.iloc[-1]) for _, c in frame.items())
    has_words = not any(map(is_number, first)) and (
        named_roles(first) or tops_numbers or not has_ids
    )
    if has_words or first[0].lower() in ("", "id") or named_roles(first[:1]):
        names = [name or f"column {k}" for k, name in enumerate(first)]
        frame = frame.iloc[1:].set_axis(names, axis=1)
    frame = frame.mask(frame.isin(["", "NA", "N/A", "NaN", "nan", "NULL", "null", "\\N", "?"]))
    if sep != ",":
        frame = frame.replace(r"^(-?\d+),(\d+)$", r"\1.\2", regex=True)
    return frame


def read_features(path: Path, role: str, ids: Ids, encoding: str | None = None) -> Any:
    """A DataFrame indexed by the column that is named for the role, or else by the first."""
    import pandas as pd

    with naming(path):
        if path.is_dir() or path.suffix.lower() in (".parquet", ".pq"):
            frame = pd.read_parquet(path)
            is_numbered = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
            frame = frame.reset_index(drop=is_numbered)
        else:
            frame = _as_frame(*_rows(path, encoding), role, ids)
        names = list(map(str, frame.columns))

        def matches(k: int) -> int:
            column = frame.iloc[:, k].astype(str)
            return int(np.sum(ids.find_all(column.tolist()) >= 0)) * column.is_unique

        # pandas writes its index without a name, whether that holds ids or row numbers.
        has_index = names[0] in ("column 0", "Unnamed: 0", "index") and len(names) > 2
        named = named_roles(names).get(role) or [
            k for k, n in enumerate(names) if n.lower() == "id"
        ]
        second = int(has_index and matches(1) > 0.9 * matches(0))
        place = max(named or [second], key=matches)
        kept = [k for k in range(has_index, len(names)) if k != place]
        return frame.iloc[:, kept].set_axis(pd.Index(frame.iloc[:, place]))
