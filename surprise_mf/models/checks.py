"""What a model asks of its parameters and its trainset."""

from typing import Any

import numpy as np
from surprise import Dataset, Trainset

from ..data.trainset import ArrayTrainset, warn_outside_scale
from ..limits import MAX_FACTORS, MAX_RATING, MAX_RATINGS
from ..parameters import (
    Check,
    fraction,
    integer,
    is_integer,
    number,
    one_of,
    optional,
    positive,
    requiring,
)

TIME_TERMS = ("bin", "drift", "day", "factor_drift", "day_factors")


def _is_float_type(dtype: Any) -> bool:
    try:
        return dtype is not None and np.dtype(dtype) in (np.float32, np.float64)
    except (TypeError, ValueError):
        return False


def _is_seed(seed: Any) -> bool:
    return isinstance(seed, np.random.RandomState) or (is_integer(seed) and 0 <= seed < 2**32)


_flag = one_of(True, False)
# One idea has one name on every model, so one table serves all. "lr" covers every lr_ parameter.
_CHECKS: dict[str, Check] = {
    "n_factors": integer(0, MAX_FACTORS),
    "n_epochs": integer(0),
    "random_state": optional(requiring("None, a RandomState or a 32-bit seed", _is_seed)),
    "n_threads": optional(
        requiring(
            "an integer from 1 to 1,024, or -1 or None for all cores",
            lambda n: is_integer(n) and (n == -1 or 1 <= n <= 1024),
        )
    ),
    "dtype": requiring("np.float32 or np.float64", _is_float_type),
    "biased": _flag,
    "init_mean": number(),
    "init_std_dev": number(0),
    "lr": number(0),
    "reg": number(0),
    "lr_decay": requiring("at most 1", lambda decay: positive("lr_decay", decay) or decay <= 1),
    "tol": number(0),
    "early_stopping": _flag,
    "validation_fraction": fraction,
    "patience": integer(1),
    "time_terms": requiring(
        f"a list of any of {TIME_TERMS}",
        lambda terms: isinstance(terms, list | tuple) and all(t in TIME_TERMS for t in terms),
    ),
    "n_bins": integer(1, 1000),
    "beta": requiring("at most 1", lambda beta: positive("beta", beta) or beta <= 1),
    "solver": one_of("cg", "cholesky"),
    "confidence": one_of("linear", "log"),
    "alpha": number(0),
    "epsilon": positive,
    "p0": number(),
    "c0": number(0),
    "item_weights": one_of("uniform", "support"),
    "implicit": _flag,
    "day_bias": _flag,
}


def check_parameter(name: str, value: Any, default: Any) -> None:
    check = _CHECKS.get(name) or _CHECKS.get(name.split("_")[0])
    if check and not (value is None and default is None):
        check(name, value)


def checked_trainset(trainset: Any) -> ArrayTrainset:
    if not isinstance(trainset, Trainset):
        steps = "data.build_full_trainset(), or one from a splitter"
        if not isinstance(trainset, Dataset):
            steps = "load_ratings(source).build_full_trainset()"
        kind = "Dataset" if isinstance(trainset, Dataset) else type(trainset).__name__
        raise TypeError(f"fit takes a Trainset, not a {kind}. Pass {steps}.")
    if trainset.n_ratings > MAX_RATINGS:
        raise ValueError(f"The trainset has more ratings than the limit of {MAX_RATINGS:,}.")
    data = ArrayTrainset.of(trainset)
    table = data.table
    if not len(table):
        raise ValueError("The trainset is empty. Check the source's rows and the split's sizes.")
    lowest, highest = table.ratings.min(), table.ratings.max()
    if not -MAX_RATING <= lowest <= highest <= MAX_RATING:
        k = np.argmin(np.abs(table.ratings) <= MAX_RATING)
        uid, iid = table.user_ids.raw[table.users[k]], table.item_ids.raw[table.items[k]]
        raise ValueError(
            f"User {uid!r} rated item {iid!r} {table.ratings[k]}. Ratings must be finite, not NaN, "
            f"and within {MAX_RATING:g}: drop or correct such rows."
        )
    warn_outside_scale(lowest, highest, data.rating_scale, stacklevel=4)
    return data
