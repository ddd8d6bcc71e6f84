"""The compare verb."""

import sys
from argparse import Namespace

import numpy as np
import surprise

from ..evaluation.validation import checked_measures, evaluate_all
from ..models.registry import MODELS
from .common import build_models, read_data, splitter_for
from .output import label, print_csv, print_json, print_table, write


def compare(arguments: Namespace) -> None:
    data, summary = read_data(arguments)
    kinds: list[type] = [kind for group in arguments.models or [] for kind in group]
    ranks_only = summary["all_same"]  # there is no rating to predict
    kinds = kinds or [k for k in MODELS.values() if k.task == "lists" or not ranks_only]
    named = {kind.__name__: kind for kind in kinds}
    if arguments.stock:
        twins = [name for name in ("SVD", "SVDpp") if name in named] or ["SVD"]
        named |= {f"surprise.{name}": getattr(surprise, name) for name in ("BaselineOnly", *twins)}
    default_measures = "rmse,mae," * (not ranks_only) + "ndcg,precision,recall"
    measures = checked_measures((arguments.measures or default_measures).split(","))
    algos, cv = (
        build_models(list(named.values()), arguments, verbose=False),
        splitter_for(arguments, summary["ratings"]),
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
        write(f"\nMean ± deviation over {arguments.folds} folds; times in seconds per fold\n")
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
