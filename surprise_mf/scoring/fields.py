"""Declares a scorer's fields, each with its name in the saved file, its axes and its type."""

from collections.abc import Callable
from dataclasses import MISSING, field
from enum import Enum, auto
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

Value = TypeVar("Value")


class Axis(Enum):
    """What an axis counts. Within one scorer, axes of the same kind have the same length."""

    USERS = auto()
    TRAINED_USERS = auto()  # the first users, to whom a fold-in adds none
    ITEMS = auto()
    FACTORS = auto()
    UNKNOWNS = auto()  # the factors, and then the bias if there is one
    SIDES = auto()
    FEEDBACK_ITEMS = auto()
    USER_FEATURES = auto()
    ITEM_FEATURES = auto()
    LEVELS = auto()  # the distinct ratings
    CUTS = auto()
    LINKS = auto()
    KIN = auto()  # the (rare feature, item) pairs
    BINS = auto()
    DAYS = auto()  # the (user, day) pairs that occur
    FACTOR_DAYS = auto()


class Saved(NamedTuple):
    """How one field is stored. A `dtype` of None means the precision of the factors."""

    name: str
    axes: tuple[Axis, ...]
    dtype: Any
    optional: bool


def saved(name: str, *axes: Axis, dtype: Any = None, optional: bool = False) -> Any:
    """An array field, or a single value if it has no axes. An optional field may be None.

    Users read and assign a field as an attribute of the model, unless `name` starts with "_".
    """
    storage = Saved(name, axes, dtype, optional)
    return field(default=None if optional else MISSING, metadata={"saved": storage})


def all_finite(array: Any) -> bool:
    """Whether no number is NaN or infinite. It needs no temporary as large as the array."""
    return not np.size(array) or bool(np.isfinite(np.min(array)) and np.isfinite(np.max(array)))


class derived(Generic[Value]):
    """A property that a scorer works out once. A changed scorer works it out anew."""

    names: ClassVar[set[str]] = set()

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__
        self.names.add(compute.__name__)

    def __get__(self, scorer: Any, kind: type | None = None) -> Value:
        if scorer is None:
            return self  # type: ignore[return-value]
        return vars(scorer).setdefault(self.compute.__name__, self.compute(scorer))
