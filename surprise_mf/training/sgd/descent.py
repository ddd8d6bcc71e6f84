"""The training loop of the models that use stochastic gradient descent."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from surprise.utils import get_rng

from ...data.trainset import ArrayTrainset
from ...kernels import fill_random, numeric, padded_zeros
from ...kernels.normals import standard_normals
from ...kernels.threads import row_spans
from ...scoring.scorer import VECTORS, Scorer
from ..context import FitContext
from ..holdout import hold_out

Steps = dict[str, dict[str, float]]
Penalized = dict[str, tuple[NDArray, NDArray]]  # each term's rows, and how often each is stepped

_RESTARTS = 12  # of a run that diverges, each with smaller rates
_SAFE_BIAS_RATE = 0.005  # at which biases converge on any scale
_MAX_REACH = 0.4  # the share of an error that one step may remove, past which factors swing
_BIAS_SHARE = 0.5  # of reg_row, in standard deviations of the ratings, that falls on a bias
_RUNAWAY = 1.5  # how much faster than biases the factors of an earlier model must fade
_YJ_MULTIPLE = 6.7  # of reg_row, on a y_j, which is stepped at every rating of each of its users


@dataclass(frozen=True)
class DescentSettings:
    """How to start, step and stop. `rates` and `penalties` have an entry for each term."""

    rates: dict[str, float]
    penalties: dict[str, float]
    reg_row: float
    init_means: tuple[Any, Any]  # for each side, one number or one for each factor
    init_std_dev: float
    lr_decay: float
    tol: float | None
    early_stopping: bool
    validation_fraction: float
    patience: int
    fading: float  # the share of an earlier model's way from the starting point that is kept

    @property
    def biased(self) -> bool:
        """Whether the model has bias terms."""
        return "bu" in self.rates

    @property
    def factor_fading(self) -> float:
        """`fading` for factors. They grow by feeding on each other, unless a penalty holds them."""
        return self.fading ** (1 if self.reg_row else _RUNAWAY)


class Run(NamedTuple):
    """A model at its starting point."""

    epoch: Callable[[Steps], float]  # returns the sum of the squared errors met
    penalized: Penalized
    scorer: Callable[[], Scorer]  # for the model as it stands


Starter = Callable[[FitContext, DescentSettings, np.random.RandomState], Run]


class _Diverged(Exception):
    pass


def product_size(data: ArrayTrainset) -> float:
    """The squared length that the vectors of a model without biases need."""
    return max(abs(data.global_mean), 3 * data.spread)


def vectors_for_the_mean(data: ArrayTrainset, f: int) -> tuple[NDArray, NDArray]:
    """For a model without biases: a starting vector for each side, whose product is the mean.

    Their length lets a change in either act as a bias. Where the mean is too small to give that
    length, half of the factors start with opposite signs on the two sides, and cancel.
    """
    mean = data.global_mean
    size = product_size(data) if f > 1 else abs(mean)
    signs = np.ones(f) * (-1 if mean < 0 else 1)
    if size > abs(mean):
        signs[: f // 2] *= -1
    n_alike = np.where(signs > 0, sum(signs > 0), sum(signs < 0))
    vector = np.sqrt((size + signs * mean) / 2 / n_alike)
    return vector, vector * signs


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
        fill_random(factors, deviation, rng)
    else:
        for start, stop in row_spans(n_rows, 1000 * context.n_factors):
            part = factors[start:stop]
            np.multiply(standard_normals(rng, part.size).reshape(part.shape), deviation, out=part)
    if np.any(mean):
        factors += np.asarray(mean, context.dtype)
    return rows


def start_core(
    context: FitContext, settings: DescentSettings, rng: np.random.RandomState, quick: bool = False
) -> tuple[list[NDArray], dict[str, Any], Penalized]:
    """Padded pu and qi with bu and bi, the scorer's fields that view them, and their penalties."""
    pu, qi = (
        random_factors(context, mean, settings.init_std_dev, len(ids), rng, quick)
        for mean, ids in zip(settings.init_means, context.data.ids, strict=True)
    )
    core = context.core(pu, qi, settings.biased)
    if context.start:
        for name, mean in zip(VECTORS, settings.init_means, strict=True):
            kept = settings.factor_fading
            context.start.fill(name, core[name], kept, (1 - kept) * mean)
        for name in ("bu", "bi") if settings.biased else ():
            context.start.fill(name, core[name], settings.fading)
    by_user, by_item = context.data.by_user.counts(), context.data.item_counts
    penalized = {"pu": (pu, by_user), "qi": (qi, by_item)}
    if settings.biased:
        penalized |= {"bu": (core["bu"][:, None], by_user), "bi": (core["bi"][:, None], by_item)}
    return [pu, qi, core["bu"], core["bi"]], core, penalized


