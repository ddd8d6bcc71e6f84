"""Parquet files, and the columns that the names of their folders stand for."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from ..data.ids import other_spelling
from .frames import from_frame
from .raw_table import Column, RawTable, plain

_NULL = "__HIVE_DEFAULT_PARTITION__"  # a folder's name for a missing value


def from_parquet(path: Path) -> Iterator[RawTable]:
    """A part for each group of rows, of which only the columns that are asked for are read."""
    from pyarrow.parquet import ParquetFile, read_table

    with ParquetFile(path) as file:
        metadata, schema, done = file.metadata, file.schema_arrow, 0
    # Only pandas' own notes say what these columns hold, or that they exist.
    notes = (schema.metadata or {}).get(b"pandas", b"")
    if re.search(rb'"range", "name": "|period\[', notes):
        frame = read_table(path, partitioning=None).to_pandas()
        yield from_frame(frame.reset_index() if frame.index.name not in (None, *frame) else frame)
        return
    names = schema.names

    def column(group: int, k: int, n: int | None) -> Column:
        with ParquetFile(path, metadata=metadata) as own:  # threads read columns at once
            if n is None:
                return plain(own.read_row_group(group, [names[k]])[0])
            return plain(next(own.iter_batches(n, [group], [names[k]]))[0])

    for group in range(metadata.num_row_groups):
        places = range(done, done := done + metadata.row_group(group).num_rows)
        yield RawTable(names, len(names), partial(column, group), places)


def with_partitions(files: list[Path]) -> list[Callable[[RawTable], RawTable]]:
    """For each file, what adds a column for each folder above it with a name such as user=7."""
    found = [dict(unquote(p).split("=", 1) for p in f.parent.parts if "=" in p) for f in files]
    # Numbers stay text if any of them would lose its spelling, as 007 would.
    texts = {k for each in found for k, v in each.items() if other_spelling(v) == v != _NULL}

    def add(cells: dict[str, str], part: RawTable) -> RawTable:
        keys = [key for key in cells if part.names and key not in part.names]

        def column(k: int, n: int | None) -> Column:
            if k < part.width:
                return part.column(k, n)
            text = cells[key := keys[k - part.width]]
            value = None if text == _NULL else text if key in texts else int(text)
            return plain(pa.repeat(value, len(part.places[:n])))

        names = part.names and [*part.names, *keys]
        return replace(part, names=names, width=part.width + len(keys), column=column)

    return [partial(add, cells) for cells in found]
