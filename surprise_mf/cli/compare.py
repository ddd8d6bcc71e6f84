"""The compare verb."""

import sys
from argparse import Namespace

import surprise

from ..evaluation.comparison import Comparison, compare
from ..models.registry import MODELS
from .common import build_models, ranking_options, read_data, read_settings, splitter_for
from .output import columns_of, label, print_csv, print_json, print_table, say, write


def _print_results(found: Comparison, arguments: Namespace, n_folds: int) -> None:
    def cell(result: dict, measure: str) -> str:
        if f"{measure}_high" in result:
            return f"{result[measure]:.4f} ± {result[f'{measure}_high'] - result[measure]:.4f}"
        return f"{result[measure]:.4f}" if measure in result else ""

    write(f"\nMean over {n_folds} fold(s) ± its 95% interval; times in seconds per fold\n")
    header = ["model", *(label(m, arguments.k) for m in found.measures), "fit", "test"]
    rows = [
        [
            r["model"],
            *(cell(r, m) for m in found.measures),
            f"{r['fit_time']:.3f}",
            f"{r['test_time']:.3f}",
        ]
        for r in found.results
    ]
    print_table(columns_of(header, rows))
    write("")


def _say_verdicts(found: Comparison, arguments: Namespace) -> None:
    for measure, lead in found.leads.items():
        test = (
            "too little to test" if lead.p_value is None else f"paired test, p = {lead.p_value:.2g}"
        )
        how = "clearly" if lead.is_clear else "not clearly"
        name = label(measure, arguments.k)
        say(f"{name}: {lead.best} is {how} ahead of {lead.next} ({test}).", arguments.format)
    ranked = found.results[0]
    if ranked.get("n_unknown_users"):
        is_left_out = ranking_options(arguments)["unknown_users"] == "exclude"
        fate = "left out" if is_left_out else "scored on the popular list"
        say(
            f"Lists were scored for {ranked['n_users']:,.0f} users per fold. "
            f"{ranked['n_unknown_users']:,.0f} users with no training data were {fate}.",
            arguments.format,
        )


def compare_models(arguments: Namespace) -> None:
    """Cross-validates the chosen models, or all that suit the data."""
    data, summary = read_data(arguments)
    kinds: list[type] = [kind for group in arguments.models or [] for kind in group]
    ranks_only = summary["all_same"]  # there is no rating to predict
    is_by_time = arguments.time_split or arguments.leave_last_out
    suited = (k for k in MODELS.values() if is_by_time or not k.needs_order)
    kinds = kinds or [k for k in suited if k.task == "lists" or not ranks_only]
    named = {kind.__name__: kind for kind in kinds}
    if arguments.stock:
        shared = [name for name in ("SVD", "SVDpp") if name in named] or ["SVD"]
        named |= {f"surprise.{name}": getattr(surprise, name) for name in ("BaselineOnly", *shared)}
    measures = (
        arguments.measures or "rmse,mae," * (not ranks_only) + "ndcg,precision,recall"
    ).split(",")
    settings = read_settings(arguments, data)
    models = build_models([*named.values()], settings, arguments.seed, verbose=False)
    algos = dict(zip(named, models, strict=True))
    cv = None if arguments.test else splitter_for(arguments, summary["ratings"])
    options = {"n_jobs": arguments.jobs, "verbose": sys.stderr.isatty()} | ranking_options(
        arguments
    )
    found, n_folds = compare(algos, data, measures, cv, **options), cv.get_n_folds() if cv else 1

    if arguments.format == "json":
        leads = {m: lead._asdict() | {"is_clear": lead.is_clear} for m, lead in found.leads.items()}
        about = {"data": summary, "folds": n_folds, "k": arguments.k}
        print_json(about | {"results": found.results, "leads": leads})
    elif arguments.format:
        header = list(found.results[0])
        print_csv({key: [result.get(key, "") for result in found.results] for key in header})
    else:
        _print_results(found, arguments, n_folds)
    _say_verdicts(found, arguments)
    if arguments.plot:
        from .plot import draw

        draw(arguments, found.results, algos, data, cv, found.measures)
