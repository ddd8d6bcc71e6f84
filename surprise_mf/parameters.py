"""Checks on arguments. Each takes a name and a value, and raises an error that names both."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

Check = Callable[[str, Any], None]


def requiring(wanted: str, holds: Callable[[Any], Any]) -> Check:
    def check(name: str, value: Any) -> None:
        if not holds(value):
            raise ValueError(f"{name} must be {wanted}, not {value!r}.")

    return check


def is_integer(value: Any) -> bool:
    return isinstance(value, (int, Integral)) and not isinstance(value, bool)


def is_number(value: Any) -> bool:
    is_real = isinstance(value, (float, int, Real)) and not isinstance(value, bool)
    return is_real and -math.inf < value < math.inf


def integer(low: int, high: float = math.inf) -> Check:
    wanted = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
    return requiring(
        f"an integer {wanted}", lambda value: is_integer(value) and low <= value <= high
    )


def number(low: float = -math.inf) -> Check:
    wanted = "a finite number" + (f" of at least {low}" if low > -math.inf else "")
    return requiring(wanted, lambda value: is_number(value) and value >= low)


def one_of(*choices: Any) -> Check:
    return requiring(" or ".join(map(repr, choices)), lambda value: value in choices)


def optional(check: Check) -> Check:
    return lambda name, value: None if value is None else check(name, value)


positive = requiring("a number above 0", lambda value: is_number(value) and value > 0)
fraction = requiring("a number between 0 and 1", lambda value: is_number(value) and 0 < value < 1)
flag = one_of(True, False)
up_to_one = requiring("above 0 and at most 1", lambda value: is_number(value) and 0 < value <= 1)


class Implied:
    """Marks a default, so that training can tell it from the same value given by the user."""

    __slots__ = ()


class _ImpliedFloat(Implied, float):
    pass


class _ImpliedInt(Implied, int):
    pass


class _ImpliedText(Implied, str):
    pass


class Inherited(Implied, float):
    """A term's rate or penalty, which follows lr_all or reg_all when that changes."""


def implied(value: Any) -> Any:
    """The number or text, as a default that equals it and prints like it."""
    return {int: _ImpliedInt, float: _ImpliedFloat, str: _ImpliedText}[type(value)](value)
