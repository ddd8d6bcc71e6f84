"""Reads numbers as people write them, such as 3,5 or $1,299.00."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Ambiguous(ValueError):
    """A value could be read in two ways. The arguments are its place and the advice."""

    def among(self, codes: NDArray) -> "Ambiguous":
        """The same, about the first row that has this one of a column's distinct values."""
        return Ambiguous((codes == self.args[0]).argmax(), self.args[1])


def as_numpy(array: Any, dtype: str) -> NDArray:
    """An Arrow array without nulls in NumPy. Arrow's own way imports pandas, which takes 0.3 s."""
    array = array.cast(dtype)
    return np.from_dlpack(array.combine_chunks() if hasattr(array, "chunks") else array)


def matches(text: Any, pattern: str) -> NDArray:
    """Whether each string of an Arrow array has the pattern."""
    from pyarrow import compute

    return as_numpy(compute.match_substring_regex(text, pattern), "uint8").view(bool)


def _bare(text: Any) -> Any:
    """Without signs of money or per cent and spaces between thousands, or empty if no number."""
    from pyarrow import compute

    text = compute.replace_substring(compute.utf8_normalize(text, "NFKC"), "−", "-")
    text = compute.replace_substring_regex(text, r"^\s+|\s*\p{Sc}\s*|\s*%?\s*$", "")
    text = compute.replace_substring_regex(text, r"[ '’](\d{3})\b", r"\1")
    return compute.if_else(matches(text, r"^[-+]?[\d.,]+([eE][-+]?\d+)?$"), text, "")


def decimal_mark(text: Any, points_may_group: bool = False) -> str:
    """The decimal mark of a column: the one that some of its numbers could not use to group."""
    text = _bare(text)
    grouped = r"^[-+]?[1-9]\d{0,2}(%s\d{3})+(%s\d*)?$"
    commas, points = matches(text, ","), matches(text, r"\.")
    by_comma = commas & ~matches(text, grouped % (",", r"\."))
    by_point = points & ~matches(text, grouped % (r"\.", ","))
    if by_comma.any() and by_point.any():
        raise Ambiguous(by_point.argmax(), "has a point, and others a decimal comma. Set decimal")
    doubtful = commas | (points & points_may_group & ~points.all())
    if doubtful.any() and not (by_comma | by_point).any():
        raise Ambiguous(doubtful.argmax(), "may have a decimal or a thousands mark. Set decimal")
    return "," if by_comma.any() else "."


def parse_numbers(text: Any, decimal: str) -> NDArray:
    """The numbers in an Arrow array of strings, with NaN for anything else."""
    from pyarrow import compute

    mark, point = (r"\.", ",") if decimal == "," else (",", r"\.")
    text, digits = _bare(text), rf"(\d+|[1-9]\d{{0,2}}({mark}\d{{3}})+)"
    is_number = matches(text, rf"^[-+]?({digits}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?$")
    text = compute.replace_substring(compute.replace_substring_regex(text, mark, ""), ",", ".")
    return np.array(compute.if_else(is_number, text, "nan").cast("f8"))
