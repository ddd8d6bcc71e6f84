"""Single times, which are kept as Unix seconds."""

from collections.abc import Callable, Iterable
from datetime import date, datetime, timezone
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import is_integer, is_number
from .dates import LATEST, TimeParser
from .ids import is_missing, values_of
from .numbers import Ambiguous


def _parse(texts: list[str]) -> list[float]:
    import pyarrow as pa

    return TimeParser().from_text(pa.array(texts, pa.string())).tolist()


@lru_cache(1024)
def _parse_one(text: str) -> float:
    try:
        return _parse([text])[0]
    except Ambiguous:
        raise ValueError(f"timestamp {text!r} is ambiguous. Write it like 2024-01-31.") from None


def to_seconds(timestamp: Any) -> float:
    """One time as Unix seconds, and None as NaN. A date without a zone is in UTC."""
    if timestamp is None:
        return np.nan
    if type(timestamp) is float and abs(timestamp) <= LATEST:
        return timestamp
    if type(timestamp) is int and 21001231 < timestamp <= LATEST:  # so no date like 20240131
        return float(timestamp)
    value = timestamp
    if isinstance(value, str) or (is_integer(value) and 19000101 <= value <= 21001231):
        value = _parse_one(str(value))
    try:
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(timezone.utc).replace(tzinfo=None)
        if isinstance(value, date | np.datetime64):
            value = float((np.datetime64(value) - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    except (TypeError, ValueError):
        pass
    if not is_number(value) or abs(value) > LATEST:
        raise ValueError(f"timestamp must be Unix seconds or a date, not {timestamp!r}.")
    return float(value)


def seconds_for_pairs(timestamp: Any, count: int) -> NDArray:
    """A time for each of so many pairs, given one for all or one for each. NaN is no time."""
    if isinstance(timestamp, str | bytes) or not isinstance(timestamp, Iterable):
        return np.broadcast_to(to_seconds(timestamp), count)
    is_dates = getattr(getattr(timestamp, "dtype", None), "kind", "") == "M"
    each = timestamp if is_dates else values_of(timestamp)
    times = np.array([to_seconds(None if is_missing(time) else time) for time in each], float)
    if len(times) != count:
        raise ValueError(f"There are {count:,} pairs but {len(times):,} timestamps.")
    return times


def date_reader(raw_ratings: list) -> Callable[[Any], float]:
    """Reads these rows' dates. Most models need no times, so one that is unclear becomes NaN."""

    @cache
    def all_texts() -> dict[str, float]:
        texts = list({row[3] for row in raw_ratings if isinstance(row[3], str)})
        try:
            return dict(zip(texts, _parse(texts), strict=True))
        except Ambiguous:
            return {}

    def read(stamp: Any) -> float:
        try:
            return all_texts().get(stamp, np.nan) if isinstance(stamp, str) else to_seconds(stamp)
        except ValueError:
            return np.nan

    return read
