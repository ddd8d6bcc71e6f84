"""Turns Arrow columns into inner ids, ratings and times, or says which cells are wrong."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from ..checks import MAX_RATING
from ..data.dates import LATEST, Ambiguous, TimeParser
from ..data.ids import Ids
from ..data.table import narrowed


class BadCells(Exception):
    """The arguments are a mask of rows and what is wrong there, or None if they hold no rating."""


def _reject(wrong: Any, problem: str | None) -> None:
    if (mask := np.asarray(wrong)).any():
        raise BadCells(mask, problem)


def _doubt(unclear: NDArray, advice: str) -> None:
    if unclear.any():
        raise Ambiguous(unclear.argmax(), advice)


def _matches(text: Any, pattern: str) -> NDArray:
    return np.asarray(compute.match_substring_regex(text, pattern))


def is_text(column: Any) -> bool:
    """Whether an Arrow column holds strings."""
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def encoded(column: pa.ChunkedArray) -> tuple[NDArray, pa.Array]:
    """Codes that follow first appearance, and the distinct values."""
    chunks = column.dictionary_encode(null_encoding="encode").chunks  # they share one dictionary
    codes = np.concatenate([np.from_dlpack(chunk.indices) for chunk in chunks if len(chunk)])
    return codes, chunks[-1].dictionary


def read_ids(column: pa.ChunkedArray, is_file_text: bool) -> tuple[NDArray, pa.Array]:
    """One block's codes and distinct ids."""
    codes, distinct = encoded(column)
    if is_file_text and is_text(distinct):
        distinct = compute.utf8_trim_whitespace(distinct)
        if compute.min(compute.binary_length(distinct)).as_py() == 0:
            _reject(_matches(distinct.fill_null("x"), "^$")[codes], "is empty")
    if compute.any(absent := distinct.is_null(nan_is_null=True)).as_py():
        _reject(np.asarray(absent)[codes], "is missing")
    return codes, distinct


def join_ids(codes: NDArray, blocks: list[tuple[int, pa.Array]], is_file_text: bool) -> Ids:
    """Turns codes into inner ids, in place, given each block's length and distinct ids."""
    ids = pa.chunked_array([distinct for _, distinct in blocks])
    # After a gap in a column of whole numbers, pandas holds and writes 196 as 196.0.
    if is_file_text and is_text(ids) and compute.any(compute.ends_with(ids, ".0")).as_py():
        if _matches(ids, r"^-?\d+(\.0)?$").all():
            ids = compute.replace_substring(ids, ".0", "")
    elif pa.types.is_floating(ids.type) and (np.asarray(ids).clip(-(2**53), 2**53) % 1 == 0).all():
        ids = ids.cast(pa.int64()) if np.abs(ids).max() < 2**53 else ids
    inner, distinct = encoded(ids)
    for length, part in blocks:
        codes[:length] = inner[codes[:length]]
        codes, inner = codes[length:], inner[len(part) :]
    return Ids(distinct.to_pylist())


def _plain_numbers(column: pa.ChunkedArray) -> NDArray | None:
    try:
        numbers = column.cast(pa.float64(), safe=False).combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    return np.from_dlpack(numbers.fill_null(np.nan) if numbers.null_count else numbers)


def _parse_numbers(text: pa.Array, decimal: str | None) -> NDArray:
    """Numbers with either decimal mark and any thousands marks, and NaN for anything else."""
    text = compute.if_else(_matches(text, r"^[-+]?[\d.,]+([eE][-+]?\d+)?$"), text, "")
    if decimal is None:
        commas = _matches(text, ",")
        if (commas == _matches(text, r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$")).all():
            _doubt(commas, "may have a decimal comma or a thousands mark. Set decimal")
        decimal = "," if commas.any() else "."
        if decimal == ",":
            _doubt(_matches(text, r"\."), "has a point, and others a decimal comma. Set decimal")
    mark, point = (r"\.", ",") if decimal == "," else (",", r"\.")
    digits = rf"(\d+|[1-9]\d{{0,2}}({mark}\d{{3}})+)"
    is_number = _matches(text, rf"^[-+]?({digits}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?$")
    text = compute.replace_substring(compute.replace_substring_regex(text, mark, ""), ",", ".")
    return np.asarray(compute.if_else(is_number, text, "nan").cast(pa.float64()))


def read_ratings(
    column: pa.ChunkedArray,
    decimal: str | None,
    values: Mapping[str, float],
    missing: Sequence,
    points_may_group: bool = False,
) -> NDArray:
    """The ratings. `values` maps lower-case words to numbers, and `missing` lists markers."""
    is_plain = not values and not (is_text(column) and (decimal == "," or points_may_group))
    ratings, unrated = _plain_numbers(column) if is_plain else None, False
    if ratings is None:
        codes, distinct = encoded(column)
        text = compute.utf8_trim_whitespace(distinct.cast(pa.string()).fill_null(""))
        try:
            if decimal is None and points_may_group:
                points, grouped = _matches(text, r"\."), _matches(text, r"^[1-9]\d{0,2}(\.\d{3})+$")
                if (grouped == points).all() and not points.all():
                    _doubt(points, "may have a decimal point or a thousands mark. Set decimal")
            numbers = _parse_numbers(text, decimal if is_text(distinct) else ".").copy()
        except Ambiguous as error:
            raise Ambiguous((codes == error.args[0]).argmax(), error.args[1]) from None
        words = np.array(compute.utf8_lower(text).to_pylist(), object)
        for word, value in ({"true": 1, "false": 0} | dict(values)).items():
            numbers[words == word] = value
        markers = [marker.strip().lower() for marker in missing if isinstance(marker, str)]
        markers += ["", "nan"] * any(marker != marker for marker in missing)
        ratings, unrated = numbers[codes], np.array([word in markers for word in words])[codes]
        _reject(unrated, None)
        if np.isnan(numbers).any():
            problem = "is not a number. Set values for words, missing for a marker, or rating"
            _reject(np.isnan(ratings), problem)
    for marker in missing:
        if column.type == pa.float32() and isinstance(marker, float):
            marker = float(np.float32(marker))
        _reject(np.isnan(ratings) if marker != marker or marker == "" else ratings == marker, None)
    if not np.abs(ratings).max() <= MAX_RATING:
        _reject(~np.isfinite(ratings), "is not a finite number")
        _reject(np.abs(ratings) > MAX_RATING, f"is beyond the limit of {MAX_RATING:g}")
    return narrowed(ratings, np.float32)


def read_times(column: pa.ChunkedArray, parser: TimeParser) -> NDArray:
    """Unix seconds, from numbers, dates or text."""
    if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
        stamps = np.asarray(column.cast(pa.timestamp("us"), safe=False))
        seconds = (stamps - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    elif (numbers := _plain_numbers(column)) is not None:
        seconds = parser.from_numbers(numbers)
    else:
        codes, distinct = encoded(column.cast(pa.string()).fill_null(""))
        try:
            seconds = parser.from_text(distinct)[codes]
        except Ambiguous as error:
            raise Ambiguous((codes == error.args[0]).argmax(), error.args[1]) from None
    problem = "is not a time like the others. To leave times out, set timestamp to False"
    _reject(~(np.abs(seconds) <= LATEST), problem)
    return narrowed(seconds, np.uint32)
