"""What the trainers that alternate between items and users share."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from surprise.utils import get_rng

from ..data.rows import Rows
from ..kernels import padded_zeros
from ..kernels.normals import fill_normal
from .context import FitContext


def chance_level(rows: Rows) -> float:
    """The largest singular value that as many ones, scattered at random, have beyond their mean.

    A ridge penalty on both sides drops directions weaker than itself, so a multiple of this suits
    data of any size and density.
    """
    per_item = rows.support(rows.columns.max() + 1)
    return sum((len(rows.columns) / np.count_nonzero(n)) ** 0.5 for n in (rows.counts(), per_item))


def starting_sides(
    context: FitContext, deviation: float, biased: bool = False, n_learned: int | None = None
) -> list[NDArray]:
    """Padded rows for both sides: random factors or an earlier model's, and then any bias.

    Factors past `n_learned` are zero on both sides, and so stay zero.
    """
    context.require_memory(1.5, matrices=20)
    f, rng = context.n_factors, get_rng(context.random_state)
    sides = [padded_zeros(len(ids), f + biased, context.dtype) for ids in context.data.ids]
    for rows, (factors, bias) in zip(sides, (("pu", "bu"), ("qi", "bi")), strict=True):
        if context.start:
            context.start.fill(
                factors, rows[:, :f], (vars(context.start.scorer).get("p1") or 1) ** -0.5
            )
            if biased:
                context.start.fill(bias, rows[:, f])
        else:
            fill_normal(rows[:, :f], deviation, rng, context.pool)
        rows[:, f if n_learned is None else n_learned : f] = 0
    return sides


@contextmanager
def biases_lifted(rows: NDArray, column: int) -> Iterator[NDArray]:
    """Yields a side's biases, and meanwhile puts 1 in their column, to partner the other side's."""
    biases = rows[:, column].copy()
    rows[:, column] = 1
    yield biases
    rows[:, column] = biases
