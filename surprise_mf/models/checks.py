"""What a model asks of its parameters and its trainset."""

import warnings
from typing import Any

import numpy as np
from surprise import Dataset, Trainset

from ..checks import (
    MAX_FACTORS,
    MAX_RATING,
    MAX_RATINGS,
    Check,
    flag,
    integer,
    is_integer,
    number,
    optional,
    requiring,
)
from ..data.trainset import ArrayTrainset, warn_outside_scale


def _is_float_type(dtype: Any) -> bool:
    try:
        return dtype is not None and np.dtype(dtype) in (np.float32, np.float64)
    except (TypeError, ValueError):
        return False


def _is_seed(seed: Any) -> bool:
    return isinstance(seed, np.random.RandomState) or (is_integer(seed) and 0 <= seed < 2**32)


# One idea has one name on every model. "lr" covers every parameter that starts with "lr_".
SHARED_CHECKS: dict[str, Check] = {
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
    "biased": flag,
    "lr": number(0),
    "reg": number(0),
}


def checked_trainset(trainset: Any, task: str) -> ArrayTrainset:
    """The trainset in arrays, if a model can train on it."""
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
    if lowest == highest and task == "ratings":
        warnings.warn(
            f"Every rating is {lowest:g}, so a rating model can only predict that number. To rank "
            "items from clicks or purchases, use an implicit model: NeighborIALS, IALS or RankALS.",
            stacklevel=3,
        )
    return data
