"""The largest inputs that the package takes."""

MAX_RATINGS = 2**31 - 1  # places are 32-bit, and so are inner ids
MAX_FACTORS = 4096
MAX_RATING = 1e12  # sums of squares must stay finite in float32
MAX_LINE_LENGTH = 2**17  # the csv module's limit on a field


def require_memory(n_bytes: float, purpose: str, remedy: str) -> None:
    """Refuses work that cannot fit, which the operating system might end by killing us."""
    if n_bytes < 2**28:
        return
    import psutil

    available = psutil.virtual_memory().available
    if n_bytes > available:
        raise MemoryError(
            f"{purpose} needs about {n_bytes / 2**30:,.1f} GiB, but {available / 2**30:,.1f} GiB "
            f"of memory is available. {remedy}"
        )
