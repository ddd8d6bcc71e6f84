"""From a file's bytes to blocks of whole lines of text. The source is opened and read once."""

import bz2
import codecs
import gzip
import lzma
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

_BLOCK = _LONGEST_LINE = 2**24  # bytes
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ENCODINGS = (
    *(
        "utf-8",
        "utf-8-sig",
        "utf-16",
        "big5",
        "euc-jp",
        "gb18030",
        "iso8859-2",
        "koi8-r",
        "mac-roman",
    ),
    *(f"cp{page}" for page in (850, 874, 932, 949, 1250, 1251, 1252, 1253, 1254, 1255, 1256)),
)
# Characters other than ASCII and the marks that Excel and Word put in. Only these show a language.
_LETTER = re.compile("[^\0-\x7f‘’“”–—…€™®]")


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


class Text:
    """Iterates over a file in blocks that each end with a line break."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.encoding, self.is_in_doubt = path, encoding, False

    def _detect(self, data: bytes) -> str:
        """chardet's choice. Windows-1252 is so common that another must fit twice as well."""
        import chardet

        # A file's digits would drown the evidence, which is in the cells that are not ASCII.
        lines = islice((line for line in data.splitlines() if not line.isascii()), 5000)
        cells = {
            cell: 0 for line in lines for cell in re.split(rb'[\t,;"]', line) if not cell.isascii()
        }
        data = data[:4000] if b"\0" in data[:4000] else b"\n".join(cells)
        baltic = ("cp1257",) * (len(cells) > 2)  # a lone "naïve" would pass for Latvian
        guesses = chardet.detect_all(
            data, ignore_threshold=True, include_encodings=_ENCODINGS + baltic
        )
        best, usual = guesses[0]["encoding"] or "utf-8", data.decode("cp1252", "ignore")
        if best.lower().startswith("utf"):
            return best
        same = [g for g in guesses if data.decode(g["encoding"] or "ascii", "replace") == usual]
        is_better = not same or guesses[0]["confidence"] > 2 * same[0]["confidence"]
        self.is_in_doubt = is_better and bool(_LETTER.search(usual))
        return best if self.is_in_doubt else "cp1252"

    def __iter__(self) -> Iterator[str]:
        decoder, rest, is_first = None, "", True
        with _open(self.path) as file:
            while data := file.read(_BLOCK) + file.readline(2**10):
                if not decoder and (self.encoding or not data.isascii()):
                    self.encoding = self.encoding or self._detect(data)
                    errors = "replace" if self.is_in_doubt else "strict"
                    decoder = codecs.getincrementaldecoder(self.encoding)(errors)
                text = rest + (decoder.decode(data) if decoder else data.decode())
                text, is_first = text.removeprefix("\ufeff" * is_first), False
                end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
                if len(rest) > _LONGEST_LINE:
                    raise ValueError("a line is longer than the limit of 16 MiB.")
                block, rest = [text[:end]], text[end:]
                del data, text
                if end:
                    yield block.pop()  # so that only the caller holds it
        if rest := rest + (decoder.decode(b"", True) if decoder else ""):
            yield rest + "\n"

    def check(self, cells: Iterable) -> None:
        """Refuses cells that are used and are not ASCII, if their encoding was only a guess."""
        if self.is_in_doubt and not all(str(cell).isascii() for cell in cells):
            raise ValueError(
                f"this is not UTF-8 or Windows-1252. Set encoding, perhaps to {self.encoding!r}."
            )
