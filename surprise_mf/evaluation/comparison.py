"""Compares models on the same folds, and says how sure the result is."""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from surprise import AlgoBase, Dataset

from ..data.dataset import KeepsTimes
from ..models.most_popular import MostPopular
from ..models.trending import Trending
from .baselines import BiasBaseline
from .ranking import Protocol
from .validation import (
    ERROR_MEASURES,
    Outcome,
    by_fold,
    check_model,
    checked_measures,
    evaluate_all,
    folds_for,
    is_ranking,
)


class Lead(NamedTuple):
    """The best two models by one measure. `p_value` is None where there is too little to test."""

    best: str
    next: str
    p_value: float | None

    @property
    def is_clear(self) -> bool:
        """Whether a paired test separates the two at the 5% level."""
        return self.p_value is not None and self.p_value < 0.05


@dataclass
class Comparison:
    """What `compare` found.

    Attributes:
        measures: The names of the measures.
        results: A dict for each model. For a measure m it has m (the mean over the folds), m_std
            (their deviation), and m_low and m_high (a 95% interval). It also has fit_time,
            test_time, n_users and n_unknown_users. `pandas.DataFrame(results)` makes a table.
        leads: The best two models by each measure, and whether the best is clearly ahead.
    """

    measures: list[str]
    results: list[dict[str, Any]] = field(repr=False)
    leads: dict[str, Lead]


Influences = tuple[NDArray, NDArray]  # the units' numbers, and how far each moves a measure


def _totals(units: NDArray, values: NDArray) -> Influences:
    present = np.flatnonzero(np.bincount(units))
    return present, np.bincount(units, values)[present]


def _influences(outcomes: list[Outcome], measure: str, numbers: dict[Any, int]) -> Influences:
    """How far each user moves the measure. Their squares add up to its variance.

    A user's ratings are not independent, so the user is the unit. For a measure that is no mean
    over users, each fold is one. `numbers` gives a unit the same number for every model.
    """
    parts = []
    for k, each in enumerate(outcomes):
        units, *rest = each.by_user.get(measure, ([k], [each.scores[f"test_{measure}"]], [1]))
        parts.append((np.fromiter(map(numbers.__getitem__, units), int), *rest))
    numbered, sums, sizes = map(np.concatenate, zip(*parts, strict=True))
    mean = sums.sum() / sizes.sum()
    scale = sizes.sum() * (2 * mean**0.5 or 1 if measure == "rmse" else 1)
    return _totals(numbered, (sums - mean * sizes) / scale)


def _standard_error(influences: NDArray) -> float:
    return (np.square(influences).sum() * len(influences) / (len(influences) - 1)).item() ** 0.5


def _summary(outcomes: list[Outcome], influences: dict[str, Influences]) -> dict[str, Any]:
    from scipy.special import stdtrit

    summary: dict[str, Any] = {}
    for key, values in by_fold(outcomes).items():
        name, mean = key.removeprefix("test_") if key != "test_time" else key, float(values.mean())
        summary |= {name: mean, f"{name}_std": float(values.std())}
        if name in influences and len(units := influences[name][1]) > 1:
            margin = float(stdtrit(len(units) - 1, 0.975)) * _standard_error(units)
            summary |= {f"{name}_low": mean - margin, f"{name}_high": mean + margin}
    return summary


def _lead(measure: str, means: dict[str, float], influences: dict[str, dict]) -> Lead:
    from scipy.special import stdtr

    best, second = sorted(means, key=means.__getitem__, reverse=measure not in ERROR_MEASURES)[:2]
    (units, a), (others, b) = influences[best][measure], influences[second][measure]
    gaps = _totals(np.append(units, others), np.append(a, -b))[1]
    if len(gaps) < 2:
        return Lead(best, second, None)
    if np.isclose(means[best], means[second], rtol=1e-5, atol=0):
        return Lead(best, second, 1.0)  # rounding can favour one side for every user
    distance = abs(means[best] - means[second]) / (_standard_error(gaps) + 1e-12)
    return Lead(best, second, float(2 * stdtr(len(gaps) - 1, -distance)))


def _has_times(data: Dataset) -> bool:
    times = data.first_table().times if isinstance(data, KeepsTimes) else None
    return times is not None and not np.isnan(times).any()


