"""What the trainers that alternate between items and users share."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from surprise.utils import get_rng

from ..data.rows import Rows
from ..kernels import padded_zeros, sorting
from ..kernels.normals import fill_normal
from .job import Job


def chance_level(rows: Rows) -> float:
    """The largest singular value that as many ones, scattered at random, have beyond their mean.

    A ridge penalty on both sides drops directions weaker than itself, so a multiple of this suits
    data of any size and density.
    """
    per_item = np.diff(sorting.count_keys(rows.columns, rows.columns.max() + 1))
    return sum((len(rows.columns) / np.count_nonzero(n)) ** 0.5 for n in (rows.counts(), per_item))


def observed(job: Job, how: str) -> Rows:
    """Each user's distinct items with a value other than 0, as the implicit models count them."""
    rows = job.data.by_user.astype(job.dtype).without_zeros().distinct(job.data.n_items, how)
    rows = rows.without_zeros()
    if not len(rows.values):
        raise ValueError(f"Every value is 0, which {job.name} counts as unobserved. Use 1 instead.")
    return rows


def random_sides(job: Job, deviation: float, biased: bool = False) -> list[NDArray]:
    """Padded rows for the users and the items: random factors, and then any bias."""
    job.require_memory(1.5, matrices=20)
    f, rng = job.n_factors, get_rng(job.random_state)
    sides = [padded_zeros(len(ids), f + biased, job.dtype) for ids in job.data.ids]
    for rows in sides:
        fill_normal(rows[:, :f], deviation, rng, job.team)
    return sides


@contextmanager
def biases_lifted(rows: NDArray, column: int) -> Iterator[NDArray]:
    """Yields a side's biases, and meanwhile puts 1 in their column, to partner the other side's."""
    biases = rows[:, column].copy()
    rows[:, column] = 1
    yield biases
    rows[:, column] = biases
