"""The parameter ranges that `tune` searches by default, and how candidates are drawn."""

import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..data.trainset import ArrayTrainset
from ..models import ALS, ALS1, IALS, IALS1, MF, SVD, BayesianSVD, RankALS, SVDpp
from ..models.least_squares import chance_level

DEFAULT_TRIALS = 20


class Between(NamedTuple):
    """Uniform in the logarithm. `rvs` is how SciPy's distributions are asked for a value."""

    low: float
    high: float

    def rvs(self, random_state: np.random.RandomState) -> float:
        value = math.exp(random_state.uniform(math.log(self.low), math.log(self.high)))
        whole = isinstance(self.low, int) and isinstance(self.high, int)
        return round(value) if whole else float(f"{value:.3g}")


def built_in_ranges(algo_class: type, data: ArrayTrainset) -> dict[str, Any]:
    sizes, spread = {"n_factors": [8, 16, 32, 64, 128]}, data.spread
    size = float(np.abs(data.by_user.values).mean()) or 1.0
    if issubclass(algo_class, MF | SVD | SVDpp):
        return sizes | {
            "n_epochs": [20, 40, 60],
            "lr_all": Between(0.004 / spread, 0.03 / spread),
            "lr_decay": [0.9, 0.95, 1.0],
            "reg_all": Between(0.02 * spread, 0.2 * spread),
            "init_std_dev": [0.02, 0.05, 0.1],
        }
    if issubclass(algo_class, ALS | ALS1):
        return sizes | {
            "reg_all": Between(0.01 * spread, 0.1 * spread),
            "reg_row": Between(2 * spread, 20 * spread),
            "reg_bias": Between(1.0, 20.0),
        }
    if issubclass(algo_class, IALS | IALS1):
        return sizes | {"alpha": Between(0.3 / size, 10 / size), "reg_all": Between(0.003, 0.3)}
    if issubclass(algo_class, RankALS):
        level = size * chance_level(data)
        return sizes | {
            "item_weights": ["uniform", "support"],
            "reg_all": Between(0.003, 0.3),
            "reg_row": Between(0.1 * level, level),
        }
    if issubclass(algo_class, BayesianSVD):
        return {"n_factors": [7, 15, 31, 63], "implicit": [True, False]}
    raise ValueError(f"There are no built-in ranges for {algo_class.__name__}. Pass param_grid.")


def draw_candidates(ranges: Mapping, count: int | None, rng: np.random.RandomState) -> list[dict]:
    """The whole grid if it is no larger than `count`, and otherwise `count` distinct draws."""
    lists = {}
    for name, values in ranges.items():
        if isinstance(values, Mapping):  # sim_options or bsl_options, as GridSearchCV takes them
            lists[name] = draw_candidates(values, None, rng)
        elif not hasattr(values, "rvs"):
            is_list = isinstance(values, Iterable) and not isinstance(values, str)
            lists[name] = list(values) if is_list else []
            if not lists[name]:
                raise ValueError(f"The range of {name} must be a list of values or a distribution.")
    if len(lists) == len(ranges) and (
        count is None or math.prod(map(len, lists.values())) <= count
    ):
        return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]

    def draw(name: str) -> Any:
        if name in lists:
            return lists[name][rng.randint(len(lists[name]))]
        return ranges[name].rvs(random_state=rng)

    count = count or DEFAULT_TRIALS
    drawn = ({name: draw(name) for name in ranges} for _ in range(20 * count))
    return list({repr(candidate): candidate for candidate in drawn}.values())[:count]