def compare(
    algos: Mapping[str, AlgoBase] | Sequence[AlgoBase],
    data: Dataset,
    measures: Sequence[str] = ("rmse", "mae", "ndcg", "precision", "recall"),
    cv: Any = None,
    *,
    n_jobs: int | None = 1,
    verbose: bool = False,
    **ranking: Any,
) -> Comparison:
    """Cross-validates models on the same folds, beside the baselines that they should beat.

    Ranking measures add MostPopular and, on data with times, Trending. Rating measures add the mean
    and the bias baseline.

    Args:
        algos: A list of models, or a dict of them by name.
        data, cv, n_jobs: As in `cross_validate_ranking`.
        measures: Rating or ranking measures. Default: rmse, mae, ndcg, precision and recall.
        verbose: Whether to show progress. Default: False.
        ranking: Options of `ranking_metrics`, such as k and threshold.

    Example:
        >>> from surprise_mf import ALS, SVD, compare, make_ratings
        >>> found = compare([ALS(), SVD()], make_ratings(300, 200), ["rmse"], cv=3)
        >>> best, is_clear = found.leads["rmse"].best, found.leads["rmse"].is_clear
    """
    keys, protocol = checked_measures(measures, Protocol(**ranking))
    named = algos if isinstance(algos, Mapping) else {type(algo).__name__: algo for algo in algos}
    for algo in named.values():
        check_model("Each of algos", algo)
    if len(named) < len(algos):
        raise ValueError("Two of the models have the same class. Pass a dict that names each.")
    tasks = {name: (algo, keys) for name, algo in named.items()}
    for_lists = [key for key in keys if is_ranking(key)]
    if for_ratings := [key for key in keys if key not in for_lists]:
        tasks.setdefault("the mean", (BiasBaseline(0), [k for k in for_ratings if k != "fcp"]))
        tasks.setdefault("bias baseline", (BiasBaseline(), for_ratings))
    if for_lists and not any(type(algo) is MostPopular for algo in named.values()):
        tasks.setdefault("MostPopular", (MostPopular(), for_lists))
    if (
        for_lists
        and _has_times(data)
        and not any(type(algo) is Trending for algo in named.values())
    ):
        tasks.setdefault("Trending", (Trending(), for_lists))
    folds = folds_for(named.values(), data, cv, keys)
    outcomes = dict(
        zip(tasks, evaluate_all([*tasks.values()], folds, protocol, n_jobs, verbose), strict=True)
    )
    numbers: dict[Any, int] = defaultdict(count().__next__)
    influences = {
        name: {m: _influences(outcomes[name], m, numbers) for m in tasks[name][1]} for name in tasks
    }
    results: list[dict] = [
        {"model": name} | _summary(outcomes[name], influences[name]) for name in tasks
    ]
    means = {key: {each["model"]: each[key] for each in results if key in each} for key in keys}
    leads = {key: _lead(key, means[key], influences) for key in keys if len(means[key]) > 1}
    return Comparison(keys, results, leads)


def learning_curves(
    algos: Mapping[str, AlgoBase],
    data: Dataset,
    measures: list[str],
    cv: Any,
    n_jobs: int | None,
    **ranking: Any,
) -> dict[str, dict[int, dict[str, float]]]:
    """For each model that has epochs, its measures on the first fold after ever more of them."""
    keys, protocol = checked_measures(measures, Protocol(**ranking))
    shorter = {}
    for name, algo in algos.items():
        if getattr(algo, "n_epochs", 0):
            for n_epochs in np.unique(
                np.geomspace(1, algo.n_epochs, 6).round().astype(int)
            ).tolist():
                shorter[name, n_epochs] = copy.copy(algo)
                shorter[name, n_epochs].n_epochs = n_epochs
    fold = next(folds_for(algos.values(), data, cv, keys))
    outcomes = evaluate_all([(algo, keys) for algo in shorter.values()], [fold], protocol, n_jobs)
    curves: dict[str, dict[int, dict[str, float]]] = defaultdict(dict)
    for (name, n_epochs), (outcome,) in zip(shorter, outcomes, strict=True):
        curves[name][n_epochs] = {key: outcome.scores[f"test_{key}"] for key in keys}
    return dict(curves)
