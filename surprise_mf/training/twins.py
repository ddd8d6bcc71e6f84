"""Lets two threads train SVD++, in which every user steps the y of items all over the grid."""

from collections.abc import Callable
from functools import partial
from itertools import product

from numpy.typing import NDArray

from ..data.rows import Rows
from ..kernels import numeric, padded
from ..kernels.threads import Team, even_spans

# What all users agree on, both copies learn in full, so the plain sum would overshoot.
_WEIGHTS = {"qi": 0.95, "bi": 0.7, "yj": 0.7, "bin": 1.0}
_SMALLEST_ROUND = 60_000  # ratings


def _copy(array: NDArray, is_padded: bool) -> NDArray:
    return padded(array, array.dtype) if is_padded else array.copy()


class Twins:
    """Two copies of the items' terms. Each takes half of a round's users, and then they merge."""

    def __init__(self, terms: dict[str, NDArray], rows: Rows, team: Team) -> None:
        self.team, self.before = team, {name: array.copy() for name, array in terms.items()}
        self.copies = terms, {k: _copy(array, k in ("qi", "yj")) for k, array in terms.items()}
        n_rounds = max(2, len(rows.values) // max(25 * len(terms["yj"]), _SMALLEST_ROUND))
        spans = [*even_spans(rows.starts, 2 * n_rounds), (0, 0)]
        self.rounds = list(zip(spans[::2], spans[1::2], strict=False))

    def _merge(self, half: int, is_reset: bool) -> None:
        for name, before in self.before.items():
            part = slice(before.size * half // 2, before.size * (half + 1) // 2)
            first, second, old = (
                each[name].reshape(-1)[part] for each in (*self.copies, self.before)
            )
            if is_reset:  # penalties change the first copy between epochs
                second[:] = old[:] = first
            else:
                numeric(before.dtype).merge_copies(first, second, old, _WEIGHTS[name])

    def total(self, visits: list[Callable[[int, int], float]]) -> float:
        """One epoch. visits[k](start, stop) steps copy k for these users, and gives their loss."""
        stages: list[list[Callable]] = [[partial(self._merge, half, True) for half in (0, 1)]]
        for spans in self.rounds:
            stages.append(
                [partial(visit, *span) for visit, span in zip(visits, spans, strict=True)]
            )
            stages.append([partial(self._merge, half, False) for half in (0, 1)])

        def run(stage: int, half: int) -> float:
            for earlier in (2 * stage - 2, 2 * stage - 1) if stage else ():
                self.team.wait_for(earlier)
            return stages[stage][half]() or 0.0

        return sum(self.team.map(run, list(product(range(len(stages)), (0, 1)))))
