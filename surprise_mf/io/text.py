"""From a file's bytes to rows of text cells."""

import codecs
import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ..limits import MAX_LINE_LENGTH
from .roles import is_number

SPACES = " "  # as a separator, any run of spaces and tabs


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Makes whatever is wrong with a file's content a ValueError that names the file."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(f"{path}: cannot decode the text ({error}). Set encoding.") from None
    except (
        ValueError,
        EOFError,
        csv.Error,
        zlib.error,
        zipfile.BadZipFile,
        gzip.BadGzipFile,
    ) as error:
        raise ValueError(f"{path}: {error}") from None


def _open_bytes(path: Path) -> Any:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", n)]
            if len(names) != 1:
                raise ValueError(f"the archive must hold one file, but holds {names}. Unpack it.")
            return archive.open(names[0])
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def guess_encoding(path: Path) -> str:
    """From the first block that is not plain ASCII, which may lie deep in the file."""
    with _open_bytes(path) as file:
        block = next((b for b in iter(lambda: file.read(2**20), b"") if not b.isascii()), None)
        if block is None:
            return "utf_8"
        if b"\0" not in block:
            block += file.readline(MAX_LINE_LENGTH)  # so that no UTF-8 character is cut
    from charset_normalizer import from_bytes

    # Ids are not prose, so no reading is rejected for looking like noise.
    best = from_bytes(block, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100).best()
    return best.encoding if best else "utf_8"


def open_text(path: Path, encoding: str) -> IO[str]:
    codec = codecs.lookup(encoding).name
    return io.TextIOWrapper(_open_bytes(path), "utf-8-sig" if codec == "utf-8" else codec)


def too_long(line: int) -> ValueError:
    return ValueError(f"line {line} is longer than the limit of {MAX_LINE_LENGTH:,} characters.")


def read_lines(file: IO[str], first: int = 1) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), first):
        if len(line) > MAX_LINE_LENGTH:
            raise too_long(number)
        yield line


def delimiter_for(sep: str) -> str:
    """Parsers take one ASCII character, so the unit separator stands in for anything else."""
    return sep if len(sep) == 1 and sep.isascii() else "\x1f"


def normalized(text: str, sep: str) -> str:
    """With one delimiter between fields, quotes escaped by doubling, and no space before one."""
    quoted = r'("[^"\n]*")'
    if sep == SPACES:
        if "\t" in text or "  " in text:
            text = re.sub(rf"{quoted}|[ \t]+", lambda match: match[1] or " ", text)
        return text.replace(" \n", "\n").replace("\n ", "\n").strip(" ")
    delimiter = delimiter_for(sep)
    text = text.replace(sep, delimiter)
    if '"' in text and (f'{delimiter} "' in text or '  "' in text):
        text = re.sub(rf'{quoted}|(?<![^\n{re.escape(delimiter)}]) +(?=")', r"\1", text)
    if '\\"' in text:  # SQL dumps escape a quote with a backslash
        ends = rf"{re.escape(delimiter)}\n"
        text = re.sub(rf'\\"(?![{ends}]|$|"[^{ends}"])', '""', text)
    return text


def _are_two_rows(line: str, following: str, delimiter: str) -> bool:
    """Whether, quotes aside, they have as many fields, and numbers in the same ones."""
    first, second = (
        [is_number(cell.strip()) for cell in x.split(delimiter)] for x in (line, following)
    )
    return len(first) == len(second) and any(a and b for a, b in zip(first, second, strict=True))


def split_rows(
    lines: Iterable[str], sep: str, first: int = 1, complete: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row of normalized lines that is not blank."""
    lines, delimiter, k = list(lines), delimiter_for(sep), 0
    while k < len(lines):
        row, length = lines[k].split(delimiter), 1
        quoted = next(csv.reader([lines[k]], delimiter=delimiter)) if '"' in lines[k] else None
        if quoted and not quoted[-1].endswith("\n"):
            row = quoted
        elif quoted and not any(
            _are_two_rows(lines[k], other, delimiter) for other in lines[k + 1 : k + 2]
        ):
            rest = (lines[j] for j in range(k, len(lines)))
            reader = csv.reader(rest, delimiter=delimiter, strict=True)
            try:
                row, length = next(reader), reader.line_num
            except csv.Error:
                if not complete:
                    return
                if any(map(str.strip, lines[k + 1 : k + 1000])):
                    raise ValueError(
                        f"line {first + k}: a quote is opened and not closed."
                    ) from None
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield first + k, cells
        k += length
