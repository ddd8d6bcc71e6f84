"""A model's parameters: their checks, and how they print."""

import os
import re
from dataclasses import fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..checks import (
    MAX_FACTORS,
    Check,
    flag,
    integer,
    is_integer,
    number,
    optional,
    requiring,
)
from ..io.arguments import is_table

Seed = int | np.random.RandomState | None
Dtype = type[np.floating] | np.dtype | str

# How the parameters of these models, and of Surprise's, begin.
_PARAMETER = re.compile(
    "(n|lr|reg|init|alpha|beta|epsilon|confidence|p0|c0|solver|biased|early|tol|patience"
    "|validation|feedback|time|implicit)(_|$)"
)


def _is_float_type(dtype: Any) -> bool:
    try:
        return dtype is not None and np.dtype(dtype) in (np.float32, np.float64)
    except (TypeError, ValueError):
        return False


def _is_seed(seed: Any) -> bool:
    return isinstance(seed, np.random.RandomState) or (is_integer(seed) and 0 <= seed < 2**32)


def _check_table(name: str, frame: Any) -> None:
    if not (is_table(frame) or isinstance(frame, str | os.PathLike)):
        kind = type(frame).__name__
        raise TypeError(f"{name} must be a DataFrame or the path of a file, not a {kind}.")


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
    "popularity": flag,
    "user_features": _check_table,
    "item_features": _check_table,
    "lr": number(0),
    "reg": number(0),
}


def given_or(value: float | None, default: float) -> float:
    """A parameter's value or, if that is None, its default for the data."""
    return float(default if value is None else value)


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("surprise_mf.")


class Parameters:
    """A dataclass whose fields are parameters. Each is a plain value, or None to follow the data.

    Equal parameters give equal models: nothing remembers whether a value was typed.
    """

    __dataclass_fields__: ClassVar[dict]
    checks: ClassVar[dict[str, Check]] = {}  # for parameters that SHARED_CHECKS does not cover
    shared_parameters: ClassVar[str] = """
        random_state: A seed or a RandomState, as in Surprise. Default: None.
        verbose: Whether to show a progress bar. Default: False.
        dtype: The precision of the factors, np.float32 or np.float64. Default: np.float32.
    """
    biased = True

    if TYPE_CHECKING:  # each model declares these in an order of its own
        n_factors: int | None
        n_epochs: int | None
        random_state: Seed
        verbose: bool
        n_threads: int | None
        dtype: Dtype

    def __new__(cls, *arguments: Any, **parameters: Any) -> Any:
        if "sim_options" in parameters and _is_ours(cls):
            raise TypeError(
                f"{cls.__name__} takes no sim_options, since it compares factors and not ratings. "
                "Call similar_items or similar_users on the fitted model."
            )
        return super().__new__(cls)

    def __repr__(self) -> str:
        shown = []
        for parameter in fields(self):
            name, default = parameter.name, parameter.default
            value: Any = getattr(self, name, default)
            if value is default:
                continue
            if not parameter.repr:  # a table, which is too long to print
                shown.append(f"{name}=...")
            elif name == "dtype" and _is_float_type(value):
                if np.dtype(value) != np.float32:
                    shown.append(f"dtype={np.dtype(value).name!r}")
            elif value != default:
                shown.append(f"{name}={value!r}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def _check_parameters(self) -> None:
        checks, known = SHARED_CHECKS | self.checks, {each.name: each for each in fields(self)}
        for name, parameter in known.items():
            check, value = checks.get(name) or checks.get(name.split("_")[0]), getattr(self, name)
            if check and not (value is None and parameter.default is None):
                check(name, value)
        if self.n_factors == 0 and "n_factors" in known and not self.biased:
            raise ValueError("n_factors must be at least 1 in a model without biases.")
        if _is_ours(type(self)):  # a subclass may add what it likes
            for name in vars(self).keys() - known.keys():
                if _PARAMETER.match(name):
                    raise ValueError(f"{type(self).__name__} has no parameter {name}.")

    def _description(self) -> dict[str, Any]:
        """The name of the model that this is or extends, and its parameters, as JSON takes them."""
        self._check_parameters()
        kind = next(filter(_is_ours, type(self).__mro__))
        parameters = {each.name: getattr(self, each.name) for each in fields(kind) if each.repr}
        parameters["dtype"] = np.dtype(self.dtype).name
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = None
        kind(**parameters)  # a subclass may allow what the saved model would not
        return {"model": kind.__name__, "parameters": parameters}
