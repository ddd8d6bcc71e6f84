"""Reads a file that has one JSON object on each line."""

import json
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..options import Options
from ..raw_table import Block, RawTable, as_text


def from_json_lines(lines: list[str], blocks: Iterator[str], options: Options) -> RawTable:
    """The first `lines` give the columns and their types, and Arrow reads the blocks."""
    from pyarrow.json import ParseOptions, read_json

    def parsed(line: str) -> dict:
        try:
            return row if isinstance(row := json.loads(line), dict) else {}
        except (ValueError, RecursionError):
            return {}

    rows = list(filter(None, map(parsed, lines)))
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[row.get(name) for row in rows] for name in names]

    def kind(values: list) -> pa.DataType:
        """The type of most values. Lines with another count as damaged."""
        found = Counter(type(value) for value in values if value is not None)
        if found[str] >= found[int] + found[float] + found[bool]:
            return pa.string()
        return pa.float64() if found[float] else pa.int64() if found[int] else pa.bool_()

    def read(wanted: list[int]) -> Iterator[Block]:
        kinds = {names[k]: kind(cells[k]) for k in wanted}
        kinds |= {
            names[k]: pa.float64()
            for k in wanted
            if k not in raw_table.id_columns and kinds[names[k]] == pa.int64()
        }
        parsing = ParseOptions(explicit_schema=pa.schema(kinds), unexpected_field_behavior="ignore")

        def table_of(lines: list[str], first: int) -> Iterator[tuple[pa.Table, list[int]]]:
            """Halves what Arrow refuses, until single lines are to blame."""
            numbers = [k for k, line in enumerate(lines, first) if line and not line.isspace()]
            try:
                table = read_json(pa.py_buffer("\n".join(lines).encode()), parse_options=parsing)
                if len(table) != len(numbers):
                    raise pa.ArrowInvalid("there is not one object on each line")
                yield table, numbers
            except pa.ArrowInvalid as error:
                if len(lines) > 1 and numbers:
                    half = len(lines) // 2
                    yield from table_of(lines[:half], first)
                    yield from table_of(lines[half:], first + half)
                elif numbers:
                    options.damaged(first, f" is not JSON like the other lines ({error})")

        first = 1 + (options["skip_lines"] or 0)
        for block in blocks:
            lines = block.split("\n")[:-1]
            if parts := list(table_of(lines, first)):
                tables, numbers = zip(*parts, strict=True)
                yield pa.concat_tables(tables).columns, np.concatenate(numbers)
            first += len(lines)

    if not rows:
        raise ValueError("JSON must have one object on each line. Read other JSON with pandas.")
    raw_table = RawTable(names, list(map(as_text, cells)), read, "line")
    return raw_table
