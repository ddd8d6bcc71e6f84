"""Alternating least squares on implicit feedback."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.rows import Rows
from ...data.table import ITEMS, USERS
from ...data.trainset import ArrayTrainset
from ...data.values import chance_level, implicit_weights
from ...kernels.least_squares.problems import gram
from ...scoring.implicit import ConfidenceScorer
from ...scoring.scorer import Scorer
from ..context import FitContext
from ..features.terms import FeatureMap, map_fields
from ..holdout import train_blended

_DENSE = 250  # possible pairs for each observed one. Sparser data gets a higher confidence.
_MOST_CONFIDENCE = 40  # the most that the average observed pair adds to its confidence of 1
_PENALTY = 0.45  # reg_row as a share of the strongest pattern that chance makes
_MANY_ITEMS = 8000  # equally popular ones, over which the likes must spread to need more factors
_FILLING = 8  # pairs for each user and item, below which more factors would stay empty


@dataclass(frozen=True)
class IALSSettings:
    """The parameters of IALS, with none left as None. An epsilon of None means linear."""

    solver: str
    alpha: float
    epsilon: float | None
    p0: float
    c0: float
    reg_all: float
    reg_row: float
    popularity: bool


def observed(
    data: ArrayTrainset, epsilon: float | None = None, repeats: str = "sum", dtype: Any = None
) -> Rows:
    """The implicit weights of a trainset, which must have some."""
    rows = data.by_user if dtype is None else data.by_user.astype(dtype)
    weights = implicit_weights(rows, data.n_items, data.like_above, epsilon or 0, repeats)
    if not len(weights.values):
        raise ValueError(
            "Every value is 0, which a list model counts as unobserved. Use 1 instead."
        )
    return weights


def rank_multiple(data: ArrayTrainset) -> int:
    """2 where the pairs spread over many items and are enough to fill more factors, else 1."""
    support = observed(data).support(data.n_items).astype(float)
    n_pairs = support.sum()
    is_diverse = n_pairs**2 > _MANY_ITEMS * np.square(support).sum()
    return 2 if is_diverse and n_pairs > _FILLING * (data.n_users + data.n_items) else 1


def default_epsilon(weights: Rows) -> float:
    """The scale at which the logarithm of the median weight is 1, as that of an event is."""
    sample = weights.values[:: len(weights.values) // 20_000 + 1]
    return float(np.median(np.abs(sample)) / (np.e - 1))


def mean_size(weights: Rows) -> float:
    """The mean of the weights, whatever their signs."""
    return float(np.abs(weights.values).mean(dtype=float))


def default_alpha(weights: Rows, n_items: int) -> float:
    """The sparser the data, the more an observed pair must count against the unobserved ones."""
    n_possible = np.count_nonzero(weights.counts()) * np.count_nonzero(weights.support(n_items))
    extra = (n_possible / len(weights.columns) / _DENSE) ** 1.7
    return float(np.clip(extra, 1, _MOST_CONFIDENCE)) / mean_size(weights)


def default_reg_row(weights: Rows, alpha: float) -> float:
    """A penalty in proportion to the mean confidence, and to the patterns that chance makes."""
    return _PENALTY * (1 + alpha * mean_size(weights)) * chance_level(weights)


class IALSTrainer:
    """Solves items and users in turn. Each call continues from the last."""

    def __init__(self, settings: IALSSettings, context: FitContext) -> None:
        self.settings, self.context = settings, context
        f = context.n_factors
        self.sides = context.starting_rows(0.1 / f**0.5, n_learned=f - settings.popularity)
        self.pulls, self.maps = np.full(f, settings.reg_row, float), [None, None]
        if any(context.features):
            weights = observed(context.data)
            counts = weights.counts(), weights.support(context.data.n_items)
            self.maps = FeatureMap.of_sides(context, counts, biased=False)

    def _without_feedback(self, side: int) -> tuple[NDArray, NDArray]:
        """The matrix and the right-hand side of a row that observed nothing."""
        settings, f, fixed = self.settings, self.context.n_factors, self.sides[1 - side]
        base = gram(fixed, self.context.pool)
        base *= settings.c0
        base[range(f), range(f)] += settings.reg_row
        shift = np.zeros(f)
        if settings.p0:
            shift += settings.c0 * settings.p0 * fixed.sum(axis=0, dtype=float)[:f]
        if feature_map := self.maps[side]:
            # Features say only how a row differs from others. What all share keeps its penalty.
            shift -= self.pulls * feature_map.centre
        return base, shift

    def _with_maps(self, scorer: ConfidenceScorer) -> ConfidenceScorer:
        return scorer.changed(**map_fields(self.maps, self.pulls)) if any(self.maps) else scorer

    def __call__(self, data: ArrayTrainset, epochs: Iterable[int]) -> ConfidenceScorer:
        settings, context, sides, f = (
            self.settings,
            self.context,
            self.sides,
            self.context.n_factors,
        )
        by_user = observed(data, settings.epsilon, dtype=context.dtype)
        rows = by_user, by_user.transpose(data.n_items)
        for side in USERS, ITEMS:
            sides[side][rows[side].counts() == 0] = 0  # where it ends, too, unless p0 is set
        scorer = ConfidenceScorer(
            **context.core(sides[USERS], sides[ITEMS], biased=False),
            **ConfidenceScorer.plain_fields(context.data),
            alpha=settings.alpha,
            epsilon=settings.epsilon or 0.0,
            c0=settings.c0,
            p0=settings.p0,
            p1=1.0,
            reg_all=settings.reg_all,
            bases=np.empty((2, f, f)),
            shifts=np.empty((2, f)),
        )
        scorer = self._with_maps(scorer)
        for epoch in epochs:
            for side in ITEMS, USERS:
                if feature_map := self.maps[side]:
                    feature_map.update(epoch, sides[side])
                terms = self._without_feedback(side)
                problems = scorer.problems(rows[side], sides[1 - side], *terms)
                problems = scorer.pulled(problems, side, feature_map and feature_map.means)
                problems.solve(sides[side], settings.solver, context.pool)
        for side in ITEMS, USERS:
            base, scorer.shifts[side] = self._without_feedback(side)
            scorer.bases[side] = base[:f, :f]
        return self._with_maps(scorer)


def train_ials(context: FitContext, settings: IALSSettings) -> Scorer:
    """Trains the factors, and blends them with popularity if the settings ask for that."""
    return train_blended(context, partial(IALSTrainer, settings), settings.popularity)
