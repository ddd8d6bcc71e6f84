"""Prints results as a table, CSV or JSON."""

import csv
import io
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Any, TextIO

from ..evaluation.ranking import RANKING_MEASURES

Columns = Mapping[str, Sequence]
_as_json = partial(json.dumps, ensure_ascii=False, default=str)


def label(measure: str, k: Any) -> str:
    """A measure's name as people write it, such as NDCG@10."""
    name, _, own_k = measure.partition("@")
    shown = name.upper() if len(name) <= 4 else name
    return f"{shown}@{own_k or k}" if name in RANKING_MEASURES else shown


def write(text: str, stream: TextIO | None = None) -> None:
    """Prints a line. If nobody reads the output any more, the command still finishes its work."""
    stream = stream or sys.stdout
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(text: str, output_format: str | None) -> None:
    """Prose, which stays out of the way of CSV and JSON."""
    write(text, sys.stderr if output_format else sys.stdout)


def print_json(document: Any) -> None:
    write(_as_json(document))


# Where a spreadsheet would start a formula: at the start of a cell, or after a character that it
# may split the line on, whatever the quotes say.
_FORMULA = re.compile(r'^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+@-])')


def _as_text(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(cell, str) or cell.removeprefix("-").isdecimal():
        return cell
    return _FORMULA.sub("'", cell)


def _csv_cell(cell: Any) -> str:
    # The writer quotes a carriage return only if its own line end has one.
    csv.writer(line := io.StringIO(), lineterminator="\r\n").writerow([_as_text(cell), ""])
    return line.getvalue()[:-3]


def _table_cell(cell: Any) -> str:
    text = f"{cell:.4f}" if isinstance(cell, float) else str(cell)
    return text if text.isprintable() else re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _texts(column: Sequence, of_cell: Callable, of_float: Callable = repr) -> Iterator[str]:
    """Millions of rows repeat their ids and titles, so each of those is written only once."""
    if (kinds := set(map(type, column))) == {float} and math.isfinite(sum(column)):
        return map(of_float, column)
    return map(lru_cache(None, typed=len(kinds) > 1)(of_cell), column)


def columns_of(header: Sequence[str], rows: Sequence[Sequence]) -> dict[str, Sequence]:
    return {name: [row[k] for row in rows] for k, name in enumerate(header)}


def print_csv(columns: Columns) -> None:
    texts = (chain([_csv_cell(name)], _texts(cells, _csv_cell)) for name, cells in columns.items())
    write("\n".join(map(",".join, zip(*texts, strict=True))))


def print_records(columns: Columns) -> None:
    """Prints a JSON list with an object for each row."""
    template = "{" + ", ".join(f'"{name}": %s' for name in columns) + "}"
    rows = zip(*(_texts(cells, _as_json) for cells in columns.values()), strict=True)
    write(f"[{', '.join(map(template.__mod__, rows))}]")


def print_table(columns: Columns) -> None:
    texts = [
        [name, *_texts(cells, _table_cell, "{:.4f}".format)] for name, cells in columns.items()
    ]
    template = "  ".join(f"%-{max(map(len, column))}s" for column in texts)
    write("\n".join(map(str.rstrip, map(template.__mod__, zip(*texts, strict=True)))))
