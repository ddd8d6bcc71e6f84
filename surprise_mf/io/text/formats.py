"""Tells delimited text, JSON and Matrix Market apart by their first lines, and reads each."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import Any

import pyarrow as pa

from ..frames import from_frame, from_matrix
from ..options import Options
from ..raw_table import SAMPLE, RawTable
from ..roles import has_digit, named_roles
from .delimited import SPACES, Dialect, Row
from .preamble import guess_separator, read_preamble

_HEADING = r"[^\s,;:]+:\s*"  # of a block
_USER = r"(?m)^([^\s,;:|\"]+)(?::?\t|: )[ \t]*"  # that starts a list, set apart by a colon or a tab


def _first_lines(text: str, count: int) -> list[str]:
    return [line[0] for line in islice(re.finditer(r"[^\r\n]*(\r\n|\r|\n)", text), count)]


def _skipped(blocks: Iterable[str], count: int) -> Iterator[str]:
    """The blocks, less their first `count` lines."""
    for block in blocks:
        lines = _first_lines(block, count)
        if block := block[sum(map(len, lines)) :]:
            yield block
        count -= len(lines)


def _peeked(blocks: Iterator[str]) -> tuple[list[str], Iterator[str]]:
    """The first lines, and all the blocks again."""
    seen, lines = list[str](), list[str]()
    while len(lines) < SAMPLE and (block := next(blocks, None)):
        seen.append(block)
        lines += _first_lines(block, SAMPLE - len(lines))
    return lines, chain((seen.pop(0) for _ in range(len(seen))), blocks)


def _from_records(records: Any, places: Any = None) -> RawTable:
    import pandas as pd

    if (
        isinstance(records, dict)
        and len(lists := [v for v in records.values() if type(v) is list]) == 1
    ):
        (records,) = lists  # such as {"count": 2, "ratings": [...]}
    return from_frame(pd.DataFrame(records, places, dtype=object))


def _from_json_lines(blocks: Iterator[str], first: int, options: Options) -> Iterator[RawTable]:
    """Arrow reads a block whose keys each keep one type, and the json module any other."""
    from pyarrow.json import read_json

    for block in blocks:
        places, part = range(first, first := first + block.count("\n")), None
        with suppress(pa.ArrowException):
            if len(table := read_json(pa.py_buffer(block.encode()))) == len(places):
                part = RawTable.of(table.column_names, table.columns, places)
        if not part:
            records: dict[int, dict] = {}
            for number, line in zip(places, block.split("\n"), strict=False):
                try:
                    records |= {number: {**json.loads(line)}} if line.strip() else {}
                except (ValueError, TypeError, RecursionError) as error:
                    options.damaged(number, f" is not a JSON object ({error})")
            part = _from_records(list(records.values()), list(records))
        part.unit = "line"
        yield part


def _are_lists(rows: list[Row]) -> bool:
    """Whether rows of many lengths each start with another user, and hold only ids."""
    cells = [[cell.strip() for cell in row if cell.strip()] for _, row in rows]
    widths, top, bottom = {len(row) for _, row in rows}, " ".join(cells[0]), " ".join(cells[-1])
    has_header = len(named_roles(cells[0])) > 1 or has_digit(top) < has_digit(bottom)
    are_ids = not any(re.search(r"\s", cell) for row in cells for cell in row)
    return (
        len(widths) > 2
        and are_ids
        and not has_header
        and len({row[0] for row in cells}) == len(cells)
    )


def _from_lists(
    lines: list[str], blocks: Iterator[str], first: int, options: Options
) -> Iterator[RawTable]:
    """Each part has one column, of each line's cells."""
    start = _USER if options["layout"] == "lists" else "$^"
    tails = "".join(re.sub(f'{start}|"[^"]*"', "", line).strip() for line in lines)
    sep = options["sep"] or next((each for each in "\t;,|" if each in tails), SPACES)
    dialect, header = Dialect(sep, options.damaged), options["header"]
    for block, following in pairwise(chain(blocks, [None])):
        text = dialect.unfinished + str(block)
        text = re.sub(start, rf"\1{sep}", text) if ":" in text or "\t" in text else text
        cells, places, count = dialect.lists(text, first, following is None)
        if len(cells) and header is not False:
            is_named = len(named_roles(name.removesuffix("s") for name in cells[0].as_py())) > 1
            skipped, header = int(header or is_named), False
            cells, places = cells[skipped:], places[skipped:]
        first += count
        yield RawTable.of(None, [cells], places, "line", sep)


