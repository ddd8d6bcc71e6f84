"""Cuts delimited text into columns with Arrow's CSV reader, and keeps each row's line number."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute, csv

SPACES = " "  # as a separator, any run of spaces and tabs
_QUOTED = r'("[^"]*")'
_BREAK = "\r\n?|\n"
_MOST_PASSES = 30


@dataclass
class Dialect:
    """How a file's rows are written. `damaged(line, problem)` raises, or notes a skipped row."""

    sep: str
    width: int
    damaged: Callable[[int, str], None] | None
    longest: int
    pads_quotes: bool = False  # whether spaces stand between a separator and a quote

    @property
    def delimiter(self) -> str:
        """Arrow takes one ASCII character, so the unit separator stands in for anything else."""
        return self.sep if len(self.sep) == 1 and self.sep.isascii() else "\x1f"

    def encoded(self, text: str) -> bytes:
        """The text in UTF-8, with one delimiter between fields."""
        if self.sep != SPACES:
            text = text.replace(self.sep, self.delimiter)
            if self.pads_quotes:
                text = re.sub(
                    rf'{_QUOTED}|(?<![^\n{re.escape(self.delimiter)}]) +(?=")', r"\1", text
                )
        elif text[:1] == " " or any(
            odd in text for odd in ("\t", "  ", " \n", " \r", "\n ", "\r ")
        ):
            edges = r"(?<![^\r\n])[ \t]+|[ \t]+(?=[\r\n])"
            text = re.sub(rf"{_QUOTED}|{edges}|( )[ \t]*", r"\1\2", text.replace("\t", " "))
        return text.encode(errors="replace")

    def _read(self, data: bytes, wanted: Iterable[int], misfits: list | None = None) -> pa.Table:
        names, options = list(map(str, wanted)), csv.ReadOptions()
        options.column_names = list(map(str, range(self.width)))
        parsing = csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=b'"' in data)
        parsing.ignore_empty_lines = False
        if misfits is not None:  # only one thread knows the rows' numbers
            options.use_threads, options.block_size = False, len(data) + 1
            parsing.invalid_row_handler = lambda row: misfits.append(row) or "skip"  # type: ignore[func-returns-value]
        types = dict.fromkeys(names, pa.string())
        converting = csv.ConvertOptions(check_utf8=False, column_types=types, include_columns=names)
        return csv.read_csv(pa.py_buffer(data), options, parsing, converting)

    def _records(self, data: bytes) -> tuple[pa.Table, NDArray, NDArray]:
        """The rows that fit, and for all rows their bounds in lines and their number of fields."""
        misfits: list[Any] = []
        table = self._read(data, range(self.width), misfits)
        fields = np.full(len(table) + len(misfits), self.width)
        fields[[row.number - 1 for row in misfits]] = [row.actual_columns for row in misfits]
        heights = np.ones_like(fields)
        if b'"' in data:
            breaks = [compute.count_substring_regex(c, _BREAK) for c in table.columns]
            if len(table):
                heights[fields == self.width] += np.from_dlpack(
                    reduce(compute.add, breaks).combine_chunks()
                )
            heights[fields != self.width] = [len(re.split(_BREAK, row.text)) for row in misfits]
        return table, np.append(0, heights.cumsum()), fields

    def _irregular(self, data: bytes, first: int, is_last: bool) -> tuple[Any, ...]:
        """Evens out the rows, and reads them. Returns the table, each row's line and number of
        fields, and the start of a row that the next block completes."""
        d, rest, found = self.delimiter.encode(), b"", None
        field = rb'(?:"[^"]*(?:""[^"]*)*"|(?!")[^%s\r\n]*)' % re.escape(d)
        is_valid = re.compile(rb"%s(?:%s%s)*\s*" % (field, re.escape(d), field)).fullmatch
        lines = [*data.splitlines(keepends=True), b"\r\n"]  # an open quote swallows the last
        for _ in range(_MOST_PASSES):
            table, bounds, fields = self._records(b"".join(lines))
            odd = np.flatnonzero((fields != self.width) | (np.diff(bounds) > 1))
            rows = list(
                zip(bounds[odd].tolist(), bounds[odd + 1].tolist(), fields[odd], strict=True)
            )
            misquoted = [
                (a, b)
                for a, b, _ in rows
                if (b > a + 1 or b'\\"' in lines[a]) and not is_valid(b"".join(lines[a:b]))
            ]
            for a, b in misquoted:
                if b >= len(lines) and not is_last and sum(map(len, lines[a:])) < self.longest:
                    rest, lines[a:-1] = b"".join(lines[a:-1]) + rest, []
                elif b'\\"' in lines[a]:  # as SQL dumps write a quote
                    lines[a] = lines[a].replace(b'\\"', b'""')
                elif self.damaged and self.sep in (",", ";"):
                    self.damaged(first + a, ": a quote is opened and not closed")
                    lines[a] = b"\r\n"
                else:  # files with other separators are often written without any quoting
                    cells = lines[a].rstrip(b"\r\n").replace(b'"', b'""').split(d)
                    lines[a] = b'"%s"\r\n' % (b'"%s"' % d).join(cells)
            if misquoted:
                continue
            found = fields if found is None else found
            if len(table) == len(fields):
                return table, first + bounds[:-1], found, rest
            for a, b, count in rows:
                last, extra = lines[b - 1].rstrip(b"\r\n"), count - self.width
                if (
                    self.damaged
                    and extra > 0
                    and any(cell.strip(b' "') for cell in last.split(d)[-extra:])
                ):
                    self.damaged(
                        first + a, f" has {count} fields, not {self.width}: {last.decode():.80}"
                    )
                    lines[a:b] = [b"\r\n"] * (b - a)
                else:
                    lines[b - 1] = last.rsplit(d, max(extra, 0))[0] + d * -extra + b"\r\n"
        raise ValueError(f"the quotes from line {first} on do not pair up.")

    def _restored(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        return compute.replace_substring(column, self.delimiter, self.sep)

    def rows(self, text: str, first: int, is_whole: bool) -> list[tuple[int, list[str]]]:
        """The line number and the cells of each row that is not blank. Rows may differ in width."""
        table, lines, fields, _ = self._irregular(self.encoded(text), first, is_whole)
        cells = zip(*(self._restored(column).to_pylist() for column in table.columns), strict=True)
        rows = (
            [cell.strip() for cell in row[:count]]
            for row, count in zip(cells, fields, strict=False)
        )
        return [(line, row) for line, row in zip(lines.tolist(), rows, strict=False) if any(row)]

    def columns(
        self, blocks: Iterable[str], first: int, wanted: list[int]
    ) -> Iterator[tuple[list[pa.ChunkedArray], Sequence[int]]]:
        """Each block's wanted columns as text, and each row's line. Blank rows are left out."""
        rest, encoded = b"", map(self.encoded, blocks)
        while (block := next(encoded, None)) is not None or rest:
            data, rest = rest + (block or b""), b""
            count = self._count_lines(data, first)
            try:
                # An open quote would swallow the blank line that is added to quoted text.
                extra = b"\r\n" * (b'"' in data)
                table = self._read(data + extra, wanted)
                lines = range(first, first + count + bool(extra))
            except pa.ArrowInvalid:
                table = None
            if table is None or len(table) != len(lines):
                table, lines, _, rest = self._irregular(data, first, block is None)
                table = table.select(wanted)
            first += count - len(rest.splitlines())
            is_hidden = self.delimiter != self.sep and b'"' in data
            del data, block
            yield _without_blanks(
                [self._restored(c) if is_hidden else c for c in table.columns], lines
            )

    def _count_lines(self, data: bytes, first: int) -> int:
        codes = np.frombuffer(data, np.uint8)
        is_end = codes == ord("\n")
        if b"\r" in data:
            is_end |= (codes == ord("\r")) & ~np.append(is_end[1:], False)
        lengths = np.diff(np.flatnonzero(is_end), prepend=-1)
        if lengths.max(initial=0) > self.longest:
            line = first + lengths.argmax()
            raise ValueError(
                f"line {line} is longer than the limit of {self.longest:,} characters."
            )
        return len(lengths)


def _without_blanks(columns: list[pa.ChunkedArray], lines: Any) -> tuple[list, Any]:
    filled = None
    for column in columns:
        lengths = compute.binary_length(compute.ascii_trim_whitespace(column))
        if compute.min(lengths).as_py() != 0:
            return columns, lines
        filled = lengths if filled is None else compute.bit_wise_or(filled, lengths)
    kept = filled.cast(pa.bool_())  # type: ignore[union-attr]
    places: Any = np.from_dlpack(compute.indices_nonzero(kept.combine_chunks()))
    if len(places) and places[-1] == len(places) - 1:  # only the end is blank
        return [column[: len(places)] for column in columns], lines[: len(places)]
    return [column.filter(kept) for column in columns], np.asarray(lines)[places]
