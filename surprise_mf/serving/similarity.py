"""The nearest neighbours of a user or an item."""

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from ..data.ids import UNKNOWN
from ..data.trainset import ITEMS, SIDE_NAMES
from ..parameters import integer
from ..scoring.fitted import Fitted
from ..scoring.patched import whole
from .ranking import as_pairs, best_of, check_count


def known(fitted: Fitted, side: int, raw: Hashable) -> int:
    """The inner id of a user or an item that the model must know."""
    fitted.check_rows()
    row = fitted.data.ids[side].find(raw)
    if row == UNKNOWN:
        raise ValueError(f"The model has never seen {SIDE_NAMES[side]} {raw!r}.")
    return row


def cosines(vectors: NDArray, target: NDArray) -> NDArray:
    """The cosine between each vector and the target. A zero vector is similar to nothing."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors), dtype=float) * np.linalg.norm(target)
    return (np.einsum("ij,j->i", vectors, target) / np.where(lengths > 0, lengths, 1)).clip(-1, 1)


def nearest(fitted: Fitted, side: int, row: int, n: int) -> tuple[NDArray, NDArray]:
    """The inner ids and cosines of a row's n nearest neighbours."""
    scorer, count = fitted.scorer, len(fitted.data.ids[side])
    check_count("n", n)
    integer(0, count - 1)(f"An inner {SIDE_NAMES[side]} id", row)
    vectors = whole(scorer.qi) if side == ITEMS else scorer.user_terms(np.arange(count))[0]
    return best_of(cosines(vectors, vectors[row]), n, np.array([row], np.intc))


def similar(fitted: Fitted, side: int, raw: Hashable, n: int) -> list[tuple[Hashable, float]]:
    """The n nearest (raw id, cosine) pairs."""
    return as_pairs(fitted.data.ids[side], *nearest(fitted, side, known(fitted, side, raw), n))
