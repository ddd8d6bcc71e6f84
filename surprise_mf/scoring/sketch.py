"""Keeps a compact copy of the item vectors, for as long as nobody can edit the vectors."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import MAX_FACTORS
from ..kernels import numeric

_SMALLEST = 2**16  # numbers. Fewer stay in the cache anyway.
_PATIENCE = 4  # requests. Building the copy costs several, so one alone does not pay for it.


class SketchKeeper:
    """Users may write to `model.qi`, so the sketch is dropped while they hold any view of it."""

    def __init__(self) -> None:
        self._built: dict[bool, tuple[NDArray, Any]] = {}  # for dot products, and for cosines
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
        self._built, self._requests = {}, 0

    def of(self, vectors: NDArray, weights: NDArray | None = None) -> Any:
        """The kernel's sketch of these vectors, or None if there should be none.

        With `weights` it is for cosines. The heaviest rows come first, so that most are never read.
        """
        if (
            (built := self._built.get(weights is not None))
            and built[0] is vectors
            and isinstance(built[1], numeric(vectors.dtype).Sketch)
        ):
            return built[1]
        kept, loans, self._requests = self._built, self._loans, self._requests + 1
        if (
            vectors.size < _SMALLEST
            or vectors.shape[1] > MAX_FACTORS
            or self._requests <= _PATIENCE
            or any(loan() is not None for loan in loans)
        ):
            return None
        order = None if weights is None else np.argsort(-weights[: len(vectors)]).astype(np.intc)
        sketch, self._requests = numeric(vectors.dtype).Sketch(vectors, order), 0
        if loans is self._loans:  # no view was lent while the sketch was built
            kept[weights is not None] = vectors, sketch
        return sketch
