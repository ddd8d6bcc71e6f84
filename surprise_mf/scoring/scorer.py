"""The form that every model's predictions take."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray
from typing_extensions import dataclass_transform

from ..data.overlay import Array, row_of, with_row
from ..data.rows import Rows
from ..data.table import USERS
from ..data.trainset import ArrayTrainset
from ..kernels import numeric, padded_width, padded_zeros, widened
from ..kernels.least_squares.problems import RowProblems
from .fields import Axis, Saved, saved

Self = TypeVar("Self", bound="Scorer")
Built = TypeVar("Built")
VECTORS, BIASES, PRIORS = ("pu", "qi"), ("bu", "bi"), ("user_priors", "item_priors")  # by side
State = dict[str, Any]  # one user's or item's row of each field that has such rows


class Known(NamedTuple):
    """What a row follows from: the others that it has ratings with, those, and any prior."""

    others: NDArray
    ratings: NDArray
    prior: NDArray | None = None


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Scorer:
    """score = mean + user bias + item bias + user vector . item vector, on inner ids.

    A scorer never changes. Subclasses add terms, and say how a row follows from its ratings. Row
    -1 stands for an unknown user or item, and a time of NaN for no time.
    """

    kinds: ClassVar[dict[str, type["Scorer"]]] = {}  # by the name in the saved file
    kind: ClassVar[str]
    storage: ClassVar[dict[str, Saved]]  # for each field
    row_fields: ClassVar[list[list[str]]]  # those with a row for each user, and for each item
    implicit: ClassVar[bool] = False  # whether values are amounts, so that 0 means unobserved
    ordered: ClassVar[bool] = False  # whether the order of a user's history matters
    additive: ClassVar[bool] = False  # whether training, too, solves `problem` for each user

    pu: Array = saved("pu", Axis.USERS, Axis.FACTORS)
    qi: Array = saved("qi", Axis.ITEMS, Axis.FACTORS)
    bu: Array = saved("bu", Axis.USERS)
    bi: Array = saved("bi", Axis.ITEMS)
    mean: float = saved("_global_mean", dtype=float)
    spread: float = saved("_spread", dtype=float)
    biased: bool = saved("_biased", dtype=bool)
    merges: bool = saved("_merges", dtype=bool)  # whether a repeated pair counts once, at its mean
    # With features, `pulls` draws a row towards its prior, which is its features times the map.
    user_map: NDArray | None = saved("_user_map", Axis.USER_FEATURES, Axis.UNKNOWNS, optional=True)
    item_map: NDArray | None = saved("_item_map", Axis.ITEM_FEATURES, Axis.UNKNOWNS, optional=True)
    user_priors: Array | None = saved("_user_priors", Axis.USERS, Axis.UNKNOWNS, optional=True)
    item_priors: Array | None = saved("_item_priors", Axis.ITEMS, Axis.UNKNOWNS, optional=True)
    pulls: NDArray | None = saved("_pulls", Axis.SIDES, Axis.UNKNOWNS, dtype=float, optional=True)

    def __init_subclass__(cls, kind: str = "") -> None:
        if kind:
            cls.kind, Scorer.kinds[kind] = kind, cls
        dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)
        cls.storage = {each.name: each.metadata["saved"] for each in dataclasses.fields(cls)}
        cls.row_fields = [
            [name for name, stored in cls.storage.items() if stored.axes[:1] == (axis,)]
            for axis in (Axis.USERS, Axis.ITEMS)
        ]

    def __post_init__(self) -> None:
        vars(self)["_cache"] = {}

    def fields(self) -> dict[str, Any]:
        """The fields by name, without anything that was derived from them."""
        own = vars(self)
        return {name: own[name] for name in self.storage}

    def __getstate__(self) -> dict:
        return self.fields()

    def __setstate__(self, state: dict) -> None:
        type(self).__init__(self, **state)

    def changed(self: Self, **changes: Any) -> Self:
        """A scorer that shares all but these fields with this one, and shares its cache."""
        scorer = object.__new__(type(self))
        vars(scorer).update(self.fields(), **changes, _cache=vars(self)["_cache"])
        return scorer

    def cached(self, key: Any, source: Any, build: Callable[[Any], Built]) -> Built:
        """build(source), which later versions of this scorer reuse while they have that source."""
        cache = vars(self)["_cache"]
        built_from, built = cache.get(key, (None, None))
        if built_from is not source:
            built = build(source)
            cache[key] = source, built
        return built

    def n_rows(self, side: int) -> int:
        """The number of users, or of items."""
        return len(self.pu if side == USERS else self.qi)

    def with_row(self: Self, side: int, row: int, state: State) -> Self:
        """A scorer in which one user or item has this state. Row -1 adds a user or item."""
        if row < 0:
            row = self.n_rows(side)
            state = dict.fromkeys(self.row_fields[side], 0) | state
        arrays = vars(self)
        return self.changed(
            **{k: with_row(arrays[k], row, v) for k, v in state.items() if arrays[k] is not None}
        )

    def for_visitor(self: Self, state: State) -> Self:
        """A scorer with one more user, in this state, which serves only that last user."""
        rows = {}
        for name in self.row_fields[USERS]:
            if (array := vars(self)[name]) is not None:
                row = np.full(array.shape[1:], state.get(name, 0), array.dtype)
                # With a stride of 0, every row is this one, and nothing is copied.
                shape, strides = (len(array) + 1, *row.shape), (0, *row.strides)
                rows[name] = np.ndarray(shape, row.dtype, row, 0, strides)
        return self.changed(**rows)

    def check(self) -> None:
        """Raises if arrays of the right shapes hold values that the kernels could not take."""

    @property
    def n_factors(self) -> int:
        """The model's parameter of that name."""
        return self.qi.shape[1]

    @property
    def n_learned(self) -> int:
        """How many of the factors training learns."""
        return self.qi.shape[1]

    @property
    def n_compared(self) -> int:
        """How many of the factors count in the similarity of two items."""
        return self.n_learned

    @property
    def uses_factors(self) -> bool:
        """Whether the learned factors count in the scores."""
        return True

    def factor_weight(self, user: int) -> float:
        """What the solution of a user's problem is multiplied by to give their vector."""
        return 1.0

    def unblended(self) -> "Scorer":
        """The scorer with the vectors that training solved for, to continue from."""
        return self

    def popularity(self, data: ArrayTrainset) -> NDArray:
        """Each item's number of ratings or, in a list model, of likes."""
        return data.item_counts

    def scores_for_unknown(self, data: ArrayTrainset) -> NDArray:
        """What the items are ranked by for an unknown user."""
        return self.popularity(data)

    @property
    def like(self) -> float | None:
        """The value of an event that comes without one, or None for the top of the scale."""
        return None

    @cached_property
    def links(self) -> Any:
        """The kernel of a sparse item-to-item term, which adds to scores, or None."""
        return None

    def link_sources(self, histories: Rows, users: NDArray) -> Rows:
        """For these users' histories: the distinct sources whose links count, and how much."""
        raise NotImplementedError

    def link_term(self, user: int, item: int, items: NDArray, values: NDArray) -> float:
        """What the links from one user's history add to one item's score."""
        raise NotImplementedError

    def as_of(self, data: ArrayTrainset, users: NDArray, times: NDArray) -> "Scorer":
        """The scorer for these users asking at these times, if how long they were away matters."""
        return self

    def relinked(
        self, data: ArrayTrainset, item: int, state: State, features: Rows | None
    ) -> State:
        """The state of an item that was folded into `data` with any features, with its links."""
        return state

    def unrated_links(self, features: Rows) -> State:
        """The links of items that have these features and no ratings, with a row for each."""
        return {}

    @cached_property
    def timed(self) -> bool:
        """Whether scores depend on the time."""
        return False

    @property
    def level(self) -> float:
        """The constant term of every score."""
        return self.mean if self.biased else 0.0

    @cached_property
    def factors(self) -> Any:
        """The kernel that reads this scorer's arrays."""
        return numeric(self.qi.dtype).Factors(self)

    # Scores

    def scores(self, users: NDArray, items: NDArray, times: NDArray | None = None) -> NDArray:
        """The score of each pair."""
        return self.factors.many(users, items, as_seconds(times))

    def user_terms(self, users: NDArray, times: NDArray | None = None) -> tuple[NDArray, NDArray]:
        """Each user's vector, and the part of their scores that is the same for every item."""
        return self.factors.user_terms(users.astype(np.intc, copy=False), as_seconds(times))

    def periods(self, users: NDArray, times: NDArray | None = None) -> NDArray | None:
        """The period whose item biases apply to each user, or None if biases never change."""
        return None

    def item_biases(self, period: int | None = None) -> NDArray:
        """Every item's bias."""
        return np.asarray(self.bi)

    def estimates(self, users: Any, items: Any, scores: Any) -> tuple[Any, dict[str, Any]]:
        """The predicted ratings for scores, and their details. Takes arrays, or single values.

        With None for the items, it leaves out the details that depend on them.
        """
        return scores, {}

    def shown(self, users: Any, scores: Any) -> Any:
        """What a list shows for the scores of known users. It keeps each user's order."""
        return scores

    @cached_property
    def clips(self) -> bool:
        """Whether estimates are ratings, and so belong inside the rating scale."""
        return True

    # Rows from ratings

    def problem(self, side: int, others: NDArray, ratings: NDArray) -> tuple[NDArray, RowProblems]:
        """The others that count in a row with these ratings, and its ridge problem."""
        raise NotImplementedError

    def feature_map(self, side: int) -> NDArray | None:
        """A row of factors and any bias for each of a side's features, the first a constant."""
        return self.user_map if side == USERS else self.item_map

    def prior_of(self, side: int, row: int) -> NDArray | None:
        """What features say of a row, or None if its side has none."""
        if (weights := self.feature_map(side)) is None:
            return None
        return weights[0] if row < 0 else row_of(getattr(self, PRIORS[side]), row)

    def pulled(self, problem: RowProblems, side: int, priors: NDArray | None) -> RowProblems:
        """The problem with its rows drawn towards these priors instead of towards zero."""
        if priors is None or self.pulls is None:
            return problem
        shifts = np.atleast_2d(widened(priors, problem.fixed))
        shifts *= widened(self.pulls[side], shifts)
        return problem._replace(
            shifts=shifts if problem.shifts is None else shifts + problem.shifts
        )

    def embed(self, side: int, row: int, known: Known) -> State:
        """The state of a user or an item of which this is known.

        `row` is the user or item that it is meant for, or -1 for a newcomer. Nothing is changed.
        """
        others, ratings, prior = known
        if prior is not None and not len(others):
            solution = prior.astype(float)
        else:
            solution = self.pulled(self.problem(side, others, ratings)[1], side, prior).solution()
        vector, bias = (solution[:-1], solution[-1]) if self.biased else (solution, 0)
        state = {VECTORS[side]: vector, BIASES[side]: bias}
        return state if prior is None else state | {PRIORS[side]: prior}

    def moved(self, side: int, row: int, before: State, after: State) -> State:
        """The state of a trained row that changes only as its `embed` does from before to after."""
        own = {name: row_of(getattr(self, name), row) for name in (VECTORS[side], BIASES[side])}
        return after | {name: own[name] + (after[name] - before[name]) for name in own}

    def counted(self, others: NDArray, ratings: NDArray) -> tuple[NDArray, NDArray]:
        """A row's ratings as training counted them."""
        if not self.merges:
            return others, ratings
        others, totals, repeats = merged(others, ratings)
        return others, totals / repeats

    def design(self, side: int, others: NDArray) -> tuple[NDArray, NDArray]:
        """Padded rows that multiply a row's factors and bias, and the rest of each score."""
        if side == USERS:
            vectors, rest = self.qi[others], self.level + self.bi[others].astype(float)
        else:
            vectors, rest = self.user_terms(others)
        f = vectors.shape[1]
        # One spare row, so that the kernel has an address even if there are no others.
        design = np.zeros((len(others) + 1, padded_width(f + self.biased, 8)))
        design[:-1, :f] = vectors
        if self.biased:
            design[:, f] = 1
        return design, rest


def as_seconds(times: NDArray | None) -> NDArray | None:
    """Times in the type that the kernels take."""
    return None if times is None else np.ascontiguousarray(times, float)


def one_row(values: NDArray, columns: NDArray | None = None) -> Rows:
    """A single row. By default its k-th value is in column k."""
    columns = np.arange(len(values), dtype=np.intc) if columns is None else columns
    return Rows(np.array([0, len(values)], np.int64), columns, values)


def merged(others: NDArray, ratings: NDArray) -> tuple[NDArray, NDArray, NDArray | int]:
    """The distinct others in ascending order, and the sum and number of the ratings of each."""
    if not np.count_nonzero(others[1:] <= others[:-1]):
        return others, ratings.astype(float), 1
    distinct, places = np.unique(others, return_inverse=True)
    return distinct, np.bincount(places, ratings), np.bincount(places)


def padded_squares(squares: NDArray, dtype: DTypeLike = float) -> NDArray:
    """A matrix for each side, padded in both directions."""
    f = squares.shape[1]
    width = padded_width(f, np.dtype(dtype).itemsize)
    result = padded_zeros(2 * width, f, dtype).reshape(2, width, width)
    result[:, :f, :f] = squares
    return result
