"""The training loop of the models that use stochastic gradient descent."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from surprise.utils import get_rng

from ...data.trainset import ArrayTrainset
from ...kernels import numeric, padded_zeros, widened
from ...kernels.normals import fill_normal, standard_normals
from ...kernels.threads import ThreadPool, row_spans
from ...scoring.scorer import Scorer
from ..context import FitContext

Steps = dict[str, dict[str, float]]
Penalized = dict[str, tuple[NDArray, NDArray]]  # each term's rows, and how often each is stepped


_RESTARTS = 12
_MAX_REACH = 0.4
_SAFE_BIAS_RATE = 0.005


@dataclass(frozen=True)
class Schedule:
    """How to start, step and stop. `rates` and `penalties` have an entry for each term."""

    rates: dict[str, float]
    penalties: dict[str, float]
    init_means: tuple[Any, Any]  # for each side, one number or one for each factor
    init_std_dev: float
    lr_decay: float
    tol: float | None
    early_stopping: bool
    validation_fraction: float
    patience: int
    row_penalties: dict[str, float] = field(default_factory=dict)  # once for each row

    @property
    def biased(self) -> bool:
        """Whether the model has bias terms."""
        return "bu" in self.rates

    @property
    def fading(self) -> float:
        """What an earlier model's factors are multiplied by before training continues.

        Without a penalty on each row, only stopping early keeps factors from overfitting, and a
        chain of refits would never stop.
        """
        return 0.9 if self.biased and not self.row_penalties else 1.0


class Run(NamedTuple):
    """A model at its starting point."""

    epoch: Callable[[Steps], float]  # returns the sum of the squared errors met
    penalized: Penalized
    scorer: Callable[[], Scorer]  # for the model as it stands


Start = Callable[[FitContext, Schedule, np.random.RandomState], Run]


class _Diverged(Exception):
    pass


def random_factors(
    context: FitContext,
    mean: Any,
    deviation: float,
    n_rows: int,
    rng: np.random.RandomState,
    quick: bool = False,
) -> NDArray:
    """Padded rows of Surprise's own draws or, if `quick`, of faster ones."""
    rows = padded_zeros(n_rows, context.n_factors, context.dtype)
    factors = rows[:, : context.n_factors]
    if quick or context.start:
        fill_normal(factors, deviation, rng, context.pool)
    else:
        for start, stop in row_spans(n_rows, 1000 * context.n_factors):
            part = factors[start:stop]
            np.multiply(standard_normals(rng, part.size).reshape(part.shape), deviation, out=part)
    if np.any(mean):
        factors += np.asarray(mean, context.dtype)
    return rows


def start_core(
    context: FitContext, schedule: Schedule, rng: np.random.RandomState, quick: bool = False
) -> tuple[list[NDArray], dict[str, Any], Penalized]:
    """Padded pu and qi with bu and bi, the scorer's fields that view them, and their penalties."""
    pu, qi = (
        random_factors(context, mean, schedule.init_std_dev, len(ids), rng, quick)
        for mean, ids in zip(schedule.init_means, context.data.ids, strict=True)
    )
    core = context.core(pu, qi, schedule.biased)
    if context.start:
        for name in "pu", "qi":
            context.start.fill(name, core[name], schedule.fading)
        for name in ("bu", "bi") if schedule.biased else ():
            context.start.fill(name, core[name])
    by_user, by_item = context.data.by_user.counts(), context.data.item_counts
    penalized = {"pu": (pu, by_user), "qi": (qi, by_item)}
    if schedule.biased:
        penalized |= {"bu": (core["bu"][:, None], by_user), "bi": (core["bi"][:, None], by_item)}
    return [pu, qi, core["bu"], core["bi"]], core, penalized


def descend(context: FitContext, asked: Schedule, start: Start) -> Scorer:
    """Trains from `start`, and begins again with smaller rates if the run diverges."""
    rates = asked.rates
    for attempt in range(_RESTARTS + 1):
        try:
            scorer = _train(context, replace(asked, rates=rates), start)
            break
        except _Diverged:
            # Rates that suit ratings of spread 1 are too large in proportion to the spread.
            cut = 4 if attempt else max(4, context.data.spread)
            rates = {term: rate / cut for term, rate in rates.items()}
            # Large ratings upset the factors alone. Biases must still be able to reach them.
            for term in {"bu", "bi"} & set(rates):
                safe = _SAFE_BIAS_RATE / (1 + asked.penalties[term])
                rates[term] = max(rates[term], min(asked.rates[term], safe))
    else:
        raise FloatingPointError(
            f"{context.name} diverged at every learning rate down to {4 * rates['pu']:.3g}. "
            "Lower lr_all or init_std_dev, or scale the ratings down."
        )
    if rates != asked.rates:
        context.notes.append(
            f"{context.name} diverged, and was restarted with smaller learning rates. "
            "The fitted model's `chosen` has the rates that held."
        )
    context.choose(
        epochs_before=context.start.chosen.get("epochs_before", 0)
        if context.start
        else context.n_epochs * 5 // 6
    )
    context.choose(**{f"lr_{term}": rate for term, rate in rates.items()})
    context.choose(**{f"reg_{term}": penalty for term, penalty in asked.penalties.items()})
    context.choose(
        **{f"reg_row_{t}": penalty for t, penalty in asked.row_penalties.items() if t in rates}
    )
    context.choose(
        init_mean=float(np.mean(asked.init_means[0]) if context.n_factors else 0),
        init_std_dev=asked.init_std_dev,
    )
    return scorer


