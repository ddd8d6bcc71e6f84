"""Trains the network of NextSVDpp to tell each prefix's next item from a sample of the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from surprise.utils import get_rng

from ...data.rows import Rows, spans_of
from ...data.table import ITEMS
from ...kernels import numeric, padded_zeros
from ...scoring.sequence import DECAYS, MEMORY, latest
from ..context import FitContext

_N_SHARDS = 4  # of a batch, each for one thread. The result does not depend on the threads.
_SHARD = 512  # cases, at most
_FEWEST_STEPS = 24  # in an epoch, so that small data gets smaller batches
_RUN = 8  # cases in a row from one history. They share their sums, but are much alike.
_N_NEGATIVES = 512  # items that the cases of a shard are contrasted with
_UNTIED_AT = 50  # events, at which an item's two vectors are half free to differ
_START = 0.05  # the deviation of the items' starting vectors
_MATRIX_DECAY = 0.05  # the weight decay of the two matrices
_MOST_LOGIT = 60  # whose exponential is still finite


@dataclass(frozen=True)
class NetworkSettings:
    """The parameters of NextSVDpp's network, with none left as None."""

    lr_all: float
    reg_all: float
    dropout: float


class Runs(NamedTuple):
    """Stretches of the events. The last `counts` of each end a case, whose target comes next."""

    firsts: NDArray
    stops: NDArray
    counts: NDArray


