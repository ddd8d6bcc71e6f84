"""The caller's choices for one read, and the record of the rows that it skipped."""

import codecs
import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import integer, is_number, one_of, optional, requiring
from ..data.dates import UNITS

ROLES = "user", "item", "rating", "timestamp"
LAYOUTS = "rows", "grid", "lists", "baskets", "blocks"
# What databases, R and spreadsheets write where they have no value.
NO_VALUE = {"NA", "N/A", "#N/A", "NULL", "NaN", "None", "<NA>", "\\N", "-", "?"}
NO_VALUE |= {"#DIV/0!", "#VALUE!", "#REF!"}
NO_VALUE |= {spelling(word) for word in NO_VALUE for spelling in (str.lower, str.title)}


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
    "ordered": one_of(True, False),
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
    """The arguments of `load_ratings` that say how to read a source. None means to work it out.

    Two entries are the readers' own. `is_known` marks a table with a row for each id, and says
    whether a cell is one of the ids. With `keeps_rest`, a row's last cell may hold the separator.
    """

    given: dict[str, Any]
    skipped: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():
            optional(check)(name, self[name])
        if self["layout"] == "grid":  # its headings are ids, so nothing else can be known of them
            self.given["is_known"] = lambda cell: cell in NO_VALUE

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

    def check_unrated(self, values: NDArray) -> None:
        """Refuses a grid in which a code such as 99, far from all ratings, may mean unrated."""
        values = values[
            np.isfinite(values) & ~np.isin(values, list(filter(is_number, self.markers)))
        ]
        code = values[np.abs(values).argmax()] if len(values) else 0
        is_far = 0 < 3 * np.abs(values[values != code]).max(initial=0) < abs(code)
        if is_far and re.fullmatch("-?99+", f"{code:g}") and not self["rating_scale"]:
            markers = [*(self.markers or [0] * (0 in values)), int(code)]
            raise ValueError(
                f"{code:g} seems to mean unrated. Set missing={code:g}, or missing={markers} if "
                "all of those do. If it is a rating, set rating_scale."
            )

    def damaged(self, place: Any, problem: str, unit: str = "line") -> None:
        """Raises for a row that cannot be read, unless such rows are to be skipped."""
        if self["bad_rows"] != "skip":
            raise ValueError(
                f'{unit} {place}{problem}. To pass over such rows, set bad_rows="skip".'
            )
        self.skipped.append(place)

    def report(self, source: Any, unit: str) -> None:
        """Warns of the rows that were skipped since the last report."""
        places, self.skipped = list(dict.fromkeys(self.skipped)), []
        if places:
            shown = ", ".join(
                f"{unit} {k}" for k in (sorted(places) if unit == "line" else places)[:10]
            )
            more = ", ..." * (len(places) > 10)
            name = source if isinstance(source, str | os.PathLike) else "the table"
            message = f"Skipped {len(places):,} bad row(s) of {name}: {shown}{more}."
            warnings.warn(message, stacklevel=5)
