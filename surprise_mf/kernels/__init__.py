"""Compiled loops over arrays, and the threads that run them."""

import os
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

try:
    from .cpu import instruction_sets
except ModuleNotFoundError as error:
    raise ImportError(
        "The kernels of surprise_mf are not built in this checkout. "
        "Run `pip install -e .` in its top folder."
    ) from error

if TYPE_CHECKING:
    from .numeric import Numeric

_LINE = 64


@cache
def numeric(dtype: Any) -> "Numeric":
    """The numeric kernels for `dtype`, in the widest instruction set that the CPU runs."""
    supported = instruction_sets()
    chosen = os.environ.get("SURPRISE_MF_ISA") or supported[-1]
    if chosen not in supported:
        raise ValueError(f"SURPRISE_MF_ISA is {chosen!r}, but this CPU runs only {supported} here.")
    return import_module(f"{__name__}.{chosen}_{np.dtype(dtype).name}")


def padded_width(n_columns: int, itemsize: int) -> int:
    """The numbers in a row that fills whole cache lines, at least one, as the kernels need."""
    lines = max(1, -(-n_columns * itemsize // _LINE))
    # Rows that are a large power of two apart would compete for a few places in the caches.
    return (lines + (lines % 16 == 0)) * _LINE // itemsize


def padded_zeros(n_rows: int, n_columns: int, dtype: DTypeLike) -> NDArray:
    """Zeros in padded rows, each of which starts on a cache line."""
    itemsize = np.dtype(dtype).itemsize
    row_bytes = padded_width(n_columns, itemsize) * itemsize
    memory = np.zeros(n_rows * row_bytes + _LINE, np.uint8)
    start = -memory.ctypes.data % _LINE
    return memory[start : start + n_rows * row_bytes].reshape(n_rows, row_bytes).view(dtype)


def widened(values: NDArray, like: NDArray) -> NDArray:
    """`values` with zeros added, to the width and dtype of a padded matrix."""
    result = np.zeros((*values.shape[:-1], like.shape[1]), like.dtype)
    result[..., : values.shape[-1]] = values
    return result


def padded(matrix: NDArray, dtype: DTypeLike) -> NDArray:
    result = padded_zeros(matrix.shape[0], matrix.shape[1], dtype)
    result[:, : matrix.shape[1]] = matrix
    return result


def fill_random(out: NDArray, deviation: float, rng: np.random.RandomState) -> None:
    """A random starting point. Uniform draws take a fraction of the time of normal ones."""
    draws = np.random.default_rng(rng.randint(2**31)).random(out.shape, np.float32)
    draws -= 0.5
    np.multiply(draws, deviation * 12**0.5, out=out)