def _train(context: FitContext, schedule: Schedule, start: Start) -> Scorer:
    errors = _held_out_errors(context, schedule, start) if schedule.early_stopping else []
    if errors:
        context = replace(context, n_epochs=int(np.argmin(errors)) + 1)
    run = start(context, schedule, get_rng(context.random_state))
    context.report.update(
        loss_history=list(_epochs(context, schedule, run)), validation_history=errors
    )
    return run.scorer()


def _held_out_errors(context: FitContext, schedule: Schedule, start: Start) -> list[float]:
    """The RMSE after each epoch of a trial run, on ratings held out of it."""
    data, rng = context.data, get_rng(context.random_state)
    n_held = round(schedule.validation_fraction * data.n_ratings)
    if not 0 < n_held < data.n_ratings:
        raise ValueError(
            f"validation_fraction={schedule.validation_fraction} of {data.n_ratings} ratings "
            "leaves none to validate or to train on. Change it, or turn early_stopping off."
        )
    is_held = rng.permutation(data.n_ratings) < n_held
    rows = data.table.order_by_user()
    held = data.table.select(rows[is_held])
    trial = replace(
        context, data=ArrayTrainset(data.table.select(rows[~is_held]), data.rating_scale)
    )
    run, errors = start(trial, schedule, rng), []
    for _ in _epochs(trial, schedule, run):
        estimates = run.scorer().scores(held.users, held.items, held.times)
        errors.append(float(np.sqrt(np.mean((estimates - held.ratings) ** 2))))
        # Without biases, the error stays flat for many epochs before it falls.
        has_started = schedule.biased or min(errors) < data.spread
        if has_started and len(errors) - np.argmin(errors) > schedule.patience:
            break
    return errors


def _epochs(context: FitContext, schedule: Schedule, run: Run) -> Iterator[float]:
    """Runs epochs, and yields each one's regularised loss."""
    data, rates, penalties = context.data, schedule.rates, schedule.penalties
    # No stable epoch errs much more than a constant would, or than the random start does.
    start = np.float64(context.n_factors) * (
        np.square(schedule.init_means).max(initial=0) + np.square(schedule.init_std_dev)
    )
    constant = data.spread**2 + (0 if schedule.biased else data.global_mean**2)
    ceiling = data.n_ratings * (4 * constant + 100 * start**2)
    parts = [
        (term, rows[first:last], counts[first:last])
        for term, (rows, counts) in run.penalized.items()
        for first, last in row_spans(len(rows), 8 * rows.shape[1])
    ]
    done = context.start.chosen.get("epochs_before", 0) if context.start else 0
    weigher = context.pool if len(parts) > len(run.penalized) else ThreadPool(1)
    for epoch in context.epochs():
        steps: Steps = defaultdict(lambda: {"rate": 0.0, "keep": 1.0})
        for term, rate in rates.items():
            rate *= schedule.lr_decay ** (epoch + done)
            steps[term] = {"rate": rate, "keep": 1 - rate * penalties[term]}
        for term, penalty in schedule.row_penalties.items():
            if term in steps:
                rows, keep = run.penalized[term][0], np.exp(-steps[term]["rate"] * penalty).item()
                rows *= keep
                if term in ("pu", "qi") and np.any(mean := schedule.init_means[term == "qi"]):
                    rows += widened(np.full(context.n_factors, (1 - keep) * mean), rows)
        errors = run.epoch(steps)
        squares = dict.fromkeys(run.penalized, 0.0)
        totals = weigher.map(numeric(context.dtype).weighted_squares, [part[1:] for part in parts])
        for (term, *_), total in zip(parts, totals, strict=True):
            squares[term] += total
        loss = errors + sum(penalties[term] * squares[term] for term in squares)
        # The share of an error that one step of the factors removes. Where it is large and yet
        # the errors stay large, the factors swing about without settling.
        reach = (rates["pu"] + rates.get("yj", 0)) * squares["qi"] + rates["qi"] * squares["pu"]
        swings = (
            reach / data.n_ratings > _MAX_REACH and errors / data.n_ratings > data.spread**2 / 2
        )
        if not (errors <= ceiling and np.isfinite(loss)) or (
            swings and epoch == context.n_epochs - 1
        ):
            raise _Diverged
        yield loss
        if schedule.tol is not None and loss < schedule.tol:
            return
