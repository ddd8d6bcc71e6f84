"""Checks on arguments and sizes. A `Check` takes a name and a value, and its error names both."""

import math
import re
from collections.abc import Callable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

MAX_RATINGS = 2**31 - 1  # places are 32-bit, and so are inner ids
MAX_FACTORS = 4096
MAX_RATING = 1e12  # sums of squares must stay finite in float32
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The folder, and the files with the limit and the usage, in each version of Linux's control groups.
_VERSIONS = (
    ("", "memory.max", "memory.current"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
)

Check = Callable[[str, Any], None]


def requiring(wanted: str, holds: Callable[[Any], Any]) -> Check:
    def check(name: str, value: Any) -> None:
        if not holds(value):
            raise ValueError(f"{name} must be {wanted}, not {value!r}.")

    return check


def is_integer(value: Any) -> bool:
    return isinstance(value, (int, Integral)) and not isinstance(value, bool)


def is_number(value: Any) -> bool:
    is_real = isinstance(value, (float, int, Real)) and not isinstance(value, bool)
    return is_real and -math.inf < value < math.inf


def integer(low: int, high: float = math.inf) -> Check:
    wanted = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
    return requiring(
        f"an integer {wanted}", lambda value: is_integer(value) and low <= value <= high
    )


def number(low: float = -math.inf) -> Check:
    wanted = "a finite number" + (f" of at least {low}" if low > -math.inf else "")
    return requiring(wanted, lambda value: is_number(value) and value >= low)


def one_of(*choices: Any) -> Check:
    return requiring(" or ".join(map(repr, choices)), lambda value: value in choices)


def optional(check: Check) -> Check:
    return lambda name, value: None if value is None else check(name, value)


positive = requiring("a number above 0", lambda value: is_number(value) and value > 0)
fraction = requiring("a number between 0 and 1", lambda value: is_number(value) and 0 < value < 1)
flag = one_of(True, False)
up_to_one = requiring("above 0 and at most 1", lambda value: is_number(value) and 0 < value <= 1)


def _container_room() -> float:
    """The bytes that are left under the tightest limit on this process's control groups."""
    room = float("inf")
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    groups = {Path(line.split(":", 2)[-1].lstrip("/")) for line in lines}
    for group in {Path(), *groups, *(parent for own in groups for parent in own.parents)}:
        for version, *names in _VERSIONS:
            folder = _CGROUPS / version / group
            try:
                limit, used = (int((folder / name).read_text()) for name in names)
                statistics = (folder / "memory.stat").read_text()
            except (OSError, ValueError):  # there is no such group, or it has no limit
                continue
            # The page cache counts as used, but gives way. A total includes the group's children.
            counts = dict(re.findall(r"^(?:total_)?(\w*active_file) (\d+)", statistics, re.M))
            room = min(room, limit - used + sum(map(int, counts.values())))
    return room


def require_memory(n_bytes: float, purpose: str, remedy: str) -> None:
    """Refuses work that cannot fit, which the operating system might end by killing us."""
    if n_bytes < 2**28:
        return
    import psutil

    available = min(psutil.virtual_memory().available, _container_room())
    if n_bytes > available:
        raise MemoryError(
            f"{purpose} needs about {n_bytes / 2**30:,.1f} GiB, but {available / 2**30:,.1f} GiB "
            f"of memory is available. {remedy}"
        )