def runs_of(events: Rows) -> Runs:
    """Cuts every history into runs of cases, each led by the events that it remembers."""
    n_runs = -(-np.maximum(events.counts() - 1, 0) // _RUN)
    users = np.repeat(np.arange(events.n_rows), n_runs)
    from_end = np.arange(len(users)) - (n_runs.cumsum() - n_runs)[users]
    stops = events.starts[users + 1] - 1 - from_end * _RUN
    begins = events.starts[users]
    return Runs(np.maximum(begins, stops - MEMORY), stops, np.minimum(stops - begins, _RUN))


class Network:
    """The parameters, in padded matrices. An item's output vector is y + its share of `extras`."""

    def __init__(self, context: FitContext, settings: NetworkSettings, support: NDArray) -> None:
        self.settings, self.pool, self.kernels = settings, context.pool, numeric(context.dtype)
        f, dtype, n_items = context.n_factors, context.dtype, len(support)
        self.rng = rng = np.random.default_rng(get_rng(context.random_state).randint(2**31))
        self.f, self.n_steps = f, 0
        self.y, self.extras = (padded_zeros(n_items, f, dtype) for _ in range(2))
        self.biases, self.width = np.zeros((n_items, 1), dtype), self.y.shape[1]
        self.shares = (support / (support + _UNTIED_AT)).astype(dtype)[:, None]
        self.layer = np.zeros((len(DECAYS) * self.width, 3 * self.width), dtype)
        self.mixing = np.zeros((2 * self.width, self.width), dtype)
        # Where the unpadded matrices lie in those. Padding starts at zero, and so stays there.
        inputs = (np.arange(len(DECAYS))[:, None] * self.width + np.arange(f)).ravel()
        self._in_layer = np.ix_(inputs, np.append(np.arange(f), self.width + np.arange(2 * f)))

        self.y[:, :f] = _START * rng.standard_normal((n_items, f), np.float32)
        layer = rng.standard_normal((len(inputs), 3 * f)) * 0.3 / len(inputs) ** 0.5
        layer[:, :f] += np.tile(np.eye(f), (len(DECAYS), 1)) / len(DECAYS)  # as SVD++ would sum
        self.layer[self._in_layer] = layer
        self.mixing[: 2 * f, :f] = rng.standard_normal((2 * f, f)) * 0.3 / (2 * f) ** 0.5
        if start := context.start:
            old, known = vars(start.scorer), np.flatnonzero(start.rows[ITEMS] >= 0)
            qi, yj = (old[name][start.rows[ITEMS][known]] for name in ("qi", "yj"))
            shares = np.maximum(self.shares[known], 1 / _UNTIED_AT)
            self.y[known, :f], self.extras[known, :f] = yj, (qi[:, :f] - yj) / shares
            self.biases[known, 0] = qi[:, 2 * f]
            self.layer[self._in_layer], self.mixing[: 2 * f, :f] = old["layer"], old["mixing"]

        chances = np.sqrt(support + 0.1)
        self._cumulative = chances.cumsum()
        self._log_draws = np.log(_N_NEGATIVES * chances / chances.sum()).astype(dtype)
        self.parameters = self.y, self.extras, self.biases, self.layer, self.mixing
        self._optimisers = [self.kernels.Adam(each, _N_SHARDS) for each in self.parameters]

    def _product(self, left: NDArray, right: NDArray, transposed: bool = False) -> NDArray:
        """Our own product, because the threads of BLAS would compete with ours."""
        out = np.zeros((left.shape[transposed], right.shape[1]), left.dtype)
        self.kernels.add_matrix_product(left, np.ascontiguousarray(right), out, transposed)
        return out

    def _outputs(self, items: NDArray) -> NDArray:
        return self.y[items] + self.shares[items] * self.extras[items]

    def _forward(self, prefixes: Any, n_cases: int, dropout: float, seed: int) -> tuple:
        """For each case: the inputs, the hidden units, the vector, and what that was scaled by."""
        inputs = np.zeros((-(-n_cases // 8) * 8, len(self.layer)), self.y.dtype)
        prefixes.forward(self.y, self.f, dropout, seed, inputs)
        units = self._product(inputs, self.layer)
        hidden = np.maximum(units[:, self.width :], 0)
        vectors = units[:, : self.width] + self._product(hidden, self.mixing)
        scales = (np.einsum("ij,ij->i", vectors, vectors)[:, None] / self.f + 1e-12) ** -0.5
        return inputs, hidden, vectors * scales, scales

    def negatives(self, seed: int) -> NDArray:
        """Items drawn in proportion to the root of their popularity."""
        draws = np.random.default_rng(seed).random(_N_NEGATIVES) * self._cumulative[-1]
        return self._cumulative.searchsorted(draws).astype(np.intc)

    def gradients(self, events: NDArray, runs: Runs, seed: int) -> list[list[tuple]]:
        """For each parameter, some of its rows and the gradient there of these cases' summed loss.

        The loss is the softmax over the target and the negatives, whose logits are lowered by the
        logarithm of how often each is drawn.
        """
        starts, places = spans_of(runs.firsts, runs.stops - runs.firsts)
        items, targets = (
            events[places],
            events[spans_of(runs.stops - runs.counts + 1, runs.counts)[1]],
        )
        prefixes, n = self.kernels.Prefixes(starts, items, runs.counts, DECAYS), len(targets)
        inputs, hidden, vectors, scales = self._forward(prefixes, n, self.settings.dropout, seed)

        negatives = self.negatives(seed)
        rivals, wanted = self._outputs(negatives), self._outputs(targets)
        chances = self._product(vectors, rivals.T)
        chances += self.biases[negatives, 0] - self._log_draws[negatives]
        own = (
            np.einsum("ij,ij->i", vectors[:n], wanted)
            + self.biases[targets, 0]
            - self._log_draws[targets]
        )
        for logits in chances, own:
            np.exp(np.minimum(logits, _MOST_LOGIT, out=logits), out=logits)
        totals = np.einsum("ij->i", chances[:n]) + own + 1e-30
        chances[:n] *= 1 / totals[:, None]
        chances[n:], errors = 0, (own / totals - 1)[:, None]

        outputs = np.append(negatives, targets)
        at_outputs = np.vstack([self._product(chances, vectors, True), errors * vectors[:n]])
        at_biases = np.append(np.einsum("ij->j", chances), errors)[:, None]
        slopes = self._product(chances, rivals)
        slopes[:n] += errors * wanted
        slopes = scales * (
            slopes - vectors * np.einsum("ij,ij->i", slopes, vectors)[:, None] / self.f
        )
        at_units = np.hstack([slopes, self._product(slopes, self.mixing.T) * (hidden > 0)])
        at_items = np.empty((len(items), self.width), self.y.dtype)
        prefixes.backward(self._product(at_units, self.layer.T), self.f, at_items)
        matrices = self._product(inputs, at_units, True), self._product(hidden, slopes, True)
        # Adam ignores the scale of a gradient, so that of the extras needs no share.
        by_row = (
            [(items, at_items), (outputs, at_outputs)],
            [(outputs, at_outputs)],
            [(outputs, at_biases)],
        )
        return [*by_row, *([(np.arange(len(each), dtype=np.intc), each)] for each in matrices)]

    def _batches(self, runs: Runs) -> Iterator[tuple[float, list[Runs]]]:
        """The runs at random, as shards of about equal size, and the share of them that is done."""
        order, n_cases = self.rng.permutation(len(runs.counts)), int(runs.counts.sum())
        n_steps = max(n_cases // (_N_SHARDS * _SHARD), min(_FEWEST_STEPS, n_cases // 128), 1)
        cuts = (
            runs.counts[order]
            .cumsum()
            .searchsorted(np.linspace(0, n_cases, n_steps * _N_SHARDS + 1), "right")
        )
        for step in range(n_steps):
            shards = (
                order[slice(*cuts[k : k + 2])]
                for k in range(step * _N_SHARDS, (step + 1) * _N_SHARDS)
            )
            yield (
                step / n_steps,
                [Runs(*(each[own] for each in runs)) for own in shards if len(own)],
            )

    def train_epoch(self, events: Rows, epoch: int, n_epochs: int) -> None:
        """One pass over all prefixes. In the second half of the epochs, the rate falls to zero."""
        decays = self.settings.reg_all, self.settings.reg_all, 0, _MATRIX_DECAY, _MATRIX_DECAY

        def step(lane: int) -> None:
            for optimiser, parts, decay in zip(
                self._optimisers, zip(*found, strict=True), decays, strict=False
            ):
                optimiser.step(sum(parts, []), rate, decay, self.n_steps, lane)

        for done, shards in self._batches(runs_of(events)):
            rate = self.settings.lr_all * min(1, 2 * (1 - (epoch + done) / n_epochs))
            tasks = [(events.columns, shard, int(self.rng.integers(2**62))) for shard in shards]
            found, self.n_steps = self.pool.map(self.gradients, tasks), self.n_steps + 1
            self.pool.map(step, [(lane,) for lane in range(_N_SHARDS)])

    def vectors(self, histories: Rows) -> NDArray:
        """The vector of each history, or zeros for an empty one."""
        result = np.zeros((histories.n_rows, self.f), self.y.dtype)

        def fill(users: NDArray) -> None:
            starts, items, _ = latest(histories.take(users), MEMORY)
            prefixes = self.kernels.Prefixes(starts, items, np.ones(len(users), np.int64), DECAYS)
            result[users] = self._forward(prefixes, len(users), 0, 0)[2][: len(users), : self.f]

        users = np.flatnonzero(histories.counts())
        self.pool.map(fill, [(users[k : k + _SHARD],) for k in range(0, len(users), _SHARD)])
        return result

    def fields(self) -> dict[str, NDArray]:
        """The parameters without their padding, by the names that the scorer has for them."""
        f = self.f
        return {
            "qi": self._outputs(np.arange(len(self.y)))[:, :f].copy(),
            "yj": self.y[:, :f].copy(),
            "biases": self.biases[:, 0].copy(),
            "layer": self.layer[self._in_layer],
            "mixing": self.mixing[: 2 * f, :f].copy(),
        }
