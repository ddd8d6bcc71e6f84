"""The list of models, which the command line and `load` look names up in."""

import inspect
import textwrap
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from typing_extensions import dataclass_transform

from ..data.dataset import ArrayDataset
from ..io.files import Target
from ..serving import storage
from .model import Model

MODELS: dict[str, type[Model]] = {}
Kind = TypeVar("Kind", bound=type[Model])


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def model(kind: Kind) -> Kind:
    """Makes a class's annotations its parameters, and lists it in MODELS.

    In its docstring, "{shared}" becomes the description of the parameters that it inherits.
    """
    parts = [vars(parent).get("shared_parameters", "") for parent in kind.__mro__]
    shared = textwrap.indent("\n".join(map(inspect.cleandoc, filter(None, parts))), "    ")
    kind.__doc__ = inspect.cleandoc(kind.__doc__ or "").replace("{shared}", shared.lstrip())
    MODELS[kind.__name__] = kind
    return dataclass(eq=False, repr=False)(kind)  # type: ignore[return-value]


def load(path: Target) -> Model:
    """Reads a model that `save` wrote, in this release or an earlier one.

    `path` may also be a binary file object. The file holds no code, and is checked before use. A
    damaged, foreign or newer file raises ValueError.

    Example:
        >>> from surprise_mf import SVD, load, make_ratings
        >>> SVD().fit(make_ratings().build_full_trainset()).save("model.smf")
        >>> best = load("model.smf").recommend(3)
    """
    fitted, header = storage.load(path)
    try:
        parameters = {key: storage.from_json(value) for key, value in header["parameters"].items()}
        parameters["dtype"] = np.dtype(parameters["dtype"]).type
        if fitted.feedback:
            scale = fitted.data.rating_scale
            parameters["feedback"] = [ArrayDataset(t.renumbered(), scale) for t in fitted.feedback]
        loaded = MODELS[header["model"]](**parameters)
        if header["user_based"] is not None:
            loaded.sim_options["user_based"] = header["user_based"]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise storage.damaged(path, error) from error
    loaded.fitted = fitted
    return loaded
