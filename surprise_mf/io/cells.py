"""Turns a column into ids, ratings or times, and says which of its cells are wrong."""

from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from ..checks import MAX_RATING
from ..data.dates import LATEST, TimeParser
from ..data.ids import is_missing, other_spelling
from ..data.numbers import Ambiguous, as_numpy, decimal_mark, matches, parse_numbers
from .options import Options
from .raw_table import Column, as_text

Faults = dict[
    str | None, NDArray
]  # a mask of rows for each problem. None is for "holds no rating".
_ROUNDED = r"^-?(\d([.,]\d{1,9})?[eE]\+1[1-5]|\d([.,]\d+)?[eE]\+(1[6-9]|[2-9]\d)|\d{17,}\.0)$"


def is_text(column: Column) -> bool:
    """Whether a column holds Arrow strings."""
    return getattr(column, "type", None) in (pa.string(), pa.large_string())


def encoded(column: Column) -> tuple[NDArray, Any]:
    """Codes that follow first appearance, and the distinct values."""
    if isinstance(column, np.ndarray):
        import pandas as pd

        return pd.factorize(column, use_na_sentinel=False)
    column = column.cast(pa.string()) if pa.types.is_null(column.type) else column
    chunks = column.dictionary_encode(null_encoding="encode").chunks  # they share one dictionary
    codes = np.concatenate([np.from_dlpack(chunk.indices) for chunk in chunks if len(chunk)])
    return codes, chunks[-1].dictionary


def _distinct_texts(column: Column) -> tuple[NDArray, Any]:
    codes, distinct = encoded(column)
    text = distinct.fill_null("") if is_text(distinct) else pa.array(as_text(distinct), pa.string())
    return codes, compute.utf8_trim_whitespace(text)


def read_ids(column: Column, is_file_text: bool) -> tuple[tuple[NDArray, Any], Faults]:
    """The codes and the distinct ids."""
    codes, ids = encoded(column)
    wrong, rounded = {}, "has been rounded. Save the ids as text or as integers"
    if isinstance(ids, np.ndarray):
        wrong["is missing"] = np.array(list(map(is_missing, ids)), bool)
        wrong[rounded] = np.array([isinstance(raw, float) and abs(raw) >= 2**53 for raw in ids])
    elif is_text(ids):
        ids = ids.fill_null("") if ids.null_count else ids
        ids = compute.utf8_trim_whitespace(ids) if is_file_text else ids
        problem = "is empty" if is_file_text else "is missing"
        wrong[problem] = as_numpy(compute.binary_length(ids), "int64") == 0
        wrong[rounded] = matches(ids, _ROUNDED)
    else:
        wrong["is missing"] = np.asarray(ids.is_null(nan_is_null=True))
        if pa.types.is_floating(ids.type):
            wrong[rounded] = np.spacing(np.abs(ids.to_numpy(zero_copy_only=False))) > 1
    return (codes, ids), {problem: mask[codes] for problem, mask in wrong.items() if mask.any()}


def _as_integer(text: str) -> str:
    """196 for 196.0 or 1.96e+02. Any other text stays as it is."""
    is_float = text[-1:].isdigit() and not text.lstrip("-").isdigit()
    return str(int(float(text))) if is_float and float(text) % 1 == 0 else text


