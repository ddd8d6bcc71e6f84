"""Lets threads run gradient descent at once, on blocks that share no user and no item."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ...data.rows import Rows
from ...kernels import numeric
from ...kernels.convert import sorting
from ...kernels.threads import Span, ThreadPool, even_spans

_MOST_STEPS = 1000  # of an average item in one block
_SMALLEST_BLOCK = 3000  # ratings, where there is a choice
_LONGEST_CALL = 2e9  # ratings times factors that Ctrl-C may have to wait for


def _spans(ends: NDArray, count: int) -> list[Span]:
    return (even_spans(ends, count) + [(0, 0)] * count)[:count]


class Grid:
    """Squares of user by item blocks. The data alone decides their sizes, and so the result.

    `blocks` has each one's span of `ratings` and of items, in the order in which they start.
    `after` has the two blocks that each must follow. Up to `side` blocks run at once.
    """

    def __init__(self, rows: Rows, item_counts: NDArray, pool: ThreadPool) -> None:
        count, self.pool = len(rows.values), pool
        # Finer grids admit more threads, but fetch each user's row more often. Large data is worth
        # many threads even so.
        cheap = min(np.sqrt(count / _SMALLEST_BLOCK), count / rows.n_rows / 8)
        self.side = side = int(np.clip(max(cheap, np.sqrt(count / 2.4e4) - 4), 4, 64))
        # Few items, each stepped very often in a block, would drift apart from the other blocks'.
        # Users then pass through the grid in several rounds.
        rounds = max(
            1, count // (side * max(len(item_counts) * _MOST_STEPS, side * _SMALLEST_BLOCK))
        )
        item_spans = np.array(_spans(np.append(0, item_counts.cumsum()), side))
        block_of_item = np.repeat(np.arange(side, dtype=np.intc), np.diff(item_spans)[:, 0])
        self.ratings = tuple(map(np.empty_like, (rows.columns, rows.columns, rows.values)))

        def deal(start: int, stop: int) -> NDArray:
            return sorting.deal_into_blocks(
                rows, rows.values, start, stop, block_of_item, side, *self.ratings
            )

        bounds = np.array(pool.map(deal, _spans(rows.starts, rounds * side)))
        # Blocks of one shift are disjoint. Each follows two blocks of the shift before.
        shift, row = np.divmod(np.arange(rounds * side * side), side)
        band, column = shift - shift % side + row, (row + shift) % side
        spans = bounds[band, column], bounds[band, column + 1], item_spans[column]
        self.blocks = np.column_stack(spans).astype(np.int64)
        self.after = (shift[:, None] - 1) * side + np.column_stack([row, (row + 1) % side])

    def total(self, visit: Callable, width: int) -> float:
        """Has each thread call visit(queue, blocks, losses), and returns the sum of the losses."""
        losses, values = np.zeros(len(self.blocks)), self.ratings[2]
        step = int(len(losses) * min(1, _LONGEST_CALL / (len(values) * width))) + 1
        for first in range(0, len(losses), step):
            part = slice(first, first + step)
            queue = numeric(values.dtype).TaskQueue((self.after[part] - first).astype(np.int64))
            task = queue, self.blocks[part], losses[part]
            self.pool.map(visit, [task] * min(self.pool.size, self.side))
        return float(losses.sum())
