"""Keeps a compact copy of the item vectors, for as long as nobody can edit the vectors."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels import numeric

_SMALLEST = 2**16  # numbers. Fewer stay in the cache anyway.
_PATIENCE = 4  # requests. Building the copy costs several, so one alone does not pay for it.


class SketchKeeper:
    """Users may write to `model.qi`, so the sketch is dropped while they hold any view of it."""

    def __init__(self) -> None:
        self._built: tuple[NDArray, Any] | None = None
        self._loans: list[Callable[[], NDArray | None]] = []
        self._requests = 0

    def __reduce__(self) -> tuple:
        return SketchKeeper, ()

    def lend(self, array: NDArray) -> NDArray:
        """A view of the array whose life can be watched. Any view taken of it keeps it alive."""
        view = np.asarray(array.data) if array.size else array
        self.watch(view)
        return view

    def watch(self, array: NDArray) -> None:
        """Goes without a sketch while this array exists."""
        self._loans = [*(loan for loan in self._loans if loan() is not None), weakref.ref(array)]
        self._built, self._requests = None, 0

    def of(self, vectors: NDArray) -> Any:
        """The kernel's sketch of these vectors, or None if there should be none."""
        if (
            (built := self._built)
            and built[0] is vectors
            and isinstance(built[1], numeric(vectors.dtype).Sketch)
        ):
            return built[1]
        loans, self._requests = self._loans, self._requests + 1
        if (
            vectors.size < _SMALLEST
            or self._requests <= _PATIENCE
            or any(loan() is not None for loan in loans)
        ):
            return None
        sketch = numeric(vectors.dtype).Sketch(vectors)
        self._built, self._requests = (vectors, sketch) if loans is self._loans else None, 0
        return sketch
