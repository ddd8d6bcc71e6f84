"""Adds ratings to a fitted model by solving one row again."""

import warnings
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.growing import Changes, GrowingTrainset
from ..data.ids import UNKNOWN
from ..data.trainset import SIDE_NAMES, USERS, warn_outside_scale
from ..limits import MAX_RATING
from ..parameters import is_number

if TYPE_CHECKING:
    from ..models.base import Model


class RowProblem(NamedTuple):
    """(matrix + design' diag(weights) design) x = shift + design' targets

    `design` has a row for each of `others`, the row's items or users.
    """

    others: NDArray
    design: NDArray
    weights: Any
    targets: NDArray
    matrix: NDArray
    shift: Any

    def solve(self, rhs: NDArray | None = None) -> NDArray:
        system = self.matrix + (self.design.T * self.weights) @ self.design
        # Without a penalty the system may be singular.
        system.flat[:: len(system) + 1] += 1e-12 * system.diagonal().max() + 1e-300
        return np.linalg.solve(
            system, self.shift + self.targets @ self.design if rhs is None else rhs
        )


def merged(others: NDArray, ratings: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The distinct others, and the sum and number of the ratings of each."""
    distinct, places = np.unique(others, return_inverse=True)
    return distinct, np.bincount(places, ratings), np.bincount(places)


def other_side(model: "Model", side: int, others: NDArray) -> NDArray:
    """What multiplies a row's factors, and then its bias, in its scores with `others`."""
    no_times = np.full(len(others), np.nan)
    vectors = model.qi[others] if side == USERS else model._user_side(others, no_times)[0]
    design = np.ones((len(others), model.qi.shape[1] + model.biased))
    design[:, : model.qi.shape[1]] = vectors[:, : model.qi.shape[1]]
    return design


def regression(
    model: "Model", side: int, row: int, others: NDArray, ratings: NDArray
) -> tuple[NDArray, NDArray]:
    """The design, and what every term but the row's own factors and bias leaves of the ratings."""
    design, rows = other_side(model, side, others), np.full(len(others), row)
    vectors, biases = (model.pu, model.bu) if side == USERS else (model.qi, model.bi)
    own = design @ np.append(vectors[row], biases[row])[: design.shape[1]]
    scores = model._scores(rows, others) if side == USERS else model._scores(others, rows)
    return design, ratings - (scores - own)


def _make_room(model: "Model", side: int, size: int) -> None:
    """Gives the model its own copy of a side's arrays, with `size` rows. Spare rows amortise it."""
    for name, axes in model._layout().items():
        if axes.startswith(f"{SIDE_NAMES[side]}s"):
            array, room = getattr(model, name), model._room.get(name)
            if room is None or array.base is not room or len(room) < size:
                room = model._room[name] = np.zeros(
                    (size + size // 4 + 16, *array.shape[1:]), array.dtype
                )
                room[: len(array)] = array
            setattr(model, name, room[:size])


def _checked_pairs(ratings: Any, kind: str) -> list[tuple[Hashable, float]]:
    try:
        pairs = [
            (raw, rating)
            for raw, rating in (ratings.items() if hasattr(ratings, "items") else ratings)
        ]
    except (TypeError, ValueError):
        raise ValueError(f"ratings must be a list of ({kind}, rating) pairs.") from None
    for raw, rating in pairs:
        if not is_number(rating) or abs(rating) > MAX_RATING:
            raise ValueError(
                f"The rating for {kind} {raw!r} must be a finite number within {MAX_RATING:g}, "
                f"not {rating!r}."
            )
    if not pairs:
        raise ValueError(f"ratings is empty. Give at least one ({kind}, rating) pair.")
    return pairs


def fold_in(model: "Model", side: int, raw: Hashable, ratings: Iterable) -> list:
    data, kind = model._fitted_data, SIDE_NAMES[1 - side]
    row, unknown = data.ids[side].find(raw), []
    new: Changes = {}
    for other_raw, rating in _checked_pairs(ratings, kind):
        if (other := data.ids[1 - side].find(other_raw)) == UNKNOWN:
            unknown.append(other_raw)
        else:
            new.setdefault(other, []).append(float(rating))
    if not new:
        raise ValueError(
            f"The model knows none of these {kind}s: {unknown[:10]}. Nothing was changed."
        )
    if unknown:
        message = (
            f"Left out {len(unknown)} {kind}(s) that the model has never seen: {unknown[:10]}."
        )
        warnings.warn(message, stacklevel=3)
    warn_outside_scale(
        min(map(min, new.values())), max(map(max, new.values())), data.rating_scale, stacklevel=4
    )

    # Until now the trainset and the arrays may be shared with the caller or with copies.
    if not model._room or not isinstance(data, GrowingTrainset):
        model.trainset = model._fitted = data = GrowingTrainset(data)
    _make_room(model, side, len(data.ids[side]) + (row == UNKNOWN))
    if row == UNKNOWN:
        row = data.add(side, raw)
    data.rate(side, row, new)
    others, values = data.history(side, row)
    order = np.argsort(others, kind="stable")  # the same sums before and after saving
    model._fold(side, row, others[order], values[order])
    return unknown