def descend(context: FitContext, asked: DescentSettings, start: Starter) -> Scorer:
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
        context.warnings.append(
            f"{context.name} diverged, and was restarted with smaller learning rates. "
            "The fitted model's `chosen` has the rates that held."
        )
    if context.start:
        context.choose(epochs_before=context.start.chosen.get("epochs_before", 0))
    else:
        context.choose(epochs_before=context.n_epochs // 2)  # so refits step at the usual rate
    context.choose(**{f"lr_{term}": rate for term, rate in rates.items()})
    context.choose(**{f"reg_{term}": penalty for term, penalty in asked.penalties.items()})
    for name, values in ("lr_all", rates), ("reg_all", asked.penalties):
        shared = {values[term] for term in ("bu", "bi", "pu", "qi", "yj") if term in values}
        if len(shared) == 1:  # otherwise no one number would repeat this fit
            context.choose(**{name: shared.pop()})
    context.choose(reg_row=asked.reg_row)
    means = np.unique(asked.init_means)  # a start at the mean rating may need several numbers
    init_mean = float(means[0]) if len(means) == 1 else None
    context.choose(init_mean=init_mean, init_std_dev=asked.init_std_dev)
    return scorer


def _train(context: FitContext, settings: DescentSettings, start: Starter) -> Scorer:
    errors = _held_out_errors(context, settings, start) if settings.early_stopping else []
    if errors:
        context = replace(context, n_epochs=int(np.argmin(errors)) + 1)
    run = start(context, settings, get_rng(context.random_state))
    context.report.update(
        loss_history=list(_epochs(context, settings, run)), validation_history=errors
    )
    return run.scorer()


def _held_out_errors(context: FitContext, settings: DescentSettings, start: Starter) -> list[float]:
    """The RMSE after each epoch of a first run, on ratings held out of it."""
    data, rng = context.data, get_rng(context.random_state)
    rest, is_held = hold_out(data, settings.validation_fraction, rng)
    if is_held.all() or not is_held.any():
        raise ValueError(
            f"validation_fraction={settings.validation_fraction} of {data.n_ratings} ratings "
            "leaves none to validate or to train on. Change it, or turn early_stopping off."
        )
    held = data.table.select(data.table.order_by_user()[is_held])
    context = replace(context, data=rest)
    run, errors = start(context, settings, rng), []
    for _ in _epochs(context, settings, run):
        estimates = run.scorer().scores(held.users, held.items, held.times)
        errors.append(float(np.sqrt(np.mean((estimates - held.ratings) ** 2))))
        # Without biases, the error stays flat for many epochs before it falls.
        has_started = settings.biased or min(errors) < data.spread
        if has_started and len(errors) - np.argmin(errors) > settings.patience:
            break
    return errors


def _epochs(context: FitContext, settings: DescentSettings, run: Run) -> Iterator[float]:
    """Runs epochs, and yields each one's regularised loss."""
    data, rates, penalties = context.data, settings.rates, settings.penalties
    # No stable epoch errs much more than a constant would, or than the random start does.
    start = np.float64(context.n_factors) * (
        np.square(settings.init_means).max(initial=0) + np.square(settings.init_std_dev)
    )
    constant = data.spread**2 + (0 if settings.biased else data.global_mean**2)
    ceiling = data.n_ratings * (4 * constant + 100 * start**2)
    parts = [
        (term, rows[first:last], counts[first:last])
        for term, (rows, counts) in run.penalized.items()
        for first, last in row_spans(len(rows), 8 * rows.shape[1])
    ]
    done = context.start.chosen.get("epochs_before", 0) if context.start else 0
    on_bias = _BIAS_SHARE * settings.reg_row / data.spread
    row_penalties = {"pu": settings.reg_row, "qi": settings.reg_row, "bu": on_bias, "bi": on_bias}
    row_penalties["yj"] = _YJ_MULTIPLE * settings.reg_row
    for epoch in context.epochs():
        steps: Steps = defaultdict(lambda: {"rate": 0.0, "keep": 1.0})
        for term, rate in rates.items():
            rate *= settings.lr_decay ** (epoch + done)
            steps[term] = {"rate": rate, "keep": 1 - rate * penalties[term]}
        for term, penalty in row_penalties.items():
            if penalty and term in rates:
                rows = run.penalized[term][0]
                rows *= np.exp(-steps[term]["rate"] * penalty).item()
        errors = run.epoch(steps)
        squares = dict.fromkeys(run.penalized, 0.0)
        totals = context.pool.map(
            numeric(context.dtype).weighted_squares, [part[1:] for part in parts]
        )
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
        if settings.tol is not None and loss < settings.tol:
            return
