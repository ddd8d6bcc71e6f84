"""The one parser of times, for columns of a file and for a call's `timestamp` alike."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_ZONES = {"": 0, "z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4}
_ZONES |= {"cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_GROUPED = "^[0-9]{1,3}([,. \u00a0\u202f][0-9]{3}){3,}$"  # 1,600,000,000
_PART, _GAP = rf"\d{{1,4}}|(?:{'|'.join(_MONTHS)})[a-z]*", "(?:st|nd|rd|th)?[-/., ]+"
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
    rf"(?P<a>{_PART}){_GAP}(?P<b>{_PART})(?:{_GAP}(?P<c>\d{{1,4}})\.?)?"
    r"(?:(?:t|,? +(?:at )?)(?P<clock>\d\d?[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?))?"
    "[ \u202f]*(?P<rest>[^0-9:].*)?$"
)
_REST = re.compile(
    r"(?:([ap])\.?m\.?)? *([a-z]*) *(?:([-+])(\d\d?):?(\d\d)?)? *(\d{4})? *(?:\(.*\)|\[.*\]|utc)?"
)


class Ambiguous(ValueError):
    """A value could be read in two ways. The arguments are its place and the advice."""


def looks_like_time(cell: str) -> bool:
    """Whether one cell is a date, or a number as large as a Unix time."""
    if re.fullmatch(r"(19|20)\d\d[01]\d([0-3]\d)?|[1-9]\d{8,18}([.,]\d*)?|1\.\d*[eE]\+?\d+", cell):
        return True
    date = len(cell) < 70 and re.match(_DATE, cell.lower())
    return bool(re.match(_GROUPED, cell) or date and (date["c"] or date["clock"]))


def _days(years: Any, months: Any, days: Any) -> NDArray:
    """Days since 1970, and NaN where there is no such date."""
    valid = (years > 999) & (months >= 1) & (months <= 12) & (days >= 1)
    month = np.where(valid, (years - 1970) * 12 + months - 1, 0).astype(int).astype("M8[M]")
    first, after = (
        each.astype("M8[D]").astype(float) for each in (month, month + np.timedelta64(1, "M"))
    )
    return np.where(valid & (first + days <= after), first + days - 1, np.nan)


def _clock_seconds(text: str) -> float:
    hours, minutes, seconds = [*re.split("[:.]", text.replace(",", "."), maxsplit=2), 0, 0][:3]
    parts = float(hours or 0), float(minutes), float(seconds)
    is_valid = parts[0] <= 24 and parts[1] < 60 and parts[2] < 61
    return parts[0] * 3600 + parts[1] * 60 + parts[2] if is_valid else np.nan


def _rest(text: str) -> tuple[float, float, float]:
    """After a clock time: 0 for AM, 1 for PM or else -1, the zone's seconds, and any year."""
    if not (found := _REST.fullmatch(text)):
        return -1, np.nan, np.nan
    half, zone, sign, hours, minutes, year = found.groups("")
    offset = float(f"{sign}1") * (60 * int(hours or 0) + int(minutes or 0))
    shift = 60 * (offset if sign else 60 * _ZONES.get(zone, np.nan))
    return "ap".index(half) if half else -1, shift, float(year or "nan")


