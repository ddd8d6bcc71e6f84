"""Cross-validation by rating and ranking measures alike."""

import copy
import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from surprise import AlgoBase, Dataset, Trainset, accuracy
from surprise.model_selection.split import get_cv

from ..parameters import one_of, requiring
from .ranking import RANKING_MEASURES, ranking_metrics

ERROR_MEASURES = ("rmse", "mae", "mse")  # lower is better
MEASURES = (*ERROR_MEASURES, "fcp", *RANKING_MEASURES)

check_dataset = requiring("a Dataset, as from load_ratings", lambda data: isinstance(data, Dataset))


def checked_measures(measures: str | Sequence[str]) -> list[str]:
    names = [str(name).lower() for name in ([measures] if isinstance(measures, str) else measures)]
    for name in names:
        one_of(*MEASURES)("A measure", name)
    return names


def evaluate(
    algo: AlgoBase,
    trainset: Trainset,
    testset: list,
    measures: list[str],
    k: int,
    threshold: float | None,
) -> dict[str, float]:
    """Fits a copy of `algo`, and returns its test_ measures, fit_time and test_time."""
    algo = copy.copy(algo)
    started = time.perf_counter()
    algo.fit(trainset)
    fitted = time.perf_counter()
    scores = {}
    if set(measures) & set(RANKING_MEASURES):
        scores = ranking_metrics(algo, testset, k, threshold=threshold)
    predictions = algo.test(testset) if set(measures) - set(RANKING_MEASURES) else []
    times = {"fit_time": fitted - started, "test_time": time.perf_counter() - fitted}
    for name in set(measures) - set(RANKING_MEASURES):
        scores[name] = float(getattr(accuracy, name)(predictions, verbose=False))
    return {f"test_{name}": scores[name] for name in measures} | times


def evaluate_all(
    algos: Sequence[AlgoBase],
    folds: Iterable[tuple[Trainset, list]],
    measures: list[str],
    k: int,
    threshold: float | None,
    n_jobs: int | None,
    progress: int = 0,
) -> list[dict[str, NDArray]]:
    """For each algorithm, each result of `evaluate` by fold. `progress` is the number of folds."""
    tasks: Iterable = (
        delayed(evaluate)(algo, *fold, measures, k, threshold) for fold in folds for algo in algos
    )
    if progress:
        from tqdm import tqdm

        tasks = tqdm(tasks, total=progress * len(algos), unit="fit", leave=False)
    flat = Parallel(n_jobs)(tasks)
    return [
        {key: np.array([result[key] for result in flat[a :: len(algos)]]) for key in flat[0]}
        for a in range(len(algos))
    ]


def cross_validate_ranking(
    algo: AlgoBase,
    data: Dataset,
    measures: Sequence[str] = RANKING_MEASURES,
    cv: Any = None,
    *,
    k: int = 10,
    threshold: float | None = None,
    n_jobs: int | None = 1,
    verbose: bool = False,
) -> dict[str, NDArray]:
    """Like Surprise's `cross_validate`, for the measures of `ranking_metrics` and its own."""
    requiring("a model, such as IALS()", lambda value: isinstance(value, AlgoBase))("algo", algo)
    check_dataset("data", data)
    folds = get_cv(cv).split(data)
    (results,) = evaluate_all([algo], folds, checked_measures(measures), k, threshold, n_jobs)
    if verbose:
        for key, values in results.items():
            print(f"{key:<15}{values.mean():.4f} +/- {values.std():.4f}")
    return results
