"""The caller's choices for one read, and the record of the rows that it skipped."""

import codecs
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..checks import integer, is_number, one_of, optional, requiring
from ..data.dates import UNITS

ROLES = "user", "item", "rating", "timestamp"
LAYOUTS = "rows", "grid", "lists", "blocks"


def _is_encoding(name: Any) -> bool:
    try:
        return "".encode(name) is not None and bool(codecs.getincrementaldecoder(name))
    except (LookupError, TypeError):
        return False


_CHECKS = {
    "layout": one_of(*LAYOUTS),
    "sep": requiring(
        "text without quotes or line ends",
        lambda sep: isinstance(sep, str) and sep and not set(sep) & set('"\r\n\0'),
    ),
    "header": one_of(True, False),
    "skip_lines": integer(0),
    "skip_columns": integer(0),
    "encoding": requiring("one that Python knows", _is_encoding),
    "decimal": one_of(".", ","),
    "dayfirst": one_of(True, False),
    "yearfirst": one_of(True, False),
    "time_unit": one_of(*UNITS),
    "values": requiring(
        "a dict from words to numbers",
        lambda values: isinstance(values, Mapping) and all(map(is_number, values.values())),
    ),
    "bad_rows": one_of("error", "skip"),
}


@dataclass
class Options:
    """The arguments of `load_ratings` that say how to read a source. None means to work it out."""

    given: dict[str, Any]
    skipped: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():
            optional(check)(name, self[name])

    def __getitem__(self, name: str) -> Any:
        return self.given.get(name)

    @property
    def words(self) -> dict[str, float]:
        """`values`, by the words in lower case."""
        return {str(word).strip().lower(): value for word, value in (self["values"] or {}).items()}

    @property
    def markers(self) -> list:
        """`missing`, as a list."""
        if isinstance(missing := self["missing"], list | tuple | set):
            return list(missing)
        return [] if missing is None else [missing]

    def damaged(self, place: Any, problem: str, unit: str = "line") -> None:
        """Raises for a row that cannot be read, unless such rows are to be skipped."""
        if self["bad_rows"] != "skip":
            raise ValueError(
                f'{unit} {place}{problem}. To pass over such rows, set bad_rows="skip".'
            )
        self.skipped.append(place)

    def report(self, source: str, unit: str) -> None:
        """Warns of the rows that were skipped since the last report."""
        places, self.skipped = list(dict.fromkeys(self.skipped)), []
        if places:
            shown = ", ".join(
                f"{unit} {k}" for k in (sorted(places) if unit == "line" else places)[:10]
            )
            more = ", ..." * (len(places) > 10)
            message = f"Skipped {len(places):,} bad row(s) of {source}: {shown}{more}."
            warnings.warn(message, stacklevel=6)
