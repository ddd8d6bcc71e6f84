"""Parameter search by any rating or ranking measure."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from surprise import AlgoBase, Dataset
from surprise.model_selection import KFold, PredefinedKFold, ShuffleSplit
from surprise.utils import get_rng

from ..checks import fraction, integer, is_integer, optional, requiring
from ..data.dataset import ArrayDataset, meaning_of
from ..data.table import Table
from ..data.trainset import ArrayTrainset
from .ranges import DEFAULT_TRIALS, draw_candidates
from .ranking import Protocol
from .split import Splitter, check_dataset
from .validation import ERROR_MEASURES, by_fold, checked_measures, evaluate_all, folds_for

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Tuning:
    """What `tune` found.

    Attributes:
        measure: The measure that was searched by.
        best_params: The winning candidate.
        best_score: Its score in the search, which flatters it a little.
        test_score: Its score on ratings that the search did not see.
        default_test_score: The same score without tuning.
        best_estimator: The winner, fitted on all the data.
        results: A DataFrame with a row for each candidate, best first.
    """

    measure: str
    best_params: dict[str, Any]
    best_score: float
    test_score: float
    default_test_score: float
    best_estimator: AlgoBase = field(repr=False)
    results: "pd.DataFrame" = field(repr=False)


def _hold_out(data: Dataset, cv: Any, test_size: float, rng: np.random.RandomState) -> Any:
    """The splitter whose first testset is kept from the search."""
    if hasattr(data, "folds_files") or isinstance(cv, PredefinedKFold):
        return PredefinedKFold()
    if isinstance(cv, Splitter):
        return cv.holding_out(test_size)
    if (1 - test_size) * len(data.raw_ratings) < 2:
        raise ValueError(f"test_size={test_size} leaves too few ratings to search on.")
    return ShuffleSplit(1, test_size, random_state=rng)


def _all_ratings(data: Dataset) -> list:
    if hasattr(data, "folds_files"):
        return [row for file in data.folds_files[0] for row in data.read_ratings(file)]
    return list(data.raw_ratings)


def tune(
    algo_class: type[AlgoBase],
    data: Dataset,
    param_grid: Mapping | None = None,
    *,
    measure: str | None = None,
    fixed: Mapping | None = None,
    n_iter: int | None = None,
    cv: Any = 3,
    test_size: float = 0.2,
    k: int = 10,
    threshold: float | None = None,
    unknown_users: str = "exclude",
    include_seen: bool = False,
    candidates: Any = None,
    n_jobs: int | None = 1,
    random_state: int | np.random.RandomState | None = 0,
    verbose: bool = False,
) -> Tuning:
    """Cross-validates candidates on part of the data, and tests the winner on the rest.

    Args:
        algo_class: A model's class, such as SVD. Stock algorithms need a `param_grid`.
        data: A dataset, as from `load_ratings`.
        param_grid: A list of values or a SciPy distribution for each parameter. By default,
            built-in ranges, with the model's defaults as one candidate.
        measure: Any rating or ranking measure. By default ndcg for ranking models, else rmse.
        fixed: Parameters that every candidate gets.
        n_iter: The most candidates to try. By default the whole of your grid, or else 20.
        cv: A number of folds or a splitter. A splitter by time also holds out by time. Default: 3.
        test_size: The share that is held out. Data that is split into files holds out its first
            test file instead, and searches within its first training file. Default: 0.2.
        k, threshold, unknown_users, include_seen, candidates: As in `ranking_metrics`.
        n_jobs: The number of joblib workers, or -1 for one on each core. Default: 1.
        random_state: Seeds the split, the candidates and the models. Default: 0.
        verbose: Whether to show progress. Default: False.

    Example:
        >>> from surprise_mf import ALS, make_ratings, tune
        >>> found = tune(ALS, make_ratings(300, 200), {"n_factors": [3, 15]})
        >>> model, honest_score = found.best_estimator, found.test_score
    """
    import pandas as pd

    if not (isinstance(algo_class, type) and issubclass(algo_class, AlgoBase)):
        raise TypeError(f"tune takes a model's class, such as SVD, not {algo_class!r}.")
    measure = measure or ("ndcg" if getattr(algo_class, "task", "") == "lists" else "rmse")
    integer(1)("k", k)
    protocol = Protocol(k, threshold, unknown_users, include_seen, candidates)
    (measure,), protocol = checked_measures(measure, protocol)
    optional(integer(1))("n_iter", n_iter)
    fraction("test_size", test_size)
    check_dataset("data", data)
    optional(requiring("a dict", lambda grid: isinstance(grid, Mapping)))("param_grid", param_grid)
    if both := set(param_grid or {}) & set(fixed or {}):
        raise ValueError(f"{', '.join(both)} cannot be both searched and fixed.")
    rng, fixed = get_rng(random_state), dict(fixed or {})
    meaning = meaning_of(data)
    last_fold = next(folds_for([algo_class], data, _hold_out(data, cv, test_size, rng), [measure]))
    trainset = ArrayTrainset.of(last_fold[0])

    if param_grid is None:
        if not hasattr(algo_class, "ranges"):
            raise ValueError(f"{algo_class.__name__} has no built-in ranges. Pass param_grid.")
        ranges = algo_class.ranges(trainset)
        ranges = {name: values for name, values in ranges.items() if name not in fixed}
        count = n_iter or DEFAULT_TRIALS
        tried = [{}, *draw_candidates(ranges, count, rng)][:count]
    else:
        tried = draw_candidates(param_grid, n_iter, rng)
    if "random_state" in inspect.signature(algo_class).parameters:
        fixed.setdefault("random_state", int(rng.randint(2**31)))
    algos = [algo_class(**fixed | candidate) for candidate in tried]
    cv = 3 if cv is None or isinstance(cv, PredefinedKFold) else cv
    if is_integer(cv):
        integer(2, trainset.n_ratings)("cv", cv)
        cv = KFold(cv, random_state=rng)
    folds = folds_for([algo_class], ArrayDataset(trainset.table, *meaning), cv, [measure])
    tasks = [(algo, [measure]) for algo in algos]
    scores = list(map(by_fold, evaluate_all(tasks, folds, protocol, n_jobs, verbose)))

    key = f"test_{measure}"
    results = pd.DataFrame(
        {
            "params": tried,
            "mean": [each[key].mean() for each in scores],
            "std": [each[key].std() for each in scores],
            "fit_time": [each["fit_time"].mean() for each in scores],
        }
    ).sort_values("mean", ascending=measure in ERROR_MEASURES, kind="stable")
    best = results.index[0]
    tasks = [tasks[best], (algo_class(**fixed), [measure])]
    tuned, untuned = map(by_fold, evaluate_all(tasks, [last_fold], protocol, n_jobs))
    return Tuning(
        measure,
        tried[best],
        float(scores[best][key].mean()),
        tuned[key].item(),
        untuned[key].item(),
        algos[best].fit(ArrayTrainset(Table.from_raw_ratings(_all_ratings(data)), *meaning)),
        results.reset_index(drop=True),
    )
