"""Turns columns of cells into inner ids and numbers, or names the first cell that is wrong."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from ..data.ids import Ids
from ..data.table import narrowed
from ..limits import MAX_RATING


class BadCell(Exception):
    """Its arguments are the row within the column, and what is wrong there."""


def reject(wrong: Any, problem: str) -> None:
    if (mask := np.asarray(wrong)).any():
        raise BadCell(int(mask.argmax()), problem)


def matches(text: Any, pattern: str) -> NDArray:
    return np.asarray(compute.match_substring_regex(text, pattern))


def as_text(column: Any) -> pa.ChunkedArray:
    """A file's column as it is, or a pandas one as text."""
    if isinstance(column, pa.ChunkedArray):
        return column
    return pa.chunked_array([column.astype(object).where(column.notna(), "").map(str)], pa.string())


class IdReader:
    """Numbers the ids of each block on their own, and joins the numberings at the end."""

    def __init__(self) -> None:
        self._blocks: list[tuple[int, Any]] = []  # each one's length and distinct ids

    def __call__(self, column: Any) -> NDArray:
        if isinstance(column, pa.ChunkedArray):
            codes, distinct = encoded_text(column)
            distinct = compute.utf8_trim_whitespace(distinct)
            lengths = np.from_dlpack(compute.binary_length(distinct))
            if not lengths.all():
                reject(lengths[codes] == 0, "is empty")
        else:
            codes, distinct = column.factorize()
            reject(codes < 0, "is missing")
        self._blocks.append((len(codes), distinct))
        return codes.astype(np.intc, copy=False)

    def join(self, codes: NDArray) -> Ids:
        """Turns all blocks' codes into inner ids, in place."""
        first, *others = parts = [distinct for _, distinct in self._blocks]
        if isinstance(first, pa.Array):
            inner, distinct = encoded_text(pa.chunked_array(parts))
        else:
            inner, distinct = first.append(others).factorize()
        for length, part in self._blocks:
            codes[:length] = inner[codes[:length]]
            codes, inner = codes[length:], inner[len(part) :]
        self._blocks.clear()
        return Ids(distinct.tolist())


def encoded_text(text: pa.ChunkedArray) -> tuple[NDArray, pa.Array]:
    """Codes that follow first appearance, and the distinct values."""
    chunks = text.dictionary_encode().chunks  # they share one dictionary
    return np.concatenate([np.from_dlpack(c.indices) for c in chunks if len(c)]), chunks[
        -1
    ].dictionary


def plain_numbers(text: pa.ChunkedArray) -> NDArray | None:
    try:
        return np.from_dlpack(text.cast(pa.float64()).combine_chunks())
    except pa.ArrowInvalid:
        return None


def _parse_numbers(text: pa.ChunkedArray, decimal: str | None, points_may_group: bool) -> NDArray:
    if decimal is None and points_may_group:
        points, grouped = matches(text, r"\."), matches(text, r"^\s*[1-9]\d{0,2}(\.\d{3})+\s*$")
        if (grouped == points).all() and not points.all():
            reject(points, "may have a decimal point or a thousands mark. Set decimal")
    if decimal != "," and (numbers := plain_numbers(text)) is not None:
        return numbers
    text = compute.utf8_trim_whitespace(text)
    if matches(text, "(?i)^(true|false)$").all():
        return matches(text, "^[tT]").astype(float)
    if decimal is None:
        commas = matches(text, ",")
        if (commas == matches(text, r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$")).all():
            reject(commas, "may have a decimal comma or a thousands mark. Set decimal")
        decimal = "," if commas.any() else "."
        if decimal == ",":
            reject(matches(text, r"\."), "has a point, and others a decimal comma. Set decimal")
    mark, point = (r"\.", ",") if decimal == "," else (",", r"\.")
    digits = rf"(\d+|[1-9]\d{{0,2}}({mark}\d{{3}})+)"
    pattern = rf"^[-+]?({digits}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?$"
    reject(~matches(text, pattern), "is not a number. Correct it, or set rating to another column")
    text = compute.replace_substring(compute.replace_substring_regex(text, mark, ""), ",", ".")
    return np.asarray(text.cast(pa.float64()))


def is_numeric(column: Any) -> bool:
    return not isinstance(column, pa.ChunkedArray) and column.dtype.kind in "biuf"


def read_ratings(column: Any, decimal: str | None, points_may_group: bool) -> NDArray:
    if is_numeric(column):
        ratings = column.to_numpy(float, na_value=np.nan)
    else:
        ratings = _parse_numbers(as_text(column), decimal, points_may_group)
    reject(~np.isfinite(ratings), "is not a finite number")
    reject(np.abs(ratings) > MAX_RATING, f"is beyond the limit of {MAX_RATING:g}")
    return narrowed(ratings, np.float32)
