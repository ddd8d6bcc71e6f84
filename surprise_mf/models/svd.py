"""MF and SVD."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..data.trainset import ArrayTrainset
from ..kernels import numeric
from ..kernels.threads import Team, rating_spans
from .base import Seed
from .descent import Descent, Run, Steps
from .grid import Block, Grid


class _PlainDescent(Descent):
    _q_follows_new_p = False

    def _start(self, data: ArrayTrainset, team: Team, rng: np.random.RandomState) -> Run:
        in_order = self.n_threads == 1
        (pu, qi, bu, bi), penalized = self._start_core(data, rng, None if in_order else team)
        rows, kernels = data.by_user.astype(self.dtype), numeric(self.qi.dtype)
        modes = self._q_follows_new_p, in_order

        def descend(steps: Steps, block: Block, qi: NDArray, bi: NDArray) -> float:
            return kernels.sgd_pass(*block, self._mean, steps, *modes, pu, qi, bu, bi)

        if in_order:
            users = data.table.users if rows.columns is data.table.items else rows.owners()
            spans = rating_spans(rows.starts, pu.shape[1])
            parts = [slice(rows.starts[first], rows.starts[last]) for first, last in spans]
            blocks = [(users[part], rows.columns[part], rows.values[part]) for part in parts]
            return Run(lambda steps: sum(descend(steps, b, qi, bi) for b in blocks), penalized)

        def visit(steps: Steps, block: Block, items: slice) -> float:
            own_biases = bi[items].copy()  # threads would otherwise share cache lines
            errors = descend(steps, block, qi[items], own_biases)
            bi[items] = own_biases
            return errors

        # On little data, waking a thread would take longer than a block.
        is_small = data.n_ratings * (pu.shape[1] + 50) < 5e6
        grid = Grid(rows, data.item_counts, Team(1) if is_small else team)
        return Run(lambda steps: grid.total(partial(visit, steps)), penalized)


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
