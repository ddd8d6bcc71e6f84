"""Brings each kind of source into parts of Arrow columns."""

import lzma
import os
import re
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from .frames import from_frame, from_memory
from .options import Options
from .parquet import from_parquet, with_partitions
from .raw_table import RawTable
from .text.decoding import Text
from .text.formats import from_text

_WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"
_LOGS = "_delta_log", ".hoodie", "metadata/version-hint.text"  # of Delta, Hudi and Iceberg


@contextmanager
def naming(source: Any) -> Iterator[None]:
    """Makes whatever is wrong with a file's content a ValueError that names the file."""
    name = f"{source}: " if isinstance(source, str | os.PathLike) and str(source) else ""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(f"{name}cannot decode the text ({error}). Set encoding.") from None
    except (
        ValueError,
        EOFError,
        RecursionError,
        OSError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        sqlite3.Error,
    ) as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(f"{name}{error}") from None


def _chosen(names: list[str], options: Options) -> str:
    """The one table or sheet, or the one that was asked for."""
    if (name := options["table"]) is None and len(names) == 1:
        return names[0]
    if name not in names:
        raise ValueError(f"it holds the tables {names}. Set table to one of them.")
    return name


def _from_workbook(path: Path, options: Options) -> Iterator[RawTable]:
    """A sheet is read as the text that it would be saved as, with its titles and header."""
    import pandas as pd

    try:
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False)
    except ImportError as error:
        raise ImportError(f"Reading {path} needs the excel extra. {error}") from None
    except (KeyError, SyntaxError) as error:
        raise ValueError(f"this workbook is damaged: {error}") from None
    # A sheet with a single row or column holds only notes.
    sheet = sheets[
        _chosen([name for name, cells in sheets.items() if min(cells.shape) > 1], options)
    ]
    return from_text([sheet.to_csv(header=False, index=False)], options, ",")


def _from_sqlite(path: Path, options: Options) -> RawTable:
    import pandas as pd

    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
        listing = "select name from sqlite_master where type in ('table', 'view')"
        names = [name for (name,) in database.execute(listing) if not name.startswith("sqlite_")]
        quoted = _chosen(names, options).replace('"', '""')
        rows = database.execute(f'select * from "{quoted}"')
        columns = [name for name, *_ in rows.description]
        return from_frame(pd.DataFrame(rows.fetchall(), columns=columns, dtype=object))


def _from_file(path: Path, options: Options) -> Iterator[RawTable]:
    with path.open("rb") if path.is_file() else pa.BufferReader(b"") as file:  # a pipe is read once
        start = file.read(16)
    if start[8:12] == b"DUCK":
        raise ValueError(
            "this is a DuckDB file. In Python, pass duckdb.connect(path).table(name). Or export "
            "the table with COPY name TO 'ratings.parquet'."
        )
    if start == b"SQLite format 3\0":
        yield _from_sqlite(path, options)
    elif path.suffix.lower() in _WORKBOOKS:
        yield from _from_workbook(path, options)
    elif options["table"] is not None:
        raise ValueError("only a workbook or a SQLite file has tables. Do not set table.")
    elif start.startswith(b"PAR1") or path.suffix.lower() in (".parquet", ".pq"):
        yield from from_parquet(path)
    else:
        for part in from_text(text := Text(path, options["encoding"]), options):
            part.check_text = text.check
            yield part


def _from_folder(folder: Path, options: Options) -> Iterator[RawTable]:
    """Its files in natural order, so that part 2 comes before part 10."""
    if any((folder / name).exists() for name in _LOGS):
        raise ValueError(
            "this table keeps a log, and its folder also holds rows that were deleted. Read it "
            "with its own library, as in polars.read_delta(path), and pass or save the result."
        )
    names = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    names = [name for name in names if not re.search(r"(^|/)([._~]|(?i:readme))", name.as_posix())]
    names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(30), str(name)))
    for name, add_partitions in zip(names, with_partitions(names), strict=True):
        with naming(name):
            for part in _from_file(folder / name, options):
                part.origin = str(name)
                yield add_partitions(part)


def parts_of(source: Any, options: Options) -> Iterator[RawTable]:
    """The parts of a file, a folder or a table in memory. Each has at least one row."""
    if not isinstance(source, str | os.PathLike):
        parts = from_memory(source, options)
    elif (path := Path(source).expanduser()).is_dir():
        parts = _from_folder(path, options)
    else:
        parts = _from_file(path, options)
    return (part for part in parts if len(part.places))