def _part(text: str) -> tuple[float, bool, bool]:
    """A date's part as a number, and whether it is a month's name, or a whole year."""
    if text[:3] in _MONTHS:
        return _MONTHS.index(text[:3]) + 1, True, False
    return float(text or "nan"), False, len(text) == 4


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

        for zone in None, "UTC":  # Arrow is ten times quicker on plain ISO 8601
            with suppress(pa.ArrowInvalid):
                text[:9].cast(pa.timestamp("us", zone))  # a failing cast still visits every value
                micros: Any = np.from_dlpack(text.cast(pa.timestamp("us", zone)).cast(pa.int64()))
                return micros / 1e6
        text = compute.ascii_lower(compute.utf8_trim_whitespace(text))
        is_number = compute.match_substring_regex(text, r"^[-+]?\d+([.,]\d*)?(e[-+]?\d+)?$")
        is_grouped = compute.match_substring_regex(text, _GROUPED)
        if compute.mean(compute.or_(is_number, is_grouped)).as_py() >= 0.5:
            plain = compute.if_else(is_number, compute.replace_substring(text, ",", "."), "nan")
            text = compute.if_else(
                is_grouped, compute.replace_substring_regex(text, r"\D", ""), plain
            )
            return self.from_numbers(np.asarray(text.cast(pa.float64())))
        text = compute.replace_substring_regex(
            text, r"^(\d{4})(\d\d)(\d\d)t(\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3t\4:\5:\6"
        )
        fields = compute.extract_regex(text, _DATE)

        def converted(name: str, convert: Any) -> NDArray:
            """Fields have few distinct values, so Python converts each only once."""
            column = compute.struct_field(fields, name).fill_null("").dictionary_encode()
            values = np.array(list(map(convert, column.dictionary.to_pylist())), float)
            return values[np.asarray(column.indices)].T

        a, b, c = (converted(name, _part) for name in "abc")
        clock = converted("clock", _clock_seconds)
        (half, shift, late_year) = converted("rest", _rest)
        clock = np.where(half < 0, clock, clock % 43200 + half * 43200)
        c[0] = np.where(np.isnan(late_year), c[0], late_year)
        has_dashes = compute.any(compute.match_substring_regex(text, r"^\d\d-\d\d-\d\d\b")).as_py()
        return self._days(a, b, c, has_dashes) * SECONDS_PER_DAY + clock - shift

    def _days(self, a: NDArray, b: NDArray, c: NDArray, has_dashes: bool) -> NDArray:
        def year(part: NDArray) -> NDArray:
            return part[0] + np.where(part[0] < 69, 2000, 1900) * (part[0] < 100)

        ymd, dmy = _days(year(a), b[0], c[0]), _days(year(c), b[0], a[0])
        mdy, no_day = _days(year(c), a[0], b[0]), np.isnan(c[0])
        month = np.where(a[2], _days(a[0], b[0], 1), _days(b[0], a[0], 1))
        days = np.select([no_day, a[2] > 0, a[1] > 0, b[1] > 0], [month, ymd, mdy, dmy], np.inf)
        is_open = days == np.inf
        is_short = is_open & (c[0] < 100)
        if self.yearfirst is None and is_short.any():
            fits = self.dayfirst is None and np.isfinite(ymd[is_short]).all()
            year_last_fits = any(np.isfinite(each[is_short]).all() for each in (dmy, mdy))
            varies_less = len(np.unique(a[0][is_short])) < len(np.unique(c[0][is_short]))
            if fits and year_last_fits and (has_dashes or varies_less):
                advice = "may have its year first or last. Set yearfirst or dayfirst"
                raise Ambiguous(is_short.argmax(), advice)
            self.yearfirst = bool(fits and not year_last_fits)
        if self.yearfirst:
            days, is_open = np.where(is_short, ymd, days), is_open & ~is_short
        only_dmy, only_mdy = (is_open & (x == x) & (y != y) for x, y in ((dmy, mdy), (mdy, dmy)))
        if self.dayfirst is None and (only_dmy.any() or only_mdy.any()):
            self.dayfirst = bool(only_dmy.sum() >= only_mdy.sum())
        if self.dayfirst is None and (differ := is_open & (np.abs(dmy - mdy) > 0)).any():
            raise Ambiguous(differ.argmax(), "may be day first or month first. Set dayfirst")
        if (contrary := only_mdy if self.dayfirst else only_dmy).any():
            raise Ambiguous(contrary.argmax(), "has no such month. Check dayfirst")
        return np.where(is_open, dmy if self.dayfirst else mdy, days)

    def from_numbers(self, numbers: NDArray) -> NDArray:
        """For Unix times in any unit, or dates without separators such as 20240131."""
        sample = numbers[:: len(numbers) // 1000 + 1]
        sample = sample[np.isfinite(sample)]
        if self.unit is None and len(sample):
            if np.isfinite(_compact(sample)).mean() > 0.9:
                return _compact(numbers)
            low, high = sample.min(), sample.max()
            short_year = low >= 10000 and np.isfinite(_compact(sample + 2e7)).all()
            year_last = 1e6 < low <= high < 3.2e7 and (np.abs(sample % 10000 - 2000) < 99).all()
            if 10000 <= low <= high <= 55000 or (short_year and high < 1e6) or year_last:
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
    with np.errstate(all="ignore"):
        digits = np.floor(np.log10(numbers)) + 1
        full = np.where((digits % 2 == 0) & (numbers % 1 == 0), numbers * 10 ** (14 - digits), 0)
    full = np.where((digits <= 14) & (full >= 1900e10) & (full < 2101e10), full, 0)
    year, month, day, hour, minute, second = (full // 10**k for k in (10, 8, 6, 4, 2, 0))
    month, day = np.where(digits < 6, 1, month % 100), np.where(digits < 8, 1, day % 100)
    clock = hour % 100, minute % 100, second % 100
    seconds = _days(year, month, day) * SECONDS_PER_DAY + clock[0] * 3600 + clock[1] * 60 + clock[2]
    return np.where((clock[0] < 24) & (clock[1] < 60) & (clock[2] < 61), seconds, np.nan)
