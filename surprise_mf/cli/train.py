"""The verbs that end in one fitted model."""

import sys
from argparse import Namespace
from dataclasses import replace

from .. import load, tune
from ..checks import integer, optional
from ..evaluation.validation import ERROR_MEASURES
from .common import (
    build_models,
    chosen_model,
    ranking_options,
    read_data,
    read_settings,
    require_known,
    splitter_for,
)
from .output import columns_of, label, print_csv, print_json, print_table, say, write


def tune_model(arguments: Namespace) -> None:
    data, summary = read_data(arguments)
    kind, cv = chosen_model(arguments, summary), splitter_for(arguments, summary["ratings"])
    settings = read_settings(arguments, data)
    require_known(settings | dict(arguments.range or []), [kind])
    optional(integer(1))("--trials", arguments.trials)
    if summary["all_same"] and str(arguments.measure).lower() in ERROR_MEASURES:
        raise ValueError("every rating is the same, so choose a ranking --measure such as ndcg.")
    found = tune(
        kind,
        data,
        dict(arguments.range) if arguments.range else None,
        measure=arguments.measure,
        fixed=settings,
        n_iter=arguments.trials,
        cv=cv,
        **ranking_options(arguments),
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
        rows = [(*row[:3], row[3].replace("--set ", "")) for row in rows]
        print_csv(columns_of([found.measure, "std", "fit_time", "parameters"], rows))
    else:
        write(
            f"\nThe best of {len(trials)} candidate(s) for {kind.__name__}, "
            f"over {cv.get_n_folds()} fold(s)\n"
        )
        print_table(columns_of([measure, "±", "fit", "parameters"], rows[:5]))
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
            data,
            cv,
            [found.measure],
        )


def fit(arguments: Namespace) -> None:
    data, summary = read_data(arguments)
    settings = read_settings(arguments, data)
    earlier = load(arguments.start_from) if arguments.start_from else None
    if earlier and not arguments.model:  # it keeps its own settings
        require_known(settings, [type(earlier)])
        model = replace(earlier, **settings)
    else:
        (model,) = build_models(
            [chosen_model(arguments, summary)],
            settings,
            arguments.seed,
            verbose=sys.stderr.isatty(),
        )
    model.fit(data.build_full_trainset(), start_from=earlier).save(arguments.output)
    saved = {"model": type(model).__name__, "output": arguments.output}
    if arguments.format == "json":
        print_json({"data": summary} | saved)
    elif arguments.format:
        print_csv({name: [value] for name, value in saved.items()})
    else:
        write("Saved {model} as {output}".format(**saved))
