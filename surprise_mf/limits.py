"""The largest inputs that the package takes."""

import re
from pathlib import Path

MAX_RATINGS = 2**31 - 1  # places are 32-bit, and so are inner ids
MAX_FACTORS = 4096
MAX_RATING = 1e12  # sums of squares must stay finite in float32
MAX_LINE_LENGTH = 2**17  # of a row that holds one rating
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The folder, and the files with the limit and the usage, in each version of Linux's control groups.
_VERSIONS = (
    ("", "memory.max", "memory.current"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
)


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
            cached = re.findall(r"^(?:total_)?inactive_file (\d+)", statistics, re.MULTILINE)
            room = min(room, limit - used + max(map(int, cached), default=0))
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
