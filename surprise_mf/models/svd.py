"""MF and SVD."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from ..data.rows import Rows
from ..data.trainset import ArrayTrainset
from ..kernels import numeric, sorting
from ..kernels.threads import Team, even_spans, rating_spans
from .base import Seed
from .descent import Descent, Run, Steps

Block = tuple[NDArray, NDArray, NDArray]  # users, items and ratings


def _grid(
    rows: Rows, item_counts: NDArray, team: Team
) -> tuple[list[list[Block]], list[tuple[int, int]]]:
    """A square grid of user by item blocks, whose size the data alone decides; its item ranges."""
    # Finer grids admit more threads, but fetch each user's row more often.
    side = 2 * int(
        np.clip(
            min(np.sqrt(len(rows.values) / 1e5), len(rows.values) / rows.n_rows / 16) / 2, 2, 16
        )
    )

    def padded_spans(ends: NDArray) -> list[tuple[int, int]]:
        return (even_spans(ends, side) + [(0, 0)] * side)[:side]

    item_spans = padded_spans(np.append(0, item_counts.cumsum()))
    block_of_item = np.repeat(np.arange(side, dtype=np.intc), np.diff(item_spans).ravel())
    out = np.empty_like(rows.columns), np.empty_like(rows.columns), np.empty_like(rows.values)

    def deal(start: int, stop: int) -> list[Block]:
        bounds = sorting.deal_into_blocks(rows, rows.values, start, stop, block_of_item, side, *out)
        blocks = [(out[0][a:b], out[1][a:b], out[2][a:b]) for a, b in pairwise(bounds)]
        for (_, items, _), (first_item, _) in zip(blocks, item_spans, strict=True):
            items -= first_item
        return blocks

    return team.map(deal, padded_spans(rows.starts)), item_spans


class _PlainDescent(Descent):
    _q_follows_new_p = False

    def _start(self, data: ArrayTrainset, team: Team, rng: np.random.RandomState) -> Run:
        (pu, qi, bu, bi), penalized = self._start_core(
            data, rng, None if self.n_threads == 1 else team
        )
        rows, kernels = data.by_user.astype(self.dtype), numeric(self.qi.dtype)

        def descend(block: Block, steps: Steps, qi: NDArray, bi: NDArray) -> float:
            return kernels.sgd_pass(
                *block,
                self._mean,
                steps,
                self._q_follows_new_p,
                self.n_threads == 1,
                pu,
                qi,
                bu,
                bi,
            )

        if self.n_threads == 1:
            users = data.table.users if rows.columns is data.table.items else rows.owners()
            parts = [
                slice(*rows.starts[list(span)]) for span in rating_spans(rows.starts, pu.shape[1])
            ]
            blocks = [(users[part], rows.columns[part], rows.values[part]) for part in parts]
            return Run(lambda steps: sum(descend(b, steps, qi, bi) for b in blocks), penalized)

        if data.n_ratings * (pu.shape[1] + 50) < 5e6:
            team = Team(1)  # waking a thread would take longer than a block
        grid, item_spans = _grid(rows, data.item_counts, team)
        side = len(grid)

        def visit(shift: int, row: int, steps: Steps) -> float:
            # Blocks of one shift share no user and no item. This one follows two of the last shift.
            if shift:
                team.wait_for((shift - 1) * side + row)
                team.wait_for((shift - 1) * side + (row + 1) % side)
            column = (row + shift) % side
            items = slice(*item_spans[column])
            own_biases = bi[items].copy()  # threads would otherwise share cache lines
            errors = descend(grid[row][column], steps, qi[items], own_biases)
            bi[items] = own_biases
            return errors

        def epoch(steps: Steps) -> float:
            return sum(
                team.map(visit, [(*cell, steps) for cell in product(range(side), repeat=2)], side)
            )

        return Run(epoch, penalized)


@dataclass(eq=False)
class MF(_PlainDescent):
    """r = p_u . q_i, without biases.

    For each rating, p += lr_all * (e * q - reg_all * p), and then q likewise with the new p. An
    unknown user or item gets the training mean. docs/models.md describes every parameter.
    """

    n_factors: int = 20
    n_epochs: int = 40
    init_mean: float = 0
    init_std_dev: float = 0.1
    lr_all: float = 0.005
    reg_all: float = 0.07
    random_state: Seed = None
    verbose: bool = False

    biased = False
    _q_follows_new_p = True


@dataclass(eq=False)
class SVD(_PlainDescent):
    """r = mean + b_u + b_i + p_u . q_i

    Takes the parameters of surprise.SVD and, on one thread, makes its predictions. With
    n_factors=0 it is the least-squares baseline; the shrunk one is surprise.BaselineOnly.
    docs/models.md describes every parameter.
    """

    n_factors: int = 100
    n_epochs: int = 20
    biased: bool = True
    init_mean: float = 0
    init_std_dev: float = 0.1
    lr_all: float = 0.005
    reg_all: float = 0.02
    lr_bu: float | None = None
    lr_bi: float | None = None
    lr_pu: float | None = None
    lr_qi: float | None = None
    reg_bu: float | None = None
    reg_bi: float | None = None
    reg_pu: float | None = None
    reg_qi: float | None = None
    random_state: Seed = None
    verbose: bool = False