def join_ids(parts: list, is_file_text: bool) -> tuple[NDArray, list]:
    """One numbering for the distinct ids of several parts: each one's number, and the raw ids.

    After a gap, pandas holds and writes 196 as 196.0. That is the id 196, and so is "196".
    """
    if all(map(is_text, parts)):
        ids = pa.chunked_array([part.cast(pa.large_string()) for part in parts])
        as_floats = is_file_text and any(
            compute.any(compute.match_substring(ids, c)).as_py() for c in ".+"
        )
        if as_floats and matches(ids, r"^(-?\d+(\.0+)?|\d(\.\d+)?[eE]\+(0\d|10)|\D*)$").all():
            ids = pa.chunked_array([list(map(_as_integer, ids.to_pylist()))])
        numbers, distinct = encoded(ids)
        return numbers, distinct.to_pylist()
    if len({getattr(part, "type", None) for part in parts}) == 1 and hasattr(parts[0], "type"):
        numbers, distinct = encoded(pa.chunked_array(parts))
        raws = distinct.to_pylist()
    else:
        raws = [raw for part in parts for raw in part.tolist()]
        numbers = np.arange(len(raws))
    if set(map(type, raws)) == {int} and len(raws) == numbers.max() + 1 == len(set(raws)):
        return numbers, raws
    raws = [None if is_missing(raw) else raw for raw in raws]
    if all(raw % 1 == 0 for raw in raws if isinstance(raw, float | Decimal)):
        raws = [int(raw) if isinstance(raw, float | Decimal) else raw for raw in raws]
    index: dict[Any, int] = {}
    for k, raw in enumerate(raws):
        raws[k] = index.setdefault(
            other if (other := other_spelling(raw)) in index else raw, len(index)
        )
    return np.array(raws, np.intc)[numbers], list(index)


def _plain_numbers(column: Column) -> NDArray | None:
    try:
        numbers = column.cast(pa.float64(), safe=False).combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, AttributeError):
        return None
    return np.from_dlpack(numbers.fill_null(np.nan) if numbers.null_count else numbers)


def read_ratings(column: Column, options: Options, sep: str) -> tuple[NDArray, Faults]:
    """The ratings. A duration counts in seconds."""
    if pa.types.is_duration(getattr(column, "type", pa.null())):
        column = pa.chunked_array([np.asarray(column) / np.timedelta64(1, "s")])
    decimal, markers, faults = options["decimal"], options.markers, Faults()
    is_plain = not options.words and not (is_text(column) and (decimal == "," or sep == ";"))
    if (ratings := _plain_numbers(column) if is_plain else None) is None:
        codes, text = _distinct_texts(column)
        try:
            decimal = (decimal or decimal_mark(text, sep == ";")) if is_text(column) else None
            numbers = parse_numbers(text, decimal or decimal_mark(text))
        except Ambiguous as error:
            raise error.among(codes) from None
        words = np.array(compute.utf8_lower(text).to_pylist(), object)
        for word, value in ({"true": 1, "false": 0} | options.words).items():
            numbers[words == word] = value
        marks = [marker.strip().lower() for marker in markers if isinstance(marker, str)]
        marks += ["", "nan"] * any(marker != marker for marker in markers)
        ratings, faults[None] = numbers[codes], np.array([word in marks for word in words])[codes]
        faults["is not a number. Set values for words, or set missing for a marker"] = np.isnan(
            ratings
        )
        markers = [marker for marker in markers if marker == marker != ""]
    for marker in markers:
        if getattr(column, "type", None) == pa.float32() and isinstance(marker, float):
            marker = float(np.float32(marker))
        is_marked = np.isnan(ratings) if marker != marker or marker == "" else ratings == marker
        faults[None] = faults.get(None, False) | is_marked
    if not np.abs(ratings).max() <= MAX_RATING:
        faults["is missing, or not a finite number"] = ~np.isfinite(ratings)
        faults[f"is beyond the limit of {MAX_RATING:g}"] = np.abs(ratings) > MAX_RATING
    return ratings, faults


def read_times(column: Column, parser: TimeParser) -> tuple[NDArray, Faults]:
    """Unix seconds, from numbers, dates or text. A duration counts as that long after 1970."""
    kind = getattr(column, "type", pa.null())
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        stamps = np.asarray(column)
        seconds = (stamps - np.zeros((), stamps.dtype)) / np.timedelta64(1, "s")
    elif (numbers := _plain_numbers(column)) is not None:
        seconds = parser.from_numbers(numbers)
    else:
        codes, text = _distinct_texts(column)
        try:
            seconds = parser.from_text(text)[codes]
        except Ambiguous as error:
            raise error.among(codes) from None
    problem = "is not a time like the others. Check dayfirst, or set timestamp=False"
    return seconds, {problem: ~(np.abs(seconds) <= LATEST)}
