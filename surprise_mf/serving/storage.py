"""The saved-model file: an archive of arrays, one of which holds a JSON header."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.features import Encoding
from ..data.ids import Ids
from ..data.rows import Rows
from ..data.trainset import ArrayTrainset
from ..data.values import KINDS
from ..io.archive import read_archive, write_archive
from ..io.files import replacing
from ..scoring.fitted import Fitted, all_finite
from ..scoring.scorer import Scorer
from .migrations import migrate

FORMAT = 4


def _as_json(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    raise TypeError(
        f"Cannot save {value!r}, a {type(value).__name__}. Ids must be strings, numbers or tuples "
        "of them. surprise.dump can pickle a model with other ids."
    )


def as_tuples(value: Any) -> Any:
    """A value from JSON, with every list turned back into a tuple."""
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value


def _require(holds: Any, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def save(fitted: Fitted, path: str | os.PathLike, about: dict[str, Any]) -> None:
    """Writes the value, and in its header the entries of `about`, which describe the model."""
    try:
        fitted.check(values=True)
    except ValueError as error:
        raise ValueError(f"The model was changed after fitting: {error}.") from None
    scorer, data, arrays, values = fitted.scorer, fitted.data, {}, {}
    for attribute, storage in scorer.storage.items():
        if not storage.axes:
            values[storage.name] = getattr(scorer, attribute)
        elif (array := getattr(scorer, attribute)) is not None:
            arrays[storage.name] = np.ascontiguousarray(array)
    tables = [(data.ids, data.by_user)]
    tables += [((t.user_ids, t.item_ids), t.by_user(t.ratings)) for t in fitted.feedback]
    for k, (_, rows) in enumerate(tables):
        arrays |= {f"table{k}_{name}": array for name, array in rows._asdict().items()}
    if (times := data.timestamps) is not None:
        arrays["table0_times"] = times
    header = {
        "surprise_mf": FORMAT,
        **about,
        "scorer": scorer.kind,
        "values": values,
        "report": fitted.report,
        "features": fitted.encodings,
        "rating_scale": list(fitted.trainset.rating_scale),
        "kind": data.kind,
        "ids": [[side.raw for side in ids] for ids, _ in tables],
    }
    text = json.dumps(header, default=_as_json, separators=(",", ":"))
    with replacing(path) as file:
        write_archive(file, arrays | {"header": np.frombuffer(text.encode(), np.uint8)})


def _read_table(
    arrays: dict[str, NDArray], k: int, raw_ids: list, meaning: tuple[tuple, Any]
) -> ArrayTrainset:
    users, items = (
        Ids(list(map(as_tuples, raw)) if list in set(map(type, raw)) else raw) for raw in raw_ids
    )
    _require(all(len(ids.index) == len(ids) for ids in (users, items)), "an id is repeated")
    rows = starts, columns, values = Rows(*(arrays[f"table{k}_{name}"] for name in Rows._fields))
    typed = starts.dtype == np.int64 and columns.dtype == np.intc and values.dtype in ("f4", "f8")
    shaped = starts.shape == (len(users) + 1,) and columns.shape == values.shape == (starts[-1],)
    _require(typed and shaped, "its ratings have the wrong type or shape")
    in_range = starts[0] == 0 <= columns.min(initial=0) and columns.max(initial=-1) < len(items)
    _require(in_range and rows.counts().min(initial=0) >= 0, "its ratings point outside the model")
    _require(all_finite(values), "its ratings are not finite")
    if (times := arrays.get(f"table{k}_times")) is not None:
        _require(times.shape == values.shape and times.dtype in ("u4", "f8"), "its times are wrong")
    return ArrayTrainset.from_rows((users, items), rows, *meaning, times=times)


def _read_value(header: dict[str, Any], arrays: dict[str, NDArray]) -> Fitted:
    scale, kind = tuple(header["rating_scale"]), Scorer.kinds[header["scorer"]]
    _require(len(scale) == 2 and float(scale[0]) <= float(scale[1]), "its scale is out of order")
    _require(header["kind"] in (*KINDS, None), "the kind of its values is unknown")
    meaning = scale, header["kind"]
    data, *further = (_read_table(arrays, k, ids, meaning) for k, ids in enumerate(header["ids"]))
    fields: dict[str, Any] = {
        attribute: arrays[name] if axes else dtype(header["values"][name])
        for attribute, (name, axes, dtype, optional) in kind.storage.items()
        if name in arrays or not optional
    }
    users, items = (
        each and Encoding.from_json(each) for each in header.get("features", [None] * 2)
    )
    feedback, report = [each.table for each in further], dict(header["report"])
    fitted = Fitted(kind(**fields), data, data, feedback, report, (users, items))
    fitted.check(values=True)
    return fitted


def damaged(path: str | os.PathLike, error: Exception) -> ValueError:
    """The error for a file that cannot be read, given what went wrong with it."""
    cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
    return ValueError(
        f"{path} is not a surprise_mf model file, or is truncated or damaged: {cause}."
    )


def load(path: str | os.PathLike) -> tuple[Fitted, dict[str, Any]]:
    """The value in a file of any format so far, and its header."""
    with Path(path).expanduser().open("rb") as file:
        try:
            arrays, is_sealed = read_archive(file)
            header = json.loads(arrays["header"].tobytes())
            version = header["surprise_mf"]
            if version <= FORMAT:
                _require(version in range(1, FORMAT + 1), f"there is no format {version}")
                _require(is_sealed or version == 1, "it fails its checksum")
                header = migrate(header, arrays)
                return _read_value(header, arrays), header
        except MemoryError:
            raise
        # Damaged bytes make zipfile, NumPy and json raise nearly every kind of error.
        except Exception as error:
            raise damaged(path, error) from error
    raise ValueError(
        f"{path} has the newer format {version}, and this release reads up to {FORMAT}. "
        "Upgrade surprise_mf."
    )
