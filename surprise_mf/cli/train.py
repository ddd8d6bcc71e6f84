"""The verbs that read ratings and fit models."""

import inspect
import os
import sys
from argparse import Namespace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import surprise
from surprise import AlgoBase, Dataset
from surprise.model_selection import KFold

from ..data.generate import make_ratings
from ..data.load import load_ratings
from ..evaluation.split import TimeSplit
from ..evaluation.tuning import tune
from ..evaluation.validation import checked_measures, evaluate_all
from ..models import ALS, IALS, MODELS
from ..models.calibration import Calibrated
from ..parameters import integer
from .arguments import LOAD_OPTIONS
from .output import label, print_csv, print_json, print_table, say


def _check_outputs(arguments: Namespace) -> None:
    """Before the work, not after it."""
    for path in filter(None, (getattr(arguments, name, None) for name in ("output", "plot"))):
        if not Path(path).resolve().parent.is_dir():
            raise ValueError(f"cannot write {path}: its folder does not exist.")
        if arguments.file and os.path.exists(path) and os.path.samefile(path, arguments.file):
            raise ValueError(f"{path} holds the ratings. Choose another file to write.")
    if getattr(arguments, "plot", None):
        from .plot import image_format

        image_format(arguments.plot)


def _read(arguments: Namespace) -> tuple[Dataset, dict[str, Any]]:
    """The data and a summary of it, which is also printed."""
    _check_outputs(arguments)
    integer(0, 2**32 - 1)("--seed", arguments.seed)
    if arguments.file is None:
        data = make_ratings(random_state=arguments.seed)
        say("No file given, so these ratings are generated.", arguments.format)
    else:
        data = load_ratings(
            arguments.file, **{name: getattr(arguments, name) for name in LOAD_OPTIONS}
        )
        say(f"Read {arguments.file}: {data.columns}", arguments.format)
    table, (low, high) = data.build_full_trainset().table, data.reader.rating_scale
    times = None
    if table.times is not None:
        ends = float(table.times.min()), float(table.times.max())
        times = [
            str((datetime(1970, 1, 1) + timedelta(seconds=max(end, -6e10))).date()) for end in ends
        ]
    summary = {
        "file": arguments.file,
        "generated": arguments.file is None,
        "columns": data.columns,
        "ratings": len(table),
        "users": len(table.user_ids),
        "items": len(table.item_ids),
        "scale": [low, high],
        "all_same": bool(table.ratings.min() == table.ratings.max()),
        "times": times,
    }
    counts = "{ratings:,} ratings, {users:,} users, {items:,} items".format(**summary)
    span = f"times {' to '.join(times)}" if times else "no times"
    say(f"{counts}, scale {low:g} to {high:g}, {span}", arguments.format)
    return data, summary


def _splitter(arguments: Namespace, n_ratings: int) -> Any:
    if arguments.time_split:
        return TimeSplit(arguments.folds)
    integer(2)("--folds", arguments.folds)
    if arguments.folds > n_ratings:
        raise ValueError(f"{n_ratings} rating(s) are too few for {arguments.folds} folds.")
    return KFold(arguments.folds, random_state=arguments.seed)


def _require_known(names: Any, kinds: list[type]) -> None:
    known = {name: None for kind in kinds for name in inspect.signature(kind).parameters}
    for name in set(names) - set(known):
        raise ValueError(f"there is no parameter {name}. Choose from {', '.join(known)}.")


def _build(kinds: list[type], arguments: Namespace, **more: Any) -> list[AlgoBase]:
    """Each model gets those of the settings that it has."""
    _require_known(dict(arguments.set), kinds)
    settings = {"random_state": arguments.seed, "cache_ratings": True} | more | dict(arguments.set)
    return [
        kind(**{k: v for k, v in settings.items() if k in inspect.signature(kind).parameters})
        for kind in kinds
    ]


