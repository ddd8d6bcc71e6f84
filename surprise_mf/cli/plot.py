"""Draws accuracy against time, and learning curves."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from surprise import AlgoBase, Dataset

from ..evaluation.comparison import learning_curves
from ..evaluation.validation import ERROR_MEASURES, is_ranking
from ..io.files import replacing
from .common import ranking_options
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


def series(curve: dict[int, dict[str, float]], measure: str) -> list[float]:
    """One measure along a learning curve."""
    return [scores[measure] for scores in curve.values()]


def draw(
    arguments: Namespace,
    points: list[dict],
    algos: dict[str, AlgoBase],
    data: Dataset,
    cv: Any,
    measures: list[str],
) -> None:
    """One row of panels for the first rating measure, and one for the first ranking measure."""
    groups = ([m for m in measures if is_ranking(m) == ranks] for ranks in (False, True))
    measures, cv = [group[0] for group in groups if group], None if arguments.test else cv
    curves = learning_curves(
        algos, data, measures, cv, arguments.jobs, **ranking_options(arguments)
    )
    figure = Figure(figsize=(11, 3.8 * len(measures)), layout="constrained")
    figure.suptitle(Path(arguments.file or "generated ratings").name, parse_math=False)
    colours = [*colormaps["tab10"].colors, "black", "navy", "darkgoldenrod"]  # type: ignore[attr-defined]
    panels = figure.subplots(len(measures), 2, squeeze=False)
    for measure, (by_time, by_epoch) in zip(measures, panels, strict=True):
        for k, point in enumerate(points):
            name = point["model"]
            style = (
                {"color": colours[k % len(colours)], "marker": _MARKERS[k % 10]}
                if name
                else {"color": "grey", "marker": "."}
            )
            value = point.get(measure, float("nan"))
            by_time.plot(point["fit_time"], value, ls="", ms=8, label=name, **style)
            if name in curves:
                by_epoch.plot(list(curves[name]), series(curves[name], measure), ms=4, **style)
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
            worst_end = max(series(curve, measure)[-1] for curve in curves.values())
            best = min(min(series(curve, measure)) for curve in curves.values())
            top = min(by_epoch.get_ylim()[1], 1.2 * worst_end) + 1e-9
            by_epoch.set_ylim(best - 0.05 * (top - best), top)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right center")
    with replacing(arguments.plot) as file:
        figure.savefig(file, format=image_format(arguments.plot), dpi=110)