def _from_delimited(
    lines: list[str], blocks: Iterator[str], first: int, sep: str, options: Options
) -> Iterator[RawTable]:
    """The first `lines` show the header and the width, and then all blocks are read by them."""
    if not sep:
        raise ValueError("found no separator that gives at least two columns. Set sep.")
    damaged: dict[int, str] = {}  # these are reported when the blocks are read
    rows = list(Dialect(sep, damaged.__setitem__).rows("".join(lines), first, len(lines) < SAMPLE))
    if not rows:
        raise ValueError(f"line {first}{damaged.get(first, ' starts no whole row')}.")
    if not options["layout"] and _are_lists(rows):
        raise ValueError(
            "the lines differ in length. If they are lists of items, set "
            'layout="lists", or layout="baskets" if they name no user.'
        )
    if options["layout"] == "blocks":
        names, width, line = None, max(len(row) for _, row in rows), first
    else:
        names, width, line = read_preamble(rows, sep, options)
        above = max([first - 1, *(number for number, _ in rows if number < line)])
        line = min([line, *(number for number in damaged if number > above)])
    dialect = Dialect(sep, options.damaged, bool(options["keeps_rest"]))
    for block, following in pairwise(chain(_skipped(blocks, line - first), [None])):
        text = dialect.unfinished + str(block)
        columns, places, count = dialect.columns(text, line, width, following is None)
        line += count
        yield RawTable.of(names, columns, places, "line", sep)


def from_text(text: Iterable[str], options: Options, sep: str | None = None) -> Iterator[RawTable]:
    """The parts of a text that comes in blocks of whole lines."""
    layout, first = options["layout"], 1 + (options["skip_lines"] or 0)
    top, blocks = _peeked(iter(text))
    lines, blocks = _peeked(_skipped(blocks, first - 1)) if first > 1 else (top, blocks)
    start = "".join(lines[:20]).lstrip()
    if not re.search(r"\w", "".join(lines)):
        raise ValueError("the file has no rows.")
    if "\0" in "".join(lines[:2]):
        raise ValueError(
            "this has NUL bytes, so is not delimited text. Save it as CSV, or set encoding."
        )
    if start.startswith("%%MatrixMarket"):
        from scipy.io import mmread

        yield from_matrix(mmread(io.BytesIO("".join(blocks).replace(",", ".").encode())), options)
    elif re.match(r'\[\s*[\[{]|\{\s*\n|\{\s*"[^\n]*\[\s*\{[^\n]*\s*\Z', start):
        yield _from_records(json.loads("".join(blocks)))
    elif re.match(r'\{\s*"', start):
        yield from _from_json_lines(blocks, first, options)
    elif layout in ("lists", "baskets"):
        yield from _from_lists(lines, blocks, first, options)
    else:
        # Skipping the first heading would hide that the file has blocks.
        headings = [line.strip() for line in top if re.fullmatch(_HEADING, line)]
        if not layout and (len(headings) > 1 or any(line[0].isdigit() for line in headings)):
            raise ValueError(f'a line such as {headings[0]!r} starts a block. Set layout="blocks".')
        sep = (
            sep
            or options["sep"]
            or guess_separator([x for x in lines if not re.fullmatch(_HEADING, x)])
        )
        yield from _from_delimited(lines, blocks, first, sep, options)
