"""Cross-validation by rating and ranking measures alike."""

import copy
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from surprise import AlgoBase, Dataset, accuracy

from ..checks import one_of, requiring
from .measures import concordant_share
from .ranking import RANKING_MEASURES, Protocol, score_lists
from .split import Fold, folds_of

ERROR_MEASURES = ("rmse", "mae", "mse")  # lower is better
MEASURES = (*ERROR_MEASURES, "fcp", *RANKING_MEASURES)
check_model = requiring("a model, such as IALS()", lambda value: isinstance(value, AlgoBase))


def is_ranking(measure: str) -> bool:
    """Whether a measure, such as "ndcg" or "ndcg@5", scores lists."""
    return measure.partition("@")[0] in RANKING_MEASURES


def checked_measures(
    measures: str | Sequence[str], protocol: Protocol
) -> tuple[list[str], Protocol]:
    """The keys that these measures have in results, and a protocol with every cut-off named."""
    names = [str(name).lower() for name in ([measures] if isinstance(measures, str) else measures)]
    named = [re.fullmatch(r"(.*)@(\d+)", name) for name in names]
    for name, with_k in zip(names, named, strict=True):
        one_of(*(RANKING_MEASURES if with_k else MEASURES))(
            "A measure", with_k[1] if with_k else name
        )
    cutoffs = protocol.cutoffs
    if any(named):
        protocol = replace(protocol, k=sorted({*cutoffs, *(int(m[2]) for m in named if m)}))
    keys = (
        protocol.key(name, k) if name in RANKING_MEASURES else name
        for name in names
        for k in cutoffs
    )
    return list(dict.fromkeys(keys)), protocol


def folds_for(algos: Iterable, data: Dataset, cv: Any, measures: list[str]) -> Iterator[Fold]:
    """The folds on which to take these measures of these models, or of their classes."""
    are_implicit = all(getattr(algo, "task", "") == "lists" for algo in algos)
    return folds_of(data, cv, without_zeros=are_implicit and all(map(is_ranking, measures)))


class Outcome(NamedTuple):
    """One fold's results. `by_user` has, for a measure, the users with their totals and counts."""

    scores: dict[str, float]
    by_user: dict[str, tuple[list, NDArray, NDArray]]


def evaluate(algo: AlgoBase, fold: Fold, measures: list[str], protocol: Protocol) -> Outcome:
    """Fits a copy of `algo`, and returns its test_ measures, fit_time and test_time."""
    algo, (trainset, testset), started = copy.copy(algo), fold, time.perf_counter()
    algo.fit(trainset)
    fitted = time.perf_counter()
    ranked = score_lists(algo, testset, protocol) if any(map(is_ranking, measures)) else None
    predictions = [] if all(map(is_ranking, measures)) else algo.test(testset)
    scores = {"fit_time": fitted - started, "test_time": time.perf_counter() - fitted}
    found: dict[str, float] = {}
    by_user: dict[str, Any] = {}
    if ranked:
        found = ranked.overall
        by_user = {name: (ranked.uids, v, np.ones(len(v))) for name, v in ranked.per_user.items()}
        scores |= {name: found[name] for name in ("n_users", "n_unknown_users")}
    if predictions:
        uids: dict = {}
        users = np.array([uids.setdefault(p[0], len(uids)) for p in predictions])
        ratings, estimates = (np.array([p[k] for p in predictions], float) for k in (2, 3))
        errors = np.abs(estimates - ratings)
        for name, power in ("rmse", 2), ("mse", 2), ("mae", 1):
            by_user[name] = list(uids), np.bincount(users, errors**power), np.bincount(users)
        found |= {name: float(np.mean(errors**power)) for name, power in (("mse", 2), ("mae", 1))}
        found["rmse"] = float(np.sqrt(found["mse"]))
        if "fcp" in measures:
            found["fcp"] = concordant_share(users, ratings, estimates)
    by_user = {name: by_user[name] for name in measures if name in by_user}
    return Outcome({f"test_{name}": found[name] for name in measures} | scores, by_user)


def evaluate_all(
    tasks: Sequence[tuple[AlgoBase, list[str]]],
    folds: Iterable[Fold],
    protocol: Protocol,
    n_jobs: int | None,
    verbose: bool = False,
) -> list[list[Outcome]]:
    """For each pair of an algorithm and its measures, the outcome of each fold."""
    calls: Iterable = (
        delayed(evaluate)(algo, fold, measures, protocol)
        for fold in folds
        for algo, measures in tasks
    )
    if verbose:
        from tqdm import tqdm

        calls = iter(tqdm(calls, unit=" fits", leave=False))
    flat = Parallel(n_jobs)(calls)
    return [flat[k :: len(tasks)] for k in range(len(tasks))]


def by_fold(outcomes: list[Outcome]) -> dict[str, NDArray]:
    """Each score, as an array with an entry for each fold."""
    return {key: np.array([each.scores[key] for each in outcomes]) for key in outcomes[0].scores}


def cross_validate_ranking(
    algo: AlgoBase,
    data: Dataset,
    measures: Sequence[str] = RANKING_MEASURES,
    cv: Any = None,
    *,
    k: int | Sequence[int] = 10,
    threshold: float | None = None,
    unknown_users: str = "exclude",
    include_seen: bool = False,
    candidates: Any = None,
    n_jobs: int | None = 1,
    verbose: bool = False,
) -> dict[str, NDArray]:
    """Like Surprise's `cross_validate`, but for ranking measures too.

    Before a random split, the repeats of a pair are put together, so that they all land on the same
    side. Returns an array over the folds for each of test_<measure>, fit_time, test_time, n_users
    and n_unknown_users.

    Args:
        algo: Any Surprise algorithm. Copies of it are fitted.
        data: A dataset, as from `load_ratings`.
        measures: Any of `ranking_metrics`, and rmse, mae, mse or fcp. Default: all ranking ones.
        cv: A number of folds or any splitter. Default: 5, or the data's own pairs of files.
        k, threshold, unknown_users, include_seen, candidates: As in `ranking_metrics`.
        n_jobs: The number of joblib workers, or -1 for one on each core. Default: 1.
        verbose: Whether to print the means. Default: False.

    Example:
        >>> from surprise_mf import IALS, cross_validate_ranking, make_ratings
        >>> ndcg = cross_validate_ranking(IALS(), make_ratings(), ["ndcg"], cv=3)["test_ndcg"]
    """
    check_model("algo", algo)
    protocol = Protocol(k, threshold, unknown_users, include_seen, candidates)
    keys, protocol = checked_measures(measures, protocol)
    folds = folds_for([algo], data, cv, keys)
    results = by_fold(evaluate_all([(algo, keys)], folds, protocol, n_jobs)[0])
    if verbose:
        for key, values in results.items():
            print(f"{key:<18}{values.mean():.4f} +/- {values.std():.4f}")
    return results


def _no_such_measure(name: str) -> NoReturn:
    advice = " For ranking measures, use surprise_mf.cross_validate_ranking or tune." * is_ranking(
        name
    )
    raise AttributeError(f"module 'surprise.accuracy' has no attribute {name!r}.{advice}")


# Stock cross_validate looks a measure up in this module, so only the error that it raises changes.
vars(accuracy).setdefault("__getattr__", _no_such_measure)
