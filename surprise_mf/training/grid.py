"""Lets threads run gradient descent at once, on blocks that share no user and no item."""

from collections.abc import Callable
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from ..data.rows import Rows
from ..kernels import sorting
from ..kernels.threads import Span, Team, even_spans

Block = tuple[NDArray, NDArray, NDArray]  # users, items and ratings


_MOST_STEPS = 1000  # of an average item in one block
_SMALLEST_BLOCK = 5000  # ratings, where there is a choice


def _spans(ends: NDArray, count: int) -> list[Span]:
    return (even_spans(ends, count) + [(0, 0)] * count)[:count]


class Grid:
    """Squares of user by item blocks. The data alone decides their sizes, and so the result."""

    def __init__(self, rows: Rows, item_counts: NDArray, team: Team) -> None:
        count = len(rows.values)
        # Finer grids admit more threads, but fetch each user's row more often.
        finest = min(np.sqrt(count / 1e5), count / rows.n_rows / 16)
        self.side, self.team = 2 * int(np.clip(finest / 2, 2, 16)), team
        # Few items, each stepped very often in a block, would drift apart from the other blocks'.
        # Users then pass through the grid in several rounds.
        per_round = self.side * max(len(item_counts) * _MOST_STEPS, self.side * _SMALLEST_BLOCK)
        rounds = max(1, count // per_round)
        self.item_spans = _spans(np.append(0, item_counts.cumsum()), self.side)
        sizes = [stop - start for start, stop in self.item_spans]
        block_of_item = np.repeat(np.arange(self.side, dtype=np.intc), sizes)
        out = np.empty_like(rows.columns), np.empty_like(rows.columns), np.empty_like(rows.values)

        def deal(start: int, stop: int) -> list[Block]:
            bounds = sorting.deal_into_blocks(
                rows, rows.values, start, stop, block_of_item, self.side, *out
            )
            blocks = [(out[0][a:b], out[1][a:b], out[2][a:b]) for a, b in pairwise(bounds)]
            for (_, items, _), (first_item, _) in zip(blocks, self.item_spans, strict=True):
                items -= first_item
            return blocks

        self.blocks = team.map(deal, _spans(rows.starts, rounds * self.side))

    def total(self, visit: Callable[[Block, slice], float]) -> float:
        """The sum of visit(block, its items) over all blocks. A block numbers its items from 0."""
        side, team = self.side, self.team

        def in_turn(shift: int, row: int) -> float:
            # Blocks of one shift are disjoint. Each follows two blocks of the shift before.
            if shift:
                team.wait_for((shift - 1) * side + row)
                team.wait_for((shift - 1) * side + (row + 1) % side)
            column = (row + shift) % side
            return visit(
                self.blocks[shift - shift % side + row][column], slice(*self.item_spans[column])
            )

        return sum(team.map(in_turn, list(product(range(len(self.blocks)), range(side))), side))
