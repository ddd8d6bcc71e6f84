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
from itertools import islice
from pathlib import Path
from typing import Any

_BLOCK = 2**24  # bytes
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_USUAL_ENCODINGS = "utf-8", "utf-8-sig", "utf-16", "cp1252"
_OTHER_ENCODINGS = (
    *(f"cp{page}" for page in (850, 874, 932, 949, 1250, 1251, 1253, 1254, 1255, 1256)),
    *("big5", "euc-jp", "gb18030", "iso8859-2", "koi8-r", "mac-roman"),
)
# Characters other than ASCII and the marks that Excel and Word put in. Only these show a language.
_LETTER = re.compile("[^\0-\x7f‘’“”–—…€™®]")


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
        """Refuses ids or titles that were read as Windows-1252, but fit another encoding better.

        Any bytes can be read that way, and the digits of a whole file would drown the evidence.
        """
        if self.given or not self.encoding or codecs.lookup(self.encoding).name != "cp1252":
            return
        import chardet

        words = dict.fromkeys(w for words in lists for w in map(str, words) if _LETTER.search(w))
        data = (text := "\n".join(islice(words, 2000))).encode("cp1252")
        baltic = ("cp1257",) * (len(words) > 2)  # a lone "naïve" would pass for Latvian
        encodings = "utf-8", "cp1252", *_OTHER_ENCODINGS, *baltic
        guesses = chardet.detect_all(data, ignore_threshold=True, include_encodings=encodings)
        same = [g for g in guesses if data.decode(g["encoding"] or "cp1252", "replace") == text]
        if not same or guesses[0]["confidence"] > 2 * same[0]["confidence"]:
            raise ValueError(
                f"text such as {next(iter(words))!r:.60} does not look like UTF-8 or Windows-1252. "
                f"Set encoding, perhaps to {guesses[0]['encoding']!r}."
            )


def first_lines(text: str, count: int) -> list[str]:
    """The first lines of a block, each with its line break."""
    lines = re.finditer(r"[^\r\n]*(\r\n|\r|\n)", text)
    return [line[0] for line, _ in zip(lines, range(count), strict=False)]
