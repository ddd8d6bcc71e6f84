"""Parameter search by any rating or ranking measure."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from surprise import AlgoBase, Dataset
from surprise.model_selection import KFold
from surprise.utils import get_rng

from ..data.dataset import ArrayDataset
from ..data.table import Table
from ..parameters import fraction, integer, is_integer, optional, requiring
from .ranges import DEFAULT_TRIALS, draw_candidates
from .split import TimeSplit
from .validation import ERROR_MEASURES, check_dataset, checked_measures, evaluate_all

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Tuning:
    measure: str
    best_params: dict[str, Any]
    best_score: float  # in the search, and so a little flattering
    test_score: float  # on ratings that the search did not see
    default_test_score: float  # the same, without tuning
    best_estimator: AlgoBase = field(repr=False)  # fitted on all the data
    results: "pd.DataFrame" = field(repr=False)  # one row per candidate, best first


def _hold_out(
    data: Dataset, cv: Any, test_size: float, rng: np.random.RandomState
) -> tuple[list, list]:
    """Raw ratings to search on, and those kept from the search."""
    if hasattr(data, "folds_files"):
        train_file, test_file = data.folds_files[0]
        return data.read_ratings(train_file), data.read_ratings(test_file)
    if isinstance(cv, TimeSplit):
        return next(TimeSplit(1, test_size).split_raw(data))
    rows = data.raw_ratings
    is_held = rng.permutation(len(rows)) < test_size * len(rows)
    if is_held.all():
        raise ValueError(
            f"test_size={test_size} of {len(rows)} rating(s) leaves none to search on."
        )
    return [rows[k] for k in np.flatnonzero(~is_held)], [rows[k] for k in np.flatnonzero(is_held)]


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
    n_jobs: int | None = 1,
    random_state: int | np.random.RandomState | None = 0,
    verbose: bool = False,
) -> Tuning:
    """Cross-validates candidates on part of the data, and tests the winner on the rest.

    Args:
        param_grid: A list of values or a SciPy distribution for each parameter. By default,
            built-in ranges, with the model's defaults as one candidate.
        measure: Any rating or ranking measure. By default ndcg for ranking models, else rmse.
        fixed: Parameters that every candidate gets.
        n_iter: The most candidates to try. By default the whole of your grid, or else 20.
        cv: A number of folds or a splitter. With a TimeSplit, the latest ratings are held out.
        test_size: The share held out. Predefined files hold out their first test file instead.
    """
    import pandas as pd

    if not (isinstance(algo_class, type) and issubclass(algo_class, AlgoBase)):
        raise TypeError(f"tune takes a model's class, such as SVD, not {algo_class!r}.")
    (measure,) = checked_measures(
        measure or ("ndcg" if getattr(algo_class, "task", "") == "lists" else "rmse")
    )
    optional(integer(1))("n_iter", n_iter)
    fraction("test_size", test_size)
    check_dataset("data", data)
    optional(requiring("a dict", lambda grid: isinstance(grid, Mapping)))("param_grid", param_grid)
    if both := set(param_grid or {}) & set(fixed or {}):
        raise ValueError(f"{', '.join(both)} cannot be both searched and fixed.")
    rng, fixed = get_rng(random_state), dict(fixed or {})
    searched, held = _hold_out(data, cv, test_size, rng)
    search_data = ArrayDataset(Table.from_raw_ratings(searched), data.reader.rating_scale)
    trainset = search_data.build_full_trainset()

    if param_grid is None:
        if not hasattr(algo_class, "ranges"):
            raise ValueError(f"{algo_class.__name__} has no built-in ranges. Pass param_grid.")
        ranges = algo_class.ranges(trainset)
        ranges = {name: values for name, values in ranges.items() if name not in fixed}
        count = n_iter or DEFAULT_TRIALS
        candidates = [{}, *draw_candidates(ranges, count, rng)][:count]
    else:
        candidates = draw_candidates(param_grid, n_iter, rng)
    if "random_state" in inspect.signature(algo_class).parameters:
        fixed.setdefault("random_state", int(rng.randint(2**31)))
    algos = [algo_class(**fixed | candidate) for candidate in candidates]
    cv = 3 if cv is None else cv
    if is_integer(cv):
        integer(2, len(searched))("cv", cv)
        cv = KFold(cv, random_state=rng)
    progress = cv.get_n_folds() if verbose else 0
    scores = evaluate_all(algos, cv.split(search_data), [measure], k, threshold, n_jobs, progress)

    key = f"test_{measure}"
    results = pd.DataFrame(
        {
            "params": candidates,
            "mean": [each[key].mean() for each in scores],
            "std": [each[key].std() for each in scores],
            "fit_time": [each["fit_time"].mean() for each in scores],
        }
    ).sort_values("mean", ascending=measure in ERROR_MEASURES, kind="stable")
    best = results.index[0]
    last_fold = [(trainset, search_data.construct_testset(held))]
    tuned, untuned = evaluate_all(
        [algos[best], algo_class(**fixed)], last_fold, [measure], k, threshold, n_jobs
    )
    return Tuning(
        measure,
        candidates[best],
        float(scores[best][key].mean()),
        tuned[key].item(),
        untuned[key].item(),
        algos[best].fit(search_data.construct_trainset(searched + held)),
        results.reset_index(drop=True),
    )
