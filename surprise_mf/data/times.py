"""Times are kept as Unix seconds."""

from datetime import date, datetime, timezone
from typing import Any

import numpy as np

from ..parameters import is_number

SECONDS_PER_DAY = 86400
LATEST = 1e11  # in Unix seconds, the year 5138


def to_seconds(timestamp: Any) -> float:
    """One time as Unix seconds, and None as NaN. A date without a zone is in UTC."""
    if timestamp is None:
        return np.nan
    value = timestamp
    try:
        if isinstance(value, str):
            value = float(value) if value.isdecimal() else datetime.fromisoformat(value)
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(timezone.utc).replace(tzinfo=None)
        if isinstance(value, date | np.datetime64):
            value = float((np.datetime64(value) - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    except (TypeError, ValueError):
        pass
    if not is_number(value) or abs(value) > LATEST:
        raise ValueError(f"timestamp must be Unix seconds or a date, not {timestamp!r}.")
    return float(value)
