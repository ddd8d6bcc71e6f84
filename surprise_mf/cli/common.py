"""What the verbs that read ratings share."""

import inspect
import os
from argparse import Namespace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from surprise import AlgoBase, Dataset
from surprise.model_selection import KFold

from ..data.generate import make_ratings
from ..evaluation.split import TimeSplit
from ..io.load import load_ratings
from ..models.als import ALS
from ..models.ials import IALS
from ..parameters import integer
from .arguments import LOAD_OPTIONS
from .output import say


def _check_outputs(arguments: Namespace) -> None:
    """Before the work, not after it."""
    for path in filter(None, (getattr(arguments, name, None) for name in ("output", "plot"))):
        if not Path(path).resolve().parent.is_dir():
            raise ValueError(f"cannot write {path}: its folder does not exist.")
        if all(map(os.path.exists, (path, arguments.file or ""))) and os.path.samefile(
            path, arguments.file
        ):
            raise ValueError(f"{path} holds the ratings. Choose another file to write.")
    if getattr(arguments, "plot", None):
        from .plot import image_format

        image_format(arguments.plot)


def read_data(arguments: Namespace) -> tuple[Dataset, dict[str, Any]]:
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


def splitter_for(arguments: Namespace, n_ratings: int) -> Any:
    if arguments.time_split:
        return TimeSplit(arguments.folds)
    integer(2)("--folds", arguments.folds)
    if arguments.folds > n_ratings:
        raise ValueError(f"{n_ratings} rating(s) are too few for {arguments.folds} folds.")
    return KFold(arguments.folds, random_state=arguments.seed)


def require_known(names: Any, kinds: list[type]) -> None:
    known = {name: None for kind in kinds for name in inspect.signature(kind).parameters}
    for name in set(names) - set(known):
        raise ValueError(f"there is no parameter {name}. Choose from {', '.join(known)}.")


def build_models(kinds: list[type], arguments: Namespace, **more: Any) -> list[AlgoBase]:
    """Each model gets those of the settings that it has."""
    require_known(dict(arguments.set), kinds)
    settings = {"random_state": arguments.seed, "cache_ratings": True} | more | dict(arguments.set)
    return [
        kind(**{k: v for k, v in settings.items() if k in inspect.signature(kind).parameters})
        for kind in kinds
    ]


def chosen_model(arguments: Namespace, summary: dict) -> type:
    return arguments.model or (IALS if summary["all_same"] else ALS)
