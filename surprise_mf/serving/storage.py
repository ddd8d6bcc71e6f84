"""The saved-model file: an uncompressed .npz of arrays, one of which holds a JSON header."""

import json
import os
import zipfile
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..data.dataset import ArrayDataset
from ..data.ids import Ids
from ..data.rows import Rows
from ..data.trainset import ArrayTrainset
from .files import replacing

if TYPE_CHECKING:
    from ..models.base import Model

FORMAT = 1
_KINDS = {"float64": np.float64, "int64": np.int64, "list": np.float64}


def all_finite(array: Any) -> bool:
    """Without a temporary as large as the array."""
    return not np.size(array) or bool(np.isfinite(np.min(array)) and np.isfinite(np.max(array)))


def _as_json(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    raise TypeError(
        f"Cannot save {value!r}, a {type(value).__name__}. Ids must be strings, numbers or tuples "
        "of them. surprise.dump can pickle a model with other ids."
    )


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _require(holds: Any, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def _check_arrays(model: "Model", data: ArrayTrainset, arrays: Any) -> dict[str, NDArray]:
    """The model's arrays, if their types and shapes agree with each other and with `data`."""
    sizes = {"users": data.n_users, "items": data.n_items, "factors": model.n_factors, "sides": 2}
    sizes["unknowns"] = model.n_factors + model.biased
    checked = {}
    for name, layout in model._layout().items():
        axes, array = layout.split(), np.asarray(arrays[name])
        dtype = _KINDS[axes.pop()] if axes[-1] in _KINDS else model.dtype
        _require(array.ndim == len(axes) and array.dtype == dtype, f"{name} has the wrong type")
        shape = tuple(sizes.setdefault(axis, n) for axis, n in zip(axes, array.shape, strict=True))
        _require(array.shape == shape, f"{name} has shape {array.shape}, not {shape}")
        _require(all_finite(array), f"{name} is not finite")
        checked[name] = np.asarray(array, order="C")
    _require(
        all(sizes.get(axis, 1) for axis in ("slots", "factor_slots", "bins")), "it has no days"
    )
    return checked


def save(model: "Model", path: str | os.PathLike) -> None:
    data = model._fitted_data
    if model._is_customized():
        raise TypeError(
            f"{type(model).__name__} predicts with its own code, which a model file cannot hold. "
            "Use surprise.dump instead."
        )
    kind = next(c for c in type(model).__mro__ if c.__module__.startswith("surprise_mf."))
    parameters = {field.name: getattr(model, field.name) for field in fields(kind)}
    parameters["dtype"] = np.dtype(model.dtype).name
    parameters.pop("feedback", None)
    if isinstance(model.random_state, np.random.RandomState):
        parameters["random_state"] = None
    try:
        arrays = _check_arrays(model, data, vars(model))
    except ValueError as error:
        raise ValueError(f"The model was changed after fitting: {error}.") from None
    tables = [(data.ids, data.by_user)]
    tables += [((t.user_ids, t.item_ids), t.by_user(t.ratings)) for t in model._feedback]
    for k, (_, rows) in enumerate(tables):
        arrays |= {f"table{k}_{name}": array for name, array in rows._asdict().items()}
    header = {
        "surprise_mf": FORMAT,
        "model": kind.__name__,
        "parameters": parameters,
        "user_based": bool(model.sim_options["user_based"]),
        "timed": model._timed,
        "rating_scale": list(model.trainset.rating_scale),
        "ids": [[side.raw for side in ids] for ids, _ in tables],
    }
    text = json.dumps(header, default=_as_json, separators=(",", ":"))
    arrays["header"] = np.frombuffer(text.encode(), np.uint8)
    with replacing(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def _read_table(arrays: Any, k: int, raw_ids: list, scale: tuple) -> ArrayTrainset:
    users, items = (
        Ids(list(map(_tuples, raw)) if list in set(map(type, raw)) else raw) for raw in raw_ids
    )
    _require(all(len(ids.index) == len(ids) for ids in (users, items)), "an id is repeated")
    rows = starts, columns, values = Rows(*(arrays[f"table{k}_{name}"] for name in Rows._fields))
    typed = starts.dtype == np.int64 and columns.dtype == np.intc and values.dtype in ("f4", "f8")
    shaped = starts.shape == (len(users) + 1,) and columns.shape == values.shape == (starts[-1],)
    _require(typed and shaped, "its ratings have the wrong type or shape")
    in_range = starts[0] == starts.min() == 0 <= columns.min() and columns.max() < len(items)
    _require(in_range and rows.counts().min() >= 0, "its ratings point outside the model")
    _require(all_finite(values), "its ratings are not finite")
    return ArrayTrainset.from_rows((users, items), rows, scale)


def _read_model(header: dict, arrays: Any, kinds: dict[str, type["Model"]]) -> "Model":
    scale = tuple(header["rating_scale"])
    _require(len(scale) == 2 and float(scale[0]) <= float(scale[1]), "its scale is out of order")
    data, *further = (_read_table(arrays, k, ids, scale) for k, ids in enumerate(header["ids"]))
    parameters = {name: _tuples(value) for name, value in header["parameters"].items()}
    parameters["dtype"] = np.dtype(parameters["dtype"]).type
    if further:
        parameters["feedback"] = [ArrayDataset(kind.table.renumbered(), scale) for kind in further]
    model = kinds[header["model"]](**parameters)
    model.sim_options["user_based"] = header["user_based"]
    model._timed, model._feedback = bool(header["timed"]), [kind.table for kind in further]
    for name, array in _check_arrays(model, data, arrays).items():
        as_python = not array.ndim or model._layout()[name].endswith("list")
        setattr(model, name, array.tolist() if as_python else array)
    model.trainset = model._fitted = data
    model._room = {}
    return model


def load(path: str | os.PathLike, kinds: dict[str, type["Model"]]) -> "Model":
    with Path(path).expanduser().open("rb") as file:
        try:
            arrays: Any = np.lib.npyio.NpzFile(file)
            stored = all(
                entry.compress_type == zipfile.ZIP_STORED for entry in arrays.zip.infolist()
            )
            _require(stored and "header" in arrays, "it is some other archive")
            header = json.loads(arrays["header"].tobytes())
            version = header["surprise_mf"]
            if version <= FORMAT:
                _require(version == FORMAT, f"there is no format {version}")
                return _read_model(header, arrays, kinds)
        # Damaged bytes make zipfile, NumPy and json raise nearly every kind of error.
        except Exception as error:
            cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{path} is not a surprise_mf model file, or is truncated or damaged: {cause}."
            ) from error
    raise ValueError(
        f"{path} has the newer format {version}, and this release reads {FORMAT}. "
        "Upgrade surprise_mf."
    )
