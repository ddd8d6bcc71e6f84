"""Reads the chosen columns of a text file, a block at a time."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from ..limits import MAX_LINE_LENGTH
from .layout import Layout
from .text import delimiter_for, normalized, open_text, read_lines, split_rows, too_long

_BLOCK = 2**24  # characters


def _blocks(path: Path, layout: Layout) -> Iterator[str]:
    with open_text(path, layout.encoding) as file:
        for _ in islice(read_lines(file), layout.lines_above):
            pass
        while block := file.read(_BLOCK):
            rest = file.readline(MAX_LINE_LENGTH + 1)
            # A quoted field may run over several lines.
            quotes = block.count('"') if '"' in block else 0
            while (quotes + rest.count('"')) % 2 and len(rest) < MAX_LINE_LENGTH:
                if not (line := file.readline(MAX_LINE_LENGTH + 1)):
                    break
                rest += line
            yield normalized(block + rest, layout.sep)


def _parse_regular(
    data: bytes, n_rows: int, layout: Layout, positions: list[int]
) -> list[pa.ChunkedArray] | None:
    """The columns, if every line that is not empty is one full row."""
    names = [str(k) for k in range(layout.width)]
    wanted = [str(k) for k in positions]
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=names),
            csv.ParseOptions(delimiter=delimiter_for(layout.sep), newlines_in_values=b'"' in data),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(wanted, pa.string()),
                include_columns=wanted,
            ),
        )
    except pa.ArrowInvalid:
        return None
    has_blanks = (
        compute.min(compute.binary_length(compute.ascii_trim_whitespace(table[0]))).as_py() == 0
    )
    return table.columns if len(table) == n_rows and not has_blanks else None


def _parse_irregular(
    text: str, first: int, layout: Layout, positions: list[int]
) -> tuple[list[pa.ChunkedArray], list[int]]:
    """Row by row, for blank rows, left-out last cells, and finding the line of a fault."""
    lines: list[int] = []
    columns: list[list[str]] = [[] for _ in positions]
    for line, cells in split_rows((line + "\n" for line in text.split("\n")), layout.sep, first):
        if any(cells[layout.width :]):
            raise ValueError(
                f"line {line} has {len(cells)} fields, not {layout.width}: {cells[:12]}"
            )
        lines.append(line)
        for column, k in zip(columns, positions, strict=True):
            column.append(cells[k] if k < len(cells) else "")
    return [pa.chunked_array([column], pa.string()) for column in columns], lines


def read_columns(
    path: Path, layout: Layout, positions: list[int]
) -> Iterator[tuple[list[pa.ChunkedArray], Sequence[int]]]:
    """For each block, the columns as text and the line number of each row."""
    first = layout.lines_above + 1
    for text in _blocks(path, layout):
        data = text.encode()
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        lengths = np.diff(ends, prepend=-1, append=len(data)) - 1
        if lengths.max() >= MAX_LINE_LENGTH:
            raise too_long(first + int(lengths.argmax()))
        lines = (first + np.flatnonzero(lengths)).data
        columns = _parse_regular(data, len(lines), layout, positions)
        yield (columns, lines) if columns else _parse_irregular(text, first, layout, positions)
        first += len(ends)
