"""What the verbs that read ratings share."""

import inspect
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from surprise import AlgoBase, Dataset
from surprise.model_selection import KFold

from .. import (
    BayesianSVD,
    ColdSplit,
    LeaveLastOut,
    NeighborIALS,
    NextSVDpp,
    TimeSplit,
    load_ratings,
    make_ratings,
)
from ..checks import integer
from ..data.table import SIDE_NAMES, USERS
from ..evaluation.validation import ERROR_MEASURES
from ..io.descriptions import read_features
from ..models.registry import MODELS
from .arguments import LOAD_OPTIONS
from .output import say


def _check_outputs(arguments: Namespace, inputs: list[str]) -> None:
    """Before the work, not after it."""
    for path in filter(None, (getattr(arguments, name, None) for name in ("output", "plot"))):
        if not Path(path).resolve().parent.is_dir():
            raise ValueError(f"cannot write {path}: its folder does not exist.")
        for source in filter(os.path.exists, inputs):
            if os.path.exists(path) and os.path.samefile(path, source):
                raise ValueError(
                    f"{path} holds the ratings or features. Choose another file to write."
                )
    if getattr(arguments, "plot", None):
        from .plot import image_format

        image_format(arguments.plot)


def read_data(arguments: Namespace) -> tuple[Dataset, dict[str, Any]]:
    """The data and a summary of it, which is also printed."""
    test = getattr(arguments, "test", None)
    feature_files = arguments.user_features, arguments.item_features
    _check_outputs(arguments, list(filter(None, (arguments.file, test, *feature_files))))
    integer(0, 2**32 - 1)("--seed", arguments.seed)
    if arguments.file is None:
        if test:
            raise ValueError("--test needs a file to train on.")
        data = make_ratings(random_state=arguments.seed)
        say("No file given, so these ratings are generated.", arguments.format)
    else:
        options = {name: getattr(arguments, name) for name in LOAD_OPTIONS}
        data = load_ratings((arguments.file, test) if test else arguments.file, **options)
        say(f"Read {arguments.file}: {data.columns}", arguments.format)
    (low, high), summary = data.reader.rating_scale, data.summary()
    counts = "{ratings:,} ratings, {users:,} users, {items:,} items".format(**summary)
    span = f"times {' to '.join(summary['times'])}" if summary["times"] else "no times"
    span = "in order of time" if arguments.ordered else span
    say(f"{counts}, scale {low:g} to {high:g}, {span}", arguments.format)
    source = {"file": arguments.file, "generated": arguments.file is None, "columns": data.columns}
    return data, source | summary | {"scale": [low, high]}


def read_settings(arguments: Namespace, data: Dataset) -> dict[str, Any]:
    """The models' parameters from --set, and from the files of features."""
    settings, paths = dict(arguments.set), (arguments.user_features, arguments.item_features)
    for side, (role, path) in enumerate(zip(SIDE_NAMES, paths, strict=True)):
        if path:
            ids = data.first_table().user_ids if side == USERS else data.first_table().item_ids
            frame = read_features(
                path, role, ids, encoding=arguments.encoding, bad_rows=arguments.bad_rows
            )
            columns = ", ".join(map(repr, frame.columns))
            say(
                f"Read {path}: {role} = {frame.index.name!r}, features = {columns}",
                arguments.format,
            )
            settings[f"{role}_features"] = frame
    return settings


def splitter_for(arguments: Namespace, n_ratings: int) -> Any:
    """The splitter that the options ask for."""
    if arguments.time_split:
        return TimeSplit(arguments.folds)
    if arguments.leave_last_out is not None:
        return LeaveLastOut(arguments.leave_last_out)
    if arguments.cold_split:
        return ColdSplit(arguments.cold_split, arguments.folds, random_state=arguments.seed)
    integer(2)("--folds", arguments.folds)
    if arguments.folds > n_ratings:
        raise ValueError(f"{n_ratings} rating(s) are too few for {arguments.folds} folds.")
    return KFold(arguments.folds, random_state=arguments.seed)


def ranking_options(arguments: Namespace) -> dict[str, Any]:
    """The keyword arguments that say how lists are scored."""
    names = "k", "threshold", "unknown_users", "include_seen"
    options = {name: getattr(arguments, name) for name in names}
    # Models without features know no held-out user, and must be scored on the same ones.
    cold = {"items": {"candidates": "new"}, "users": {"unknown_users": "include"}}
    return options | cold.get(arguments.cold_split, {})


def require_known(names: Any, kinds: list[type]) -> None:
    known = {name: None for kind in kinds for name in inspect.signature(kind).parameters}
    for name in set(names) - set(known):
        if name in ("user_features", "item_features"):
            able = ", ".join(
                key for key, kind in MODELS.items() if name in kind.__dataclass_fields__
            )
            raise ValueError(f"only these models take features: {able}.")
        raise ValueError(f"there is no parameter {name}. Choose from {', '.join(known)}.")


def build_models(kinds: list[type], given: dict, seed: int, **more: Any) -> list[AlgoBase]:
    """Each model gets those of the settings that it has."""
    require_known(given, kinds)
    settings = {"random_state": seed, "cache_ratings": True} | more | given
    return [
        kind(**{k: v for k, v in settings.items() if k in inspect.signature(kind).parameters})
        for kind in kinds
    ]


def chosen_model(arguments: Namespace, summary: dict) -> type:
    """The model that was named, or else the best one for the purpose."""
    for_ratings = (
        arguments.purpose == "ratings"
        or str(getattr(arguments, "measure", "")).lower() in ERROR_MEASURES
    )
    if for_ratings and summary["all_same"] and not arguments.model:
        raise ValueError("every rating is the same, so there is no rating to predict.")
    for_lists = NextSVDpp if arguments.purpose == "next" else NeighborIALS
    return arguments.model or (BayesianSVD if for_ratings else for_lists)
