"""Declares a scorer's fields, each with its name in the saved file, its axes and its type."""

from dataclasses import MISSING, field
from enum import Enum, auto
from typing import Any, NamedTuple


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
    LENGTHS = auto()  # the lengths of history at which the blend has weights
    PARTS = auto()  # of the blend
    RARE = auto()  # the (rare feature, item) pairs
    SEQUENCE_PARTS = auto()
    LEARNED = auto()  # the factors of the network
    INPUTS = auto()  # of the network
    UNITS = auto()  # its linear ones, and then its hidden ones
    HIDDEN_UNITS = auto()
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
