"""Draws accuracy against time, and learning curves."""

import copy
from argparse import Namespace
from pathlib import Path

import numpy as np
from surprise import AlgoBase

from ..evaluation.ranking import RANKING_MEASURES
from ..evaluation.validation import ERROR_MEASURES, evaluate_all
from ..io.files import replacing
from .output import label

try:
    from matplotlib import colormaps, ticker
    from matplotlib.figure import Figure
except ImportError:
    raise ImportError(
        "--plot needs matplotlib, which the plot extra installs: pip install matplotlib"
    ) from None

_MARKERS = "osD^vP<X>*"


def image_format(path: str) -> str:
    suffix = Path(path).suffix.lower()[1:]
    if suffix not in ("png", "svg", "pdf"):
        raise ValueError(f"--plot takes a file name ending in .png, .svg or .pdf, not {path}.")
    return suffix


def _learning_curve(
    algo: AlgoBase, fold: tuple, measures: list[str], arguments: Namespace
) -> tuple[list[int], dict]:
    """Refits with ever more epochs, which works for any model."""
    lengths = np.unique(np.geomspace(1, max(algo.n_epochs, 1), 6).round().astype(int)).tolist()
    shorter = [copy.copy(algo) for _ in lengths]
    for each, n_epochs in zip(shorter, lengths, strict=True):
        each.n_epochs = n_epochs
    results = evaluate_all(
        shorter, [fold], measures, arguments.k, arguments.threshold, arguments.jobs
    )
    return lengths, {m: [result[f"test_{m}"].item() for result in results] for m in measures}


def draw(
    arguments: Namespace,
    points: list[dict],
    algos: dict[str, AlgoBase],
    fold: tuple,
    measures: list[str],
) -> None:
    """One row of panels for the first rating measure, and one for the first ranking measure."""
    groups = ([m for m in measures if (m in RANKING_MEASURES) == ranks] for ranks in (False, True))
    measures = [group[0] for group in groups if group]
    curves = {
        name: _learning_curve(algo, fold, measures, arguments)
        for name, algo in algos.items()
        if hasattr(algo, "n_epochs")
    }
    figure = Figure(figsize=(11, 3.8 * len(measures)), layout="constrained")
    figure.suptitle(Path(arguments.file or "generated ratings").name, parse_math=False)
    colours = [*colormaps["tab10"].colors, "black", "navy", "darkgoldenrod"]  # type: ignore[attr-defined]
    panels = figure.subplots(len(measures), 2, squeeze=False)
    for measure, (by_time, by_epoch) in zip(measures, panels, strict=True):
        for k, point in enumerate(points):
            name = point["model"]
            style = (
                {"color": colours[k], "marker": _MARKERS[k % 10]}
                if name
                else {"color": "grey", "marker": "."}
            )
            by_time.plot(point["fit_time"], point[measure], ls="", ms=8, label=name, **style)
            if name in curves:
                by_epoch.plot(curves[name][0], curves[name][1][measure], ms=4, **style)
        better = "lower" if measure in ERROR_MEASURES else "higher"
        by_time.set_ylabel(f"{label(measure, arguments.k)} ({better} is better)")
        for panel, text in (by_time, "seconds to fit"), (by_epoch, "epochs (first fold)"):
            panel.set(xlabel=text, xscale="log")
            panel.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            panel.xaxis.set_major_formatter("{x:g}")
            panel.xaxis.set_minor_formatter(ticker.NullFormatter())
            panel.grid(alpha=0.3)
        if measure in ERROR_MEASURES and curves:
            # A poor first epoch must not flatten the curves' ends.
            worst_end = max(values[measure][-1] for _, values in curves.values())
            best = min(min(values[measure]) for _, values in curves.values())
            top = min(by_epoch.get_ylim()[1], 1.2 * worst_end) + 1e-9
            by_epoch.set_ylim(best - 0.05 * (top - best), top)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right center")
    with replacing(arguments.plot) as file:
        figure.savefig(file, format=image_format(arguments.plot), dpi=110)