def compare(arguments: Namespace) -> None:
    data, summary = _read(arguments)
    kinds: list[type] = [kind for group in arguments.models or [] for kind in group]
    ranks_only = summary["all_same"]  # there is no rating to predict
    kinds = kinds or [k for k in MODELS.values() if issubclass(k, Calibrated) or not ranks_only]
    named = {kind.__name__: kind for kind in kinds}
    if arguments.stock:
        twins = [name for name in ("SVD", "SVDpp") if name in named] or ["SVD"]
        named |= {f"surprise.{name}": getattr(surprise, name) for name in ("BaselineOnly", *twins)}
    default_measures = "rmse,mae," * (not ranks_only) + "ndcg,precision,recall"
    measures = checked_measures((arguments.measures or default_measures).split(","))
    algos, cv = (
        _build(list(named.values()), arguments, verbose=False),
        _splitter(arguments, summary["ratings"]),
    )
    options = measures, arguments.k, arguments.threshold, arguments.jobs
    results = evaluate_all(algos, cv.split(data), *options, arguments.folds * sys.stderr.isatty())

    keys = {measure: f"test_{measure}" for measure in measures} | {
        t: t for t in ("fit_time", "test_time")
    }
    records = [
        {"model": name}
        | {
            label + end: float(f(each[key]))
            for label, key in keys.items()
            for end, f in (("", np.mean), ("_std", np.std))
        }
        for name, each in zip(named, results, strict=True)
    ]
    if arguments.format == "json":
        print_json(
            {"data": summary, "folds": arguments.folds, "k": arguments.k, "results": records}
        )
    elif arguments.format:
        print_csv(list(records[0]), [list(record.values()) for record in records])
    else:
        print(f"\nMean ± deviation over {arguments.folds} folds; times in seconds per fold\n")
        rows = [
            [
                r["model"],
                *(f"{r[m]:.4f} ± {r[m + '_std']:.4f}" for m in measures),
                f"{r['fit_time']:.3f}",
                f"{r['test_time']:.3f}",
            ]
            for r in records
        ]
        print_table(["model", *(label(m, arguments.k) for m in measures), "fit", "test"], rows)
    if arguments.plot:
        from .plot import draw

        draw(
            arguments, records, dict(zip(named, algos, strict=True)), next(cv.split(data)), measures
        )


def _chosen_model(arguments: Namespace, summary: dict) -> type:
    return arguments.model or (IALS if summary["all_same"] else ALS)


def tune_model(arguments: Namespace) -> None:
    data, summary = _read(arguments)
    kind, cv = _chosen_model(arguments, summary), _splitter(arguments, summary["ratings"])
    _require_known(dict(arguments.set + (arguments.range or [])), [kind])
    found = tune(
        kind,
        data,
        dict(arguments.range) if arguments.range else None,
        measure=arguments.measure,
        fixed=dict(arguments.set),
        n_iter=arguments.trials,
        cv=cv,
        k=arguments.k,
        threshold=arguments.threshold,
        n_jobs=arguments.jobs,
        random_state=arguments.seed,
        verbose=sys.stderr.isatty(),
    )
    if arguments.output:
        found.best_estimator.save(arguments.output)

    def as_settings(params: dict) -> str:
        return " ".join(f"--set {name}={value}" for name, value in params.items()) or "the defaults"

    measure, trials = label(found.measure, arguments.k), found.results.to_dict("records")
    rows = [(t["mean"], t["std"], t["fit_time"], as_settings(t["params"])) for t in trials]
    if arguments.format == "json":
        names = "measure", "best_params", "best_score", "test_score", "default_test_score"
        scores = {name: getattr(found, name) for name in names}
        print_json({"data": summary, "model": kind.__name__, **scores, "results": trials})
    elif arguments.format:
        print_csv(
            [found.measure, "std", "fit_time", "parameters"],
            [(*row[:3], row[3].replace("--set ", "")) for row in rows],
        )
    else:
        print(
            f"\nThe best of {len(trials)} candidate(s) for {kind.__name__}, over {arguments.folds} folds\n"
        )
        print_table([measure, "±", "fit", "parameters"], rows[:5])
    say(
        f"\nWinner: {as_settings(found.best_params)}\nOn ratings that the search did not see: "
        f"{measure} {found.test_score:.4f}, against {found.default_test_score:.4f} untuned",
        arguments.format,
    )
    if arguments.plot:
        from .plot import draw

        points = [
            {"model": "" if k else "winner", found.measure: t["mean"], "fit_time": t["fit_time"]}
            for k, t in enumerate(trials)
        ]
        draw(
            arguments,
            points,
            {"winner": found.best_estimator},
            next(cv.split(data)),
            [found.measure],
        )


def fit(arguments: Namespace) -> None:
    data, summary = _read(arguments)
    (model,) = _build([_chosen_model(arguments, summary)], arguments, verbose=sys.stderr.isatty())
    model.fit(data.build_full_trainset()).save(arguments.output)
    saved = {"model": type(model).__name__, "output": arguments.output}
    if arguments.format == "json":
        print_json({"data": summary} | saved)
    elif arguments.format:
        print_csv(list(saved), [list(saved.values())])
    else:
        print("Saved {model} as {output}".format(**saved))
