"""Brings each kind of source into a RawTable."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..checks import MAX_LINE_LENGTH
from . import layouts
from .options import Options
from .raw_table import Block, RawTable, as_text
from .roles import has_digit, named_roles
from .text.decoding import Text, first_lines
from .text.delimited import SPACES, Dialect
from .text.json_lines import from_json_lines
from .text.preamble import SAMPLE, guess_separator, pads_quotes, read_preamble, unquoted


def _plain(column: Any) -> pa.ChunkedArray:
    """The column in chunks, and as its values rather than as a dictionary of them."""
    column = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def from_frame(frame: Any, options: Options) -> RawTable:
    """A pandas DataFrame. Ids that are Python objects are kept as they are."""
    if options["layout"] != "grid":
        if frame.columns.name is not None and not options["layout"] and not named_roles(frame):
            raise ValueError('this looks like a user by item table. Set layout="grid", or "rows".')
        if named_roles([name for name in frame.index.names if name not in frame.columns]):
            frame = frame.reset_index()
    elif frame.columns.nlevels == 2 and frame.columns.get_level_values(0).nunique() == 1:
        frame = frame.droplevel(0, axis=1)  # as DataFrame.pivot leaves it
    if frame.empty:
        raise ValueError("the table has no rows.")

    def read(wanted: list[int]) -> Iterator[Block]:
        columns = []
        for k in wanted:
            column = frame.iloc[:, k]
            if column.dtype == object or column.dtype.name.startswith(("category", "Sparse")):
                column = column.astype(object).infer_objects()
            if column.dtype.kind == "c":
                raise ValueError(f"the column {column.name!r} holds complex numbers.")
            if column.dtype != object:
                columns.append(_plain(pa.array(column, from_pandas=True)))
            elif k in raw_table.id_columns:
                codes, labels = column.factorize()
                raw_table.labels[k] = labels.tolist()
                columns.append(_plain(pa.array(codes, mask=codes < 0)))
            else:
                columns.append(_plain(pa.array(as_text(column), pa.string())))
        yield columns, frame.index

    is_numbered = list(frame.columns) == list(range(frame.shape[1]))
    sample = [as_text(frame.iloc[:SAMPLE, k].tolist()) for k in range(frame.shape[1])]
    raw_table = RawTable(None if is_numbered else list(frame.columns), sample, read)
    if options["layout"] == "grid" or (frame.index.dtype.kind == "O" and not named_roles(frame)):
        raw_table.row_labels = frame.index.tolist()
    return raw_table


def from_arrow(source: Any) -> RawTable:
    """A Parquet file or folder, or a table of Arrow, Polars or a library like them."""
    from pyarrow import dataset

    if isinstance(source, Path):
        data = dataset.dataset(source, format="parquet", partitioning="hive")
    else:
        data = dataset.dataset(pa.table(source))
    names, head = data.schema.names, data.head(SAMPLE, batch_readahead=0)
    if not len(head):
        raise ValueError("the table has no rows.")

    def sampled(column: pa.ChunkedArray) -> list[str]:
        try:
            return as_text(column.cast(pa.string()).to_pylist())
        except pa.ArrowException:  # a list, an image or the like, which can have no role
            return [""] * len(column)

    def read(wanted: list[int]) -> Iterator[Block]:
        done, batches, chosen = 0, [], [names[k] for k in wanted]
        for batch in chain(data.to_batches(chosen, batch_size=2**20, batch_readahead=1), [None]):
            batches += [] if batch is None else [batch]
            count = sum(map(len, batches))
            if count and (batch is None or count >= 2**20):
                yield (
                    list(map(_plain, pa.Table.from_batches(batches).columns)),
                    range(done, done + count),
                )
                done, batches = done + count, []

    return RawTable(names, list(map(sampled, head.columns)), read)


def _skipped(blocks: Iterator[str], count: int) -> Iterator[str]:
    """The blocks, less their first `count` lines."""
    for block in blocks:
        lines = first_lines(block, count)
        count, kept = count - len(lines), [block[sum(map(len, lines)) :]]
        del block
        if kept[0]:
            yield kept.pop()


def _peeked(blocks: Iterator[str]) -> tuple[list[str], Iterator[str]]:
    """The first lines, and all the blocks again."""
    seen: list[str] = []
    lines: list[str] = []
    while len(lines) < SAMPLE and (block := next(blocks, None)):
        seen.append(block)
        lines += first_lines(block, SAMPLE - len(lines))
    return lines, chain((seen.pop(0) for _ in range(len(seen))), blocks)


def from_text(text: Text, options: Options) -> RawTable:
    """Delimited text, JSON lines or Matrix Market, told apart by their first lines."""
    layout, skipped = options["layout"], options["skip_lines"] or 0
    top, blocks = _peeked(iter(text))
    lines, blocks = _peeked(_skipped(blocks, skipped)) if skipped else (top, blocks)
    start = "".join(lines[:20]).lstrip()
    if any("\0" in line for line in lines):
        raise ValueError("this is not delimited text. Save it as CSV, or set encoding.")
    if start.startswith("%%MatrixMarket"):
        from scipy.io import mmread

        return layouts.from_matrix(mmread(io.BytesIO("".join(blocks).encode())), options)
    if re.match(r'(\[\s*)?\{\s*"', start):
        return from_json_lines(lines, blocks, options)
    headings = [line for line in top if re.fullmatch(r"[^\s,;:]+:\s*", line)]
    if not layout and (len(headings) > 1 or any(line[0].isdigit() for line in headings)):
        raise ValueError(
            f'a line such as {headings[0].strip()!r} starts a block. Set layout="blocks".'
        )
    rows = [line for line in lines if line not in headings]
    if layout == "lists":
        return layouts.from_lists(rows, blocks, options)
    sep = options["sep"] or guess_separator(rows)
    if not layout and _are_lists(unquoted(rows), sep):
        raise ValueError(
            'the lines differ in length. If each lists a user\'s items, set layout="lists".'
        )
    header = False if layout == "blocks" else options["header"]
    first, width, names, sample = read_preamble(
        rows if layout == "blocks" else lines,
        sep,
        header,
        skipped if layout == "blocks" else options["skip_lines"],
        layout == "grid",
    )
    first = skipped + 1 if layout == "blocks" else first
    longest = 2**24 if layout == "grid" else MAX_LINE_LENGTH
    dialect = Dialect(sep, width, options.damaged, longest, pads_quotes(lines, sep))

    def read(wanted: list[int]) -> Iterator[Block]:
        return dialect.columns(_skipped(blocks, first - 1 - skipped), first, wanted)

    columns = [[row[k] if k < len(row) else "" for row in sample] for k in range(width)]
    return RawTable(names, columns, read, "line", sep)


def _are_lists(rows: list[str], sep: str) -> bool:
    """Whether rows of many lengths each start with another user, and hold only ids."""
    cells = [row.rstrip(sep).split(None if sep == SPACES else sep) for row in rows]
    widths = set(map(len, cells))
    if len(widths) < (2 if sep == SPACES or max(widths, default=0) > 4 else 3):
        return False
    has_header = len(named_roles(cells[0])) > 1 or has_digit(rows[0]) < has_digit(rows[-1])
    are_ids = all(re.fullmatch(r"\s*\S+\s*", cell) for row in cells for cell in row)
    return are_ids and not has_header and len({row[0] for row in cells}) == len(cells)
