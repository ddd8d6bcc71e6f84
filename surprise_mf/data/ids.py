"""Raw ids and their inner numbers."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

UNKNOWN = -1


def _other_spelling(raw: Any) -> Hashable:
    """196 for "196", and the reverse. "007" has none."""
    try:
        if isinstance(raw, str):
            return int(raw) if str(int(raw)) == raw else raw
        if isinstance(raw, int | float | np.integer | np.floating) and int(raw) == raw:
            return str(int(raw))
    except (ValueError, OverflowError):
        pass
    return raw


class Ids:
    """`raw[inner]` is a raw id, and `index[raw]` its inner id."""

    def __init__(self, raw: list) -> None:
        self.raw = raw

    @classmethod
    def from_index(cls, index: dict) -> "Ids":
        if list(index.values()) != list(range(len(index))):
            return cls(sorted(index, key=index.__getitem__))
        ids = cls(list(index))
        ids.index = index.copy()  # its owner may add to it
        return ids

    def __len__(self) -> int:
        return len(self.raw)

    def __getstate__(self) -> dict:
        return {"raw": self.raw}

    @cached_property
    def index(self) -> dict:
        return dict(zip(self.raw, range(len(self.raw)), strict=True))

    def find(self, raw: Hashable) -> int:
        """The inner id, or UNKNOWN. An exact match wins over a number's other spelling."""
        inner = self.index.get(raw)
        return self.index.get(_other_spelling(raw), UNKNOWN) if inner is None else inner

    def find_all(self, raws: Iterable) -> NDArray:
        return np.array([self.find(raw) for raw in raws], np.intc)

    def add(self, raw: Hashable) -> int:
        self.index[raw] = len(self.raw)
        self.raw.append(raw)
        return len(self.raw) - 1
