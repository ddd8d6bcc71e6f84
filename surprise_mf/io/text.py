"""From a file's bytes to blocks of whole lines of text. The source is opened and read once."""

import bz2
import codecs
import gzip
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

_BLOCK = 2**24  # bytes
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_USUAL_ENCODINGS = "utf-8", "utf-8-sig", "utf-16", "cp1252"
# Any bytes can be read as Windows-1252, but Western text has no words like these.
_GARBLED = re.compile(
    "[À-ÿ]{4}|(?<![A-Za-z])[¡-ª¬-ÿ]{2,}(?![A-Za-z])|[A-Za-z][³¹¿¾¼¯][a-z]|[ÂÃ][¡-¿]"
)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Makes whatever is wrong with a file's content a ValueError that names the file."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(f"{path}: cannot decode the text ({error}). Set encoding.") from None
    except (ValueError, EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(f"{path}: {error}") from None


def _open(path: Path) -> Any:
    if str(path) == "-":
        return nullcontext(sys.stdin.buffer)
    if path.suffix.lower() != ".zip":
        return _OPENERS.get(path.suffix.lower(), open)(path, "rb")
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", n)]
        if len(names) != 1:
            raise ValueError(f"the archive must hold one file, but holds {names}. Unpack it.")
        return archive.open(names[0])


def _encoding_of(data: bytes) -> str:
    import chardet

    found = chardet.detect(data, max_bytes=len(data), include_encodings=_USUAL_ENCODINGS)
    return found["encoding"] or "utf-8"


class Text:
    """Iterates over a file in blocks that each end with a line break."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.given, self.encoding = path, encoding, encoding

    def __iter__(self) -> Iterator[str]:
        decoder, rest, is_first = None, "", True
        with _open(self.path) as file:
            while data := file.read(_BLOCK) + file.readline(2**10):
                if not decoder and (self.encoding or not data.isascii()):
                    self.encoding = self.encoding or _encoding_of(data)
                    decoder = codecs.getincrementaldecoder(self.encoding)()
                text = rest + (decoder.decode(data) if decoder else data.decode())
                text, is_first = text.removeprefix("\ufeff" * is_first), False
                end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
                block, rest = [text[:end]], text[end:]
                del data, text
                if len(rest) > 2**24:
                    raise ValueError("a line is longer than the limit of 16 MiB.")
                if end:
                    yield block.pop()  # so that only the caller holds it
        if rest := rest + (decoder.decode(b"", True) if decoder else ""):
            yield rest + "\n"

    def check_words(self, *lists: list) -> None:
        """Refuses ids or titles that show the file to be in none of the usual encodings."""
        if not self.given and self.encoding and codecs.lookup(self.encoding).name == "cp1252":
            for word in (word for words in lists for word in map(str, words)):
                if _GARBLED.search(word):
                    raise ValueError(f"{word!r:.60} is not UTF-8 or Western text. Set encoding.")


def first_lines(text: str, count: int) -> list[str]:
    """The first lines of a block, each with its line break."""
    lines = re.finditer(r"[^\r\n]*(\r\n|\r|\n)", text)
    return [line[0] for line, _ in zip(lines, range(count), strict=False)]
