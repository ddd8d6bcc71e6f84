"""Cuts delimited text into cells, and keeps each row's line number.

Arrow reads a block in which every line is one whole row. The csv module, which is slower but takes
rows of any width and height, reads the others.
"""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from ...data.numbers import as_numpy

SPACES = " "  # as a separator, any run of spaces and tabs
Row = tuple[int, list[str]]  # a line number and cells


def split_lines(text: str) -> list[str]:
    """The lines, each with its line break."""
    return io.StringIO(text, newline="").readlines()


@dataclass
class Dialect:
    """How a file's rows are written. `damaged(line, problem)` raises, or notes a skipped row."""

    sep: str
    damaged: Callable[[int, str], None]
    keeps_rest: bool = False  # whether fields past the last column belong to it
    unfinished: str = ""  # the lines of a quoted cell that the next block goes on with

    @property
    def _delimiter(self) -> str:
        """Both readers take one ASCII character, so the unit separator stands in for others."""
        return self.sep if len(self.sep) == 1 and self.sep.isascii() else "\x1f"

    def _delimited(self, text: str) -> str:
        return text.replace("\t" if self.sep == SPACES else self.sep, self._delimiter)

    def _reader(self, lines: Iterable[str], strict: bool = True) -> Any:
        trims = self.sep == SPACES or not self.keeps_rest
        return csv.reader(lines, delimiter=self._delimiter, skipinitialspace=trims, strict=strict)

    def _alone(self, line: str, number: int) -> list[str]:
        """The cells of a line whose quotes break the rules."""
        line = line.replace('\\"', '""')  # as SQL dumps write a quote
        if "\0" in line or max(map(len, line.split(self._delimiter))) > csv.field_size_limit():
            limit = f" is longer than the limit of {csv.field_size_limit():,} characters in a cell"
            self.damaged(number, " has a NUL byte" if "\0" in line else limit)
        elif line.count('"') % 2 == 0:
            return next(self._reader([line], strict=False))
        elif self.sep in (",", ";"):
            self.damaged(number, ": a quote is opened and not closed")
        else:  # files with other separators are often written without any quoting
            return line.rstrip("\r\n").split(self._delimiter)
        return []

    def rows(self, text: str, first: int, is_last: bool = True) -> Iterator[Row]:
        """The rows that are not blank, given the number of the first line."""
        lines, done, self.unfinished = split_lines(self._delimited(text)), 0, ""
        is_hidden, has_nul = self._delimiter != self.sep and '"' in text, "\0" in text
        while done < len(lines):
            start, reader = done, self._reader(map(lines.__getitem__, range(done, len(lines))))
            try:
                for cells in reader:
                    if has_nul and "\0" in "".join(cells):
                        raise csv.Error
                    if is_hidden:
                        cells = [cell.replace(self._delimiter, self.sep) for cell in cells]
                    if any(map(str.strip, cells)):
                        yield first + done, cells
                    done = start + reader.line_num
            except csv.Error as error:
                if "end of data" in str(error) and not is_last:
                    self.unfinished = "".join(split_lines(text)[done:])
                    return
                if cells := self._alone(lines[done], first + done):
                    yield first + done, cells
                done += 1

    def lists(self, text: str, first: int, is_last: bool) -> tuple[Any, Any, int]:
        """A block's rows as Arrow lists, their lines, and the count of lines finished."""
        lines = split_lines(text)
        if '"' in text or "\0" in text:
            rows = dict(self.rows(text, first, is_last))
            cells = pa.array(rows.values(), pa.list_(pa.string()))
            return cells, np.array(list(rows)), len(lines) - len(split_lines(self.unfinished))
        filled = {number: line for number, line in enumerate(lines, first) if line.strip()}
        cells = pa.array(
            (self._delimited(line.strip(" \r\n")) for line in filled.values()), pa.string()
        )
        return compute.split_pattern(cells, self._delimiter), np.array(list(filled)), len(lines)

    def _regular(self, text: str, width: int, n_lines: int) -> list | None:
        if "\0" in text or (
            '"' in text and (f'{self.sep} "' in text or self._delimiter != self.sep)
        ):
            return None
        names = list(map(str, range(width)))
        reading = arrow_csv.ReadOptions(column_names=names)
        parsing = arrow_csv.ParseOptions(delimiter=self._delimiter, ignore_empty_lines=False)
        types = arrow_csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.string())
        )
        with suppress(pa.ArrowInvalid):
            extra = "\r\n" * ('"' in text)  # a quote that is left open would swallow this line
            data = pa.py_buffer((self._delimited(text) + extra).encode(errors="replace"))
            table = arrow_csv.read_csv(data, reading, parsing, types)
            longest = max(compute.max(compute.binary_length(c)).as_py() for c in table.columns)
            if len(table) == n_lines + bool(extra) and longest <= csv.field_size_limit():
                return table[:n_lines].columns
        return None

    def columns(self, text: str, first: int, width: int, is_last: bool) -> tuple[list, Any, int]:
        """A block's columns, each row's line, and the number of lines that it has finished."""
        n_lines = text.count("\n") or text.count("\r")
        if columns := self._regular(text, width, n_lines):
            lines, is_blank, self.unfinished = range(first, first + n_lines), True, ""
            for column in columns:
                lengths = compute.binary_length(compute.ascii_trim_whitespace(column))
                if not (is_blank := is_blank & (as_numpy(lengths, "int32") == 0)).any():
                    return columns, lines, n_lines
            return [c.filter(~is_blank) for c in columns], np.array(lines)[~is_blank], n_lines
        numbers, cells = [], []
        for line, row in self.rows(text, first, is_last):
            if len(row) != width:
                if len(row) == 1 and re.match("```|# ", row[0]):  # a Markdown fence or a comment
                    continue
                if self.keeps_rest and len(row) > width:
                    row[width - 1 :] = [self.sep.join(row[width - 1 :])]
                if any(map(str.strip, row[width:])):
                    self.damaged(
                        line, f" has {len(row)} fields, not {width}: {self.sep.join(row):.80}"
                    )
                    continue
                row = row[:width] + [""] * (width - len(row))
            numbers.append(line)
            cells += row
        columns = [pa.array(cells[k::width], pa.string()) for k in range(width)]
        return columns, numbers, len(split_lines(text)) - len(split_lines(self.unfinished))
