"""Reads times, for a column of a file and for a call's `timestamp` alike. dateutil parses them."""

import re
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .numbers import Ambiguous, matches, parse_numbers

SECONDS_PER_DAY = 86400
LATEST = 1e11  # in Unix seconds, the year 5138
# Seconds in a unit, and the number that stands for 1 January 1970.
UNITS = {
    "s": (1.0, 0),
    "ms": (1e-3, 0),
    "us": (1e-6, 0),
    "ns": (1e-9, 0),
    "days": (SECONDS_PER_DAY, 0),
    "excel": (SECONDS_PER_DAY, 25569),
}
_ZONES = {None: 0, "UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EST": -5, "EDT": -4}
_ZONES |= {"CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_CLOCK = r"(?P<gap>T|\s)(?P<h>[012]?\d)[:.](?P<m>[0-5]\d)(?:[:.](?P<s>[0-6]\d(?:\.\d+)?))?"
_NUMERIC = re.compile(r"(?:\D+\s)??(\d\d?)([-/. ]+)\d\d?[-/. ]+(\d+)(?![:\d])")  # as 01/02/2024


def _moment(text: str, first: str | None = None) -> float:
    """Unix seconds or NaN. A date of numbers alone must have the field `first` at its start."""
    from dateutil.parser import parse

    def zone(name: str | None, offset: int | None) -> int:
        return 3600 * _ZONES[name] if offset is None else offset

    text = re.sub(r"(?:GMT|UTC)(?=[-+])|\(.*\)|\[.*\]", " ", text)  # dateutil has GMT+1 backwards
    order = {"dayfirst": first == "day", "yearfirst": first == "year"}
    with suppress(ValueError, ArithmeticError, KeyError):
        found = parse(text, default=datetime(1, 1, 1), tzinfos=zone, **order)
        numeric = first and _NUMERIC.match(text)
        if found.year > 999 and (
            not numeric or int(numeric[1]) == getattr(found, str(first)) % 100
        ):
            return found.replace(tzinfo=found.tzinfo or timezone.utc).timestamp()
    return np.nan


def looks_like_date(cell: str) -> bool:
    """Whether one cell is a date in words or with separators."""
    has_parts = len(cell) < 70 and re.search(r"\w[-/., ]+\w+[-/., ]+\d|\d{8}T\d", cell)
    return bool(has_parts) and np.isfinite(_moment(cell))


def looks_like_time(cell: str) -> bool:
    """Whether one cell is a date, or a number as large as a Unix time."""
    number = (
        r"(19|20)\d\d[01]\d([0-3]\d)?|[1-9]\d{8,18}([.,]\d*)?|1\.\d*[eE]\+?\d+|\d+(\W\d{3}){3,}"
    )
    return bool(re.fullmatch(number, cell)) or looks_like_date(cell)


class TimeParser:
    """Turns times into Unix seconds, with NaN for one that is no time.

    The unit and the order of day and month that it learns from one column hold for the next.
    """

    def __init__(
        self, unit: str | None = None, dayfirst: bool | None = None, yearfirst: bool | None = None
    ) -> None:
        self.unit, self.is_guessed = unit, unit is None
        self.dayfirst, self.yearfirst = dayfirst, yearfirst

    def from_text(self, text: Any) -> NDArray:
        """For an Arrow array of strings, each a number or a date."""
        import pyarrow as pa
        from pyarrow import compute

        text = text.cast(pa.string())
        for zone in None, "UTC":  # Arrow is far quicker on plain ISO 8601
            with suppress(pa.ArrowInvalid):
                text[:9].cast(pa.timestamp("us", zone))  # a failing cast still visits every value
                return np.asarray(text.cast(pa.timestamp("us", zone)).cast(pa.int64())) / 1e6
        if matches(text[:99], r"^\s*[-+]?\d+([.,]\d*)?([eE]\+?\d+)?(\D\d{3})*\s*$").mean() >= 0.5:
            is_grouped = matches(text, r"^\d+(\D\d{3}){3,}$")
            text = compute.if_else(
                is_grouped, compute.replace_substring_regex(text, r"\D", ""), text
            )
            return self.from_numbers(parse_numbers(compute.replace_substring(text, ",", "."), "."))
        # Days are few, so each is parsed once, at one o'clock, and its clock times are added.
        pattern = rf"^(?P<day>.*?\d\.?,?(?: at)?){_CLOCK}(?P<rest>(?:[^\d.:].*)?)$"
        parts = compute.extract_regex(text, pattern)
        day, _, *clock, rest = parts.flatten()
        cells = compute.coalesce(compute.binary_join_element_wise(day, rest, " 1:00"), text)
        hours, minutes, seconds = (
            np.asarray(compute.utf8_lpad(each.fill_null(""), 1, "0").cast("f8")) for each in clock
        )
        hours = np.where(matches(rest.fill_null(""), r"(?i)^\PL*[ap]\.?m\b"), hours % 12, hours)
        since_one = 3600 * (hours - np.asarray(parts.is_valid())) + 60 * minutes + seconds
        cells = cells.dictionary_encode()
        codes = np.asarray(cells.indices)
        try:
            days = self._moments([" ".join(c.split()) for c in cells.dictionary.to_pylist()])
        except Ambiguous as error:
            raise error.among(codes) from None
        return np.where(hours <= 24, days[codes] + since_one, np.nan)

    def _moments(self, cells: list[str]) -> NDArray:
        """Reads dates of numbers alone in the one order that suits most of them."""
        numeric = {k: found for k, cell in enumerate(cells) if (found := _NUMERIC.match(cell))}
        result = np.array([np.nan if k in numeric else _moment(c) for k, c in enumerate(cells)])
        if not (places := list(numeric)):
            return result
        firsts, gaps, lasts = (
            set(part) for part in zip(*(m.groups() for m in numeric.values()), strict=True)
        )
        is_short = max(map(len, lasts)) <= 2
        orders = ["day"] * (self.dayfirst is not False) + ["month"] * (not self.dayfirst)
        if is_short and (self.yearfirst or self.yearfirst is self.dayfirst is None):
            orders = ["year"] if self.yearfirst else [*orders, "year"]
        # Only dates with a number above 12 can tell the orders apart, and a sample of them will do.
        sample = places[:: len(places) // 300 + 1]
        counts = [sum(np.isfinite(_moment(cells[k], order)) for k in sample) for order in orders]
        best = [order for order, count in zip(orders, counts, strict=True) if count == max(counts)]
        if len(best) > 1 and "-" not in gaps and len(firsts) >= len(lasts):
            best = [order for order in best if order != "year"]  # years vary less than days do
        readings = np.array([[_moment(cells[k], order) for k in places] for order in best])
        failures = np.isnan(readings).sum(axis=1)
        best, readings = (
            np.array(best)[failures == failures.min()],
            readings[failures == failures.min()],
        )
        if (differ := np.ptp(readings, axis=0) > 0).any():
            advice = "yearfirst or dayfirst" if "year" in best else "dayfirst"
            raise Ambiguous(places[differ.argmax()], f"can be read in two orders. Set {advice}")
        if len(best) == 1:
            self.yearfirst, self.dayfirst = bool(best[0] == "year"), bool(best[0] == "day")
        result[places] = readings[0]
        return result

    def from_numbers(self, numbers: NDArray) -> NDArray:
        """For Unix times in any unit, or dates without separators such as 20240131."""
        sample = numbers[:: len(numbers) // 1000 + 1]
        sample = sample[np.isfinite(sample)]
        if self.unit is None and len(sample):
            has_century = str(np.median(sample))[:2] in ("19", "20")
            if has_century and np.isfinite(_compact(sample)).mean() > 0.9:
                return _compact(numbers)
            low, high = sample.min(), sample.max()
            short_year = low >= 10000 and high < 1e6 and np.isfinite(_compact(sample + 2e7)).all()
            year_last = 1e6 < low <= high < 3.2e7 and (np.abs(sample % 10000 - 2000) < 99).all()
            if 10000 <= low <= high <= 55000 or short_year or year_last:
                advice = "may be a day number or a date. Set time_unit to excel, days or s"
                raise Ambiguous(np.isfinite(numbers).argmax(), advice)
            size = np.searchsorted([1e11, 1e14, 1e17], np.median(np.abs(sample)))
            self.unit = list(UNITS)[size]
        scale, epoch = UNITS[self.unit or "s"]
        seconds = (numbers - epoch) * scale if scale >= 1 else numbers / round(1 / scale)
        if self.is_guessed and scale < 1:
            # Such a value would be a usual time in a larger unit.
            seconds[(numbers > 1e8) & (seconds < 1e7)] = np.nan
        return seconds


def _compact(numbers: NDArray) -> NDArray:
    """Seconds for a year and then any of month, day, hour, minute and second, two digits each."""
    import pyarrow as pa
    from pyarrow import compute

    text = pa.array(np.where((numbers > 0) & (numbers < 1e14), numbers, 0).astype(int)).cast(
        "string"
    )
    is_date = matches(text, r"^(19|20)\d\d(\d\d){0,5}$") & (numbers % 1 == 0)
    text = compute.replace_substring_regex(text, r"^(\d{4})$", r"\101")
    text = compute.utf8_rpad(compute.replace_substring_regex(text, r"^(\d{6})$", r"\101"), 14, "0")
    text = compute.replace_substring_regex(text, r"(\d{4})(..)(..)(..)(..)", r"\1 \2 \3 \4 \5 ")
    stamps = compute.strptime(text, "%Y %m %d %H %M %S", "s", error_is_null=True)
    return np.where(is_date, stamps.cast(pa.int64()).to_numpy(zero_copy_only=False), np.nan)
