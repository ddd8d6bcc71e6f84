"""The saved-model file: an archive of arrays, one of which holds a JSON header."""

import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from ..data.features import Encoding
from ..data.ids import Ids
from ..data.rows import Rows
from ..data.trainset import ArrayTrainset
from ..data.values import KINDS
from ..io.archive import read_archive, write_archive
from ..io.files import Target, reading, writing
from ..scoring.fitted import Fitted, all_finite
from ..scoring.scorer import Scorer
from .migrations import migrate

FORMAT = 5
# The kinds of id that JSON lacks: each one's type, and how it is written as text and read again.
_TAGGED: dict[str, tuple[type, Callable, Callable]] = {
    "$uuid": (UUID, str, UUID),
    "$bytes": (bytes, bytes.hex, bytes.fromhex),
    "$decimal": (Decimal, str, Decimal),
}


def _as_json(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    for tag, (kind, write, _) in _TAGGED.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    raise TypeError(
        f"Cannot save {value!r}, a {type(value).__name__}. Ids must be strings, numbers, UUIDs, "
        "bytes or tuples of them. surprise.dump can pickle a model with other ids."
    )


def from_json(value: Any) -> Any:
    """An id or a parameter as it was before `_as_json`. Every list was a tuple."""
    if isinstance(value, dict):
        ((tag, text),) = value.items()
        return _TAGGED[tag][2](text)
    return tuple(map(from_json, value)) if isinstance(value, list) else value


def _require(holds: Any, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def save(fitted: Fitted, path: Target, about: dict[str, Any]) -> None:
    """Writes the value, and in its header the entries of `about`, which describe the model."""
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
    if fitted.user_texts:
        arrays |= {f"user_texts_{k}": v for k, v in fitted.user_texts._asdict().items()}
    header = {
        "surprise_mf": FORMAT,
        **about,
        "scorer": scorer.kind,
        "values": values,
        "report": fitted.report,
        "features": fitted.encodings,
        "folded_features": [[*key, cells] for key, cells in data.folded_features.items()],
        "rating_scale": list(fitted.trainset.rating_scale),
        "kind": data.kind,
        "ids": [[side.raw for side in ids] for ids, _ in tables],
    }
    text = json.dumps(header, default=_as_json, separators=(",", ":"))
    try:  # whatever is written must load
        _read_value(json.loads(text), arrays)
    except ValueError as error:
        raise ValueError(
            f"The model was changed after fitting, or cannot be saved: {error}."
        ) from None
    with writing(path) as file:
        write_archive(file, arrays | {"header": np.frombuffer(text.encode(), np.uint8)})


def _read_rows(arrays: dict[str, NDArray], name: str, n_columns: int) -> Rows:
    rows = starts, columns, values = Rows(*(arrays[f"{name}_{part}"] for part in Rows._fields))
    typed = starts.dtype == np.int64 and columns.dtype == np.intc and values.dtype in ("f4", "f8")
    shaped = starts.ndim == 1 and columns.shape == values.shape == (starts[-1],)
    _require(typed and shaped, f"{name} has the wrong type or shape")
    in_range = starts[0] == 0 <= columns.min(initial=0) and columns.max(initial=-1) < n_columns
    _require(in_range and rows.counts().min(initial=0) >= 0, f"{name} points outside the model")
    _require(all_finite(values), f"{name} is not finite")
    return rows


def _read_table(
    arrays: dict[str, NDArray], k: int, raw_ids: list, meaning: tuple[tuple, Any]
) -> ArrayTrainset:
    users, items = (
        Ids(list(map(from_json, raw)) if {list, dict} & set(map(type, raw)) else raw)
        for raw in raw_ids
    )
    _require(all(len(ids.index) == len(ids) for ids in (users, items)), "an id is repeated")
    rows = _read_rows(arrays, f"table{k}", len(items))
    _require(rows.n_rows == len(users), "its ratings have the wrong shape")
    if (times := arrays.get(f"table{k}_times")) is not None:
        _require(
            times.shape == rows.values.shape and times.dtype in ("u4", "f8"), "its times are wrong"
        )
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
    data.folded_features = {
        (side, from_json(raw)): dict(cells) for side, raw, cells in header["folded_features"]
    }
    _require(
        all(raw in data.ids[side].index for side, raw in data.folded_features), "an id is lost"
    )
    if "user_texts_starts" in arrays:
        return fitted._replace(user_texts=_read_rows(arrays, "user_texts", len(users.groups)))
    return fitted


def damaged(path: Target, error: Exception) -> ValueError:
    """The error for a file that cannot be read, given what went wrong with it."""
    cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
    return ValueError(
        f"{path} is not a surprise_mf model file, or is truncated or damaged: {cause}."
    )


def load(path: Target) -> tuple[Fitted, dict[str, Any]]:
    """The value in a file of any format so far, and its header."""
    with reading(path) as file:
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
