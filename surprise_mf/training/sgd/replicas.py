"""Lets two threads train SVD++, in which every user steps the y of items all over the grid."""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ...data.rows import Rows
from ...kernels import numeric, padded
from ...kernels.threads import ThreadPool, even_spans

# What all users agree on, both copies learn in full, so the plain sum would overshoot.
_WEIGHTS = {"qi": 0.95, "bi": 0.7, "yj": 0.7, "bin": 1.0}
_SMALLEST_ROUND = 60_000  # ratings


def _copy(array: NDArray, is_padded: bool) -> NDArray:
    return padded(array, array.dtype) if is_padded else array.copy()


class Replicas:
    """Two copies of the items' terms. Each takes half of a round's users, and then they merge."""

    def __init__(self, terms: dict[str, NDArray], rows: Rows, pool: ThreadPool) -> None:
        self.pool, self.terms = pool, terms
        self.copies = [{k: _copy(v, k in ("qi", "yj")) for k, v in terms.items()} for _ in range(2)]
        n_rounds = max(2, len(rows.values) // max(25 * len(terms["yj"]), _SMALLEST_ROUND))
        spans = [*even_spans(rows.starts, 2 * n_rounds), (0, 0)]
        self.rounds = list(zip(spans[::2], spans[1::2], strict=False))
        self._merges: tuple[list, list] = [], []  # each thread merges half of every term
        for name in terms:
            parts = (np.array_split(each[name].reshape(-1), 2) for each in (terms, *self.copies))
            for merges, *arrays in zip(self._merges, *parts, strict=True):
                merges.append((*arrays, _WEIGHTS[name]))

    def total(self, visits: list[Callable[[int, int], float]]) -> float:
        """One epoch. visits[k](start, stop) steps copy k for these users, and gives their loss."""

        def run(stage: int, half: int) -> float:
            for earlier in (2 * stage - 2, 2 * stage - 1) if stage else ():
                self.pool.wait_for(earlier)
            if stage % 2:
                for merge in self._merges[half]:
                    numeric(merge[0].dtype).merge_copies(*merge)
                return 0.0
            for name, array in self.terms.items():
                self.copies[half][name][:] = array
            return visits[half](*self.rounds[stage // 2][half])

        return sum(self.pool.map(run, list(product(range(2 * len(self.rounds)), (0, 1)))))
