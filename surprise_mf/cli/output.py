"""Prints results as a table, CSV or JSON."""

import csv
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any, TextIO

from ..evaluation.ranking import RANKING_MEASURES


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
    write(json.dumps(document, ensure_ascii=False, default=str))


# Where a spreadsheet would start a formula: at the start of a cell, or after a character that it
# may split the line on, whatever the quotes say.
_FORMULA = re.compile(r'^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+@-])')


def _as_text(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(cell, str) or cell.removeprefix("-").isdecimal():
        return cell
    return _FORMULA.sub("'", cell)


def print_csv(header: Sequence[str], rows: Iterable[Sequence]) -> None:
    lines: list[str] = []
    # The writer quotes a carriage return only if its own line end has one.
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n")
    writer.writerow(header)
    writer.writerows(map(_as_text, row) for row in rows)
    write("\n".join(line[:-2] for line in lines))


def print_table(header: Sequence[str], rows: Iterable[Sequence]) -> None:
    def shown(cell: Any) -> str:
        text = f"{cell:.4f}" if isinstance(cell, float) else str(cell)
        return text if text.isprintable() else re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)

    lines = [header, *([shown(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    template = "  ".join(f"{{:<{width}}}" for width in widths)
    write("\n".join(template.format(*line).rstrip() for line in lines))
