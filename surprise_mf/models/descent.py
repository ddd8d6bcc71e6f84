"""The training loop of the models that use stochastic gradient descent."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from surprise.utils import get_rng

from ..data.trainset import ArrayTrainset
from ..kernels import numeric, padded_zeros
from ..kernels.normals import fill_normal
from ..kernels.threads import Team, row_spans
from .base import Dtype
from .population import PopulationPrior

Steps = dict[str, dict[str, float]]

_RESTARTS = 12
_MAX_REACH = 0.4
_SAFE_BIAS_RATE = 0.005


class Run(NamedTuple):
    """A model at its starting point."""

    epoch: Callable[[Steps], float]  # returns the sum of the squared errors met
    penalized: dict[str, tuple[NDArray, NDArray]]  # each term's rows, and how often each is stepped
    settle: Callable[[], None] = lambda: None  # brings derived attributes up to date


class _Diverged(Exception):
    pass


@dataclass(eq=False, repr=False)
class Descent(PopulationPrior):
    """Each term x has a rate lr_x and a penalty reg_x, which default to lr_all and reg_all."""

    if TYPE_CHECKING:  # subclasses declare these in Surprise's order
        init_mean: float
        init_std_dev: float

    _: KW_ONLY
    lr_decay: float = 1.0
    tol: float | None = None
    early_stopping: bool = False
    validation_fraction: float = 0.1
    patience: int = 3
    n_threads: int | None = 1
    dtype: Dtype = np.float32

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.__dataclass_fields__:
            if name.startswith(("lr_", "reg_")) and getattr(self, name) is None:
                setattr(self, name, getattr(self, f"{name.split('_')[0]}_all"))

    def _terms(self, data: ArrayTrainset) -> list[str]:
        return ["bu", "bi", "pu", "qi"] if self.biased else ["pu", "qi"]

    def _start(self, data: ArrayTrainset, team: Team, rng: np.random.RandomState) -> Run:
        raise NotImplementedError

    def _layout(self) -> dict[str, str]:
        histories = {"loss_history": "epochs list", "validation_history": "checks list"}
        return super()._layout() | histories

    def _setting(self, kind: str, term: str) -> float:
        value = getattr(self, f"{kind}_{term}", None)
        return getattr(self, f"{kind}_all") if value is None else value

    def _random_factors(
        self, n_rows: int, rng: np.random.RandomState, team: Team | None = None
    ) -> NDArray:
        """Padded rows of Surprise's own draws or, given a team, of quicker ones."""
        rows = padded_zeros(n_rows, self.n_factors, self.dtype)
        factors = rows[:, : self.n_factors]
        if team:
            fill_normal(factors, self.init_std_dev, rng, team)
            if self.init_mean:
                factors += self.init_mean
        else:
            for start, stop in row_spans(n_rows, 1000 * self.n_factors):
                shape = stop - start, self.n_factors
                factors[start:stop] = rng.normal(self.init_mean, self.init_std_dev, shape)
        return rows

    def _start_core(
        self, data: ArrayTrainset, rng: np.random.RandomState, team: Team | None = None
    ) -> tuple[list[NDArray], dict[str, tuple[NDArray, NDArray]]]:
        """Padded pu and qi, and bu and bi, which the attributes then view; their penalties."""
        pu, qi = (self._random_factors(n, rng, team) for n in (data.n_users, data.n_items))
        self.pu, self.qi = pu[:, : self.n_factors], qi[:, : self.n_factors]
        self.bu, self.bi = np.zeros(len(pu), self.dtype), np.zeros(len(qi), self.dtype)
        by_user, by_item = data.by_user.counts(), data.item_counts
        penalized = {"pu": (pu, by_user), "qi": (qi, by_item)}
        if self.biased:
            penalized |= {"bu": (self.bu[:, None], by_user), "bi": (self.bi[:, None], by_item)}
        return [pu, qi, self.bu, self.bi], penalized

    def _train(self, data: ArrayTrainset, team: Team) -> None:
        rates = asked = {term: self._setting("lr", term) for term in self._terms(data)}
        for attempt in range(_RESTARTS + 1):
            try:
                self._train_at(rates, data, team)
                break
            except _Diverged:
                # Rates that suit ratings of spread 1 are too large in proportion to the spread.
                cut = 4 if attempt else max(4, self._spread)
                rates = {term: rate / cut for term, rate in rates.items()}
                # Large ratings upset the factors alone. Biases must still be able to reach them.
                for term in {"bu", "bi"} & set(rates):
                    safe = _SAFE_BIAS_RATE / (1 + self._setting("reg", term))
                    rates[term] = max(rates[term], min(asked[term], safe))
        else:
            raise FloatingPointError(
                f"{type(self).__name__} diverged at every learning rate down to "
                f"{4 * rates['pu']:.3g}. Lower lr_all or init_std_dev, or scale the ratings down."
            )
        if rates != asked:
            held = ", ".join(f"lr_{term}={rate:.6g}" for term, rate in rates.items())
            if not hasattr(self, "lr_pu"):
                held = f"lr_all={rates['pu']:.6g}"
            message = (
                f"{type(self).__name__} diverged, and was restarted with smaller learning rates"
            )
            warnings.warn(f"{message}: {held}.", stacklevel=3)
        self._describe_rows()

    def _train_at(self, rates: dict[str, float], data: ArrayTrainset, team: Team) -> None:
        self.validation_history: list[float] = []
        n_epochs = self._best_length(rates, data, team) if self.early_stopping else self.n_epochs
        run = self._start(data, team, get_rng(self.random_state))
        self.loss_history = list(self._descend(run, rates, data, team, n_epochs))
        run.settle()

    def _best_length(self, rates: dict[str, float], data: ArrayTrainset, team: Team) -> int:
        """The number of epochs that does best on ratings held out of a trial run."""
        rng = get_rng(self.random_state)
        n_held = round(self.validation_fraction * data.n_ratings)
        if not 0 < n_held < data.n_ratings:
            raise ValueError(
                f"validation_fraction={self.validation_fraction} of {data.n_ratings} ratings "
                "leaves none to validate or to train on. Change it, or turn early_stopping off."
            )
        is_held = rng.permutation(data.n_ratings) < n_held
        rows = data.table.order_by_user()
        held = data.table.select(rows[is_held])
        rest = ArrayTrainset(data.table.select(rows[~is_held]), data.rating_scale)
        run, errors = self._start(rest, team, rng), self.validation_history
        for _ in self._descend(run, rates, rest, team, self.n_epochs):
            run.settle()
            estimates = self._scores(held.users, held.items, held.times)
            errors.append(float(np.sqrt(np.mean((estimates - held.ratings) ** 2))))
            # Without biases, the error stays flat for many epochs before it falls.
            has_started = self.biased or min(errors) < self._spread
            if has_started and len(errors) - np.argmin(errors) > self.patience:
                break
        return int(np.argmin(errors)) + 1 if errors else 0

    def _descend(
        self, run: Run, rates: dict[str, float], data: ArrayTrainset, team: Team, n_epochs: int
    ) -> Iterator[float]:
        """Runs epochs, and yields each one's regularised loss."""
        kernels = numeric(self.qi.dtype)
        # No stable epoch errs much more than a constant would, or than the random start does.
        start = np.float64(self.n_factors) * np.square([self.init_mean, self.init_std_dev]).sum()
        constant = self._spread**2 + (self._global_mean - self._mean) ** 2
        ceiling = data.n_ratings * (4 * constant + 100 * start**2)
        parts = [
            (term, rows[first:last], counts[first:last])
            for term, (rows, counts) in run.penalized.items()
            for first, last in row_spans(len(rows), 8 * rows.shape[1])
        ]
        weigher = team if len(parts) > len(run.penalized) else Team(1)
        for epoch in self._epochs(n_epochs):
            steps: Steps = defaultdict(lambda: {"rate": 0.0, "keep": 1.0})
            for term, rate in rates.items():
                rate *= self.lr_decay**epoch
                steps[term] = {"rate": rate, "keep": 1 - rate * self._setting("reg", term)}
            errors = run.epoch(steps)
            squares = dict.fromkeys(run.penalized, 0.0)
            totals = weigher.map(kernels.weighted_squares, [part[1:] for part in parts])
            for (term, *_), total in zip(parts, totals, strict=True):
                squares[term] += total
            loss = errors + sum(self._setting("reg", term) * squares[term] for term in squares)
            # The share of an error that one step of the factors removes. Where it is large and yet
            # the errors stay large, the factors swing about without settling.
            reach = (rates["pu"] + rates.get("yj", 0)) * squares["qi"] + rates["qi"] * squares["pu"]
            swings = (
                reach > _MAX_REACH * data.n_ratings
                and errors > data.n_ratings * self._spread**2 / 2
            )
            if not (errors <= ceiling and np.isfinite(loss)) or (swings and epoch == n_epochs - 1):
                raise _Diverged
            yield loss
            if self.tol is not None and loss < self.tol:
                return
