"""Draws the candidates that `tune` tries."""

import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np

DEFAULT_TRIALS = 20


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
        value = ranges[name].rvs(random_state=rng)
        if getattr(getattr(ranges[name], "dist", None), "name", "") == "loguniform":
            return float(np.clip(float(f"{value:.4g}"), *ranges[name].support()))  # easy to retype
        return value.item() if isinstance(value, np.generic) else value

    count = count or DEFAULT_TRIALS
    drawn = ({name: draw(name) for name in ranges} for _ in range(20 * count))
    return list({repr(candidate): candidate for candidate in drawn}.values())[:count]
