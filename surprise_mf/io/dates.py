"""Turns a column of Unix times or dates into Unix seconds."""

import warnings
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from ..data.table import narrowed
from ..data.times import LATEST, SECONDS_PER_DAY
from .cells import as_text, encoded_text, is_numeric, matches, plain_numbers, reject
from .roles import GROUPED

# Seconds in a unit, and the number that stands for 1 January 1970.
UNITS = {
    "s": (1.0, 0),
    "ms": (1e-3, 0),
    "us": (1e-6, 0),
    "ns": (1e-9, 0),
    "days": (SECONDS_PER_DAY, 0),
    "excel": (SECONDS_PER_DAY, 25569),
}


def _seconds(dates: Any, **options: Any) -> NDArray:
    import pandas as pd

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that no single format fits
        stamps = pd.to_datetime(dates, utc=True, errors="coerce", **options)
    micros = pd.DatetimeIndex(stamps).tz_localize(None).to_numpy("datetime64[us]")
    return (micros - np.datetime64(0, "us")) / np.timedelta64(1, "s")


class TimeReader:
    """What it learns from one block of a file holds for the next."""

    def __init__(self, unit: str | None, dayfirst: bool | None) -> None:
        self.unit, self.dayfirst = unit, dayfirst

    def __call__(self, column: Any) -> NDArray:
        if is_numeric(column):
            seconds = self._from_numbers(column.to_numpy(float, na_value=np.nan))
        elif not isinstance(column, pa.ChunkedArray) and column.dtype.kind == "M":
            seconds = _seconds(column)
        else:
            seconds = self._from_text(compute.utf8_trim_whitespace(as_text(column)))
        problem = "is not a time. To leave times out, set timestamp to False"
        reject(~(np.abs(seconds) <= LATEST), problem)
        return narrowed(seconds, np.uint32)

    def _from_text(self, text: pa.ChunkedArray) -> NDArray:
        if (numbers := plain_numbers(text)) is not None:
            return self._from_numbers(numbers)
        if (grouped := matches(text, GROUPED)).any():
            text = compute.if_else(grouped, compute.replace_substring_regex(text, r"\D", ""), text)
        text = compute.replace_substring_regex(text, r"^(\d+),(\d+)$", r"\1.\2")
        numeric = matches(text, r"^[-+]?\d+(\.\d*)?([eE][-+]?\d+)?$")
        if numeric.mean() >= 0.5:
            return self._from_numbers(np.asarray(compute.if_else(numeric, text, "nan").cast("f8")))
        codes, distinct = encoded_text(text)
        dates = distinct.to_pandas().where(
            matches(distinct, r"\d\D+\d") & ~matches(distinct, r"^\d+:")
        )
        dates = dates.str.replace(r"(GMT|UTC)([-+])", r"\2", regex=True)  # else the sign flips
        leading = dates.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]\d\d").astype(float).to_numpy()
        first, second = leading[codes].T
        if self.dayfirst is None and ((first > 12).any() or (second > 12).any()):
            self.dayfirst = bool((first > 12).sum() >= (second > 12).sum())
        if self.dayfirst is None:
            reject(np.abs(first - second) > 0, "may be day first or month first. Set dayfirst")
        reject((second if self.dayfirst else first) > 12, "has no such month. Check dayfirst")

        seconds = _seconds(dates.where(np.isnan(leading[:, 0])), format="ISO8601")
        for style in (None, "mixed"):  # one format for all that are left is much quicker
            for order_matters in (True, False):
                left = np.isnan(seconds) & (np.isnan(leading[:, 0]) != order_matters)
                dayfirst = order_matters and bool(self.dayfirst)
                seconds[left] = _seconds(dates[left], format=style, dayfirst=dayfirst)
        return seconds[codes]

    def _from_numbers(self, numbers: NDArray) -> NDArray:
        known = numbers[np.isfinite(numbers)]
        if self.unit is None and len(known):
            low, high = known.min(), known.max()
            for style, unit in ("%Y%m%d", 1), ("%Y%m%d%H%M%S", 1e6):
                if 19000101 * unit <= low <= high < 21010000 * unit:
                    seconds = _seconds([f"{number:.0f}" for number in numbers], format=style)
                    if np.isfinite(seconds).mean() > 0.9:
                        return seconds
            if low >= 10000 and high <= 55000:
                problem = "may be a day number. Set time_unit to excel, days or s"
                reject(np.isfinite(numbers), problem)
            typical = np.median(np.abs(known[:: len(known) // 1000 + 1]))
            self.unit = ("s", "ms", "us", "ns")[np.searchsorted([1e11, 1e14, 1e17], typical)]
        scale, epoch = UNITS[self.unit or "s"]
        return (numbers - epoch) * scale if scale >= 1 else numbers / round(1 / scale)
