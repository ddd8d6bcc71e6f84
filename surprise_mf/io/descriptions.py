"""Reads the tables that describe users or items: their titles, or their features."""

import os
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.ids import UNKNOWN, Ids, values_of
from .options import NO_VALUE, Options
from .roles import TOTAL, is_number, is_row_number, named_roles, position


def _id_column(names: list, sample: list[list[str]], role: str, is_known: Callable) -> list[int]:
    """The position of the ids, followed by those of the other columns that say something."""
    # pandas writes its index first or last and without a name, whether it has ids or row numbers.
    others = [k for k, name in enumerate(names) if not is_row_number(name)] or [0]
    # Ids are known, and recur less than codes do.
    fits = [sum(map(is_known, set(cells))) / len(set(cells)) ** 0.5 for cells in sample]
    named = named_roles(names).get(role) or [k for k in others if str(names[k]).lower() == "id"]
    place = max(named or range(len(names)), key=lambda k: fits[k] * (1 + (k == others[0]) / 5))
    return [place, *(k for k in others if k != place)]


def _frame(source: Any, role: str, ids: Ids, **reading: Any) -> Any:
    """Any source as a DataFrame, indexed by its ids."""
    import pandas as pd

    from .cells import join_ids, read_ids
    from .sources import naming, parts_of

    def is_known(cell: str) -> bool:
        return ids.find(cell.removesuffix(".0")) != UNKNOWN

    options = Options(reading | {"layout": "rows", "is_known": is_known})
    frames: list = []
    with naming(source):
        for part in parts_of(source, options):
            names = part.names or [f"column {k}" for k in range(part.width)]
            if not frames:
                places = _id_column(names, part.sample, role, is_known)
                wanted = [names[k] for k in places]
            else:
                places = [position("table", name, names, 0) for name in wanted]
            (codes, distinct), faults = read_ids(part.column(places[0], None), bool(part.sep))
            numbers, raws = join_ids([distinct], bool(part.sep))
            cells = {
                k: values_of(part.column(place, None)) for k, place in enumerate(places[1:], 1)
            }
            frame = pd.DataFrame(cells, Ids(raws).take(numbers[codes]))
            is_kept = np.ones(len(codes), bool)
            for problem, is_wrong in faults.items():
                for row in np.flatnonzero(is_wrong):
                    options.damaged(part.places[row], f": the {role} {problem}", part.unit)
                is_kept &= ~is_wrong
            is_kept[-1] &= not re.fullmatch(TOTAL, last := str(frame.index[-1])) or is_known(last)
            frames.append((frame.map(str.strip) if part.sep else frame)[is_kept])
            if part.check_text:
                part.check_text([*frame.index, *frame.to_numpy().ravel()])
        if not frames:
            raise ValueError("there are no rows.")
    options.report(source, part.unit)
    labels = [str(name) or f"column {k}" for k, name in enumerate(wanted)]
    return pd.concat(frames).set_axis(labels[1:], axis=1).rename_axis(labels[0])


def _one_row_each(name: str, frame: Any) -> Any:
    """Merges the rows of an id that has one for each of its tags."""
    import pandas as pd

    groups = frame.groupby(frame.index.to_flat_index(), sort=False, dropna=False)
    merged = groups.first()
    for label, column in frame.items():
        distinct = column.explode().dropna().groupby(level=0, sort=False, observed=True).unique()
        if (several := distinct.index[distinct.map(len) > 1]).empty:
            continue
        are_numbers = (
            column.dtype.name != "category" and column.dropna().astype(str).map(is_number).all()
        )
        if are_numbers and not re.search("(?i)id$|tag|genre|categor", str(label)):
            raise ValueError(
                f"{name} has the id {several.tolist()[0]!r} twice, with different numbers for "
                f"{label!r}. Keep one row, or drop that column."
            )
        merged[label] = pd.Series(distinct.map(list), dtype=object).reindex(merged.index)
    return merged


def check_matches(name: str, raws: Any, ids: Ids) -> None:
    """Says so if few of a table's ids are among those of the ratings."""
    count = len(set(ids.find_all(values_of(raws)).tolist()) - {UNKNOWN})
    if 0 < count < min(len(ids), len(set(raws))) / 2:
        message = f"Only {count:,} of the ids in {name} are among the {len(ids):,} with ratings."
        warnings.warn(f"{message} Check that both use the same ids.", stacklevel=2)


def read_features(source: Any, role: str, ids: Ids, **reading: Any) -> Any:
    """A DataFrame with one row for each id. One of pandas is already indexed by its ids."""
    frame = source
    if not hasattr(source, "iloc"):
        frame = _frame(source, role, ids, **reading)
        frame = frame.mask(
            frame.map(
                lambda cell: (
                    isinstance(cell, str) and (not cell or cell in NO_VALUE - {"None", "none"})
                )
            )
        )
    if frame.index.has_duplicates and frame.columns.is_unique:
        frame = _one_row_each(f"{role}_features", frame)
    return frame


def read_titles(path: str | os.PathLike, ids: Ids, **reading: Any) -> dict:
    """The titles by the ids' own spelling, from the column so named or else the first with text.

    A missing title does little harm, so damaged rows are passed over with a warning.
    """
    frame = _frame(path, "item", ids, keeps_rest=True, bad_rows="skip", **reading)
    named = [k for k in frame if re.search(r"(?i)(title|name)\W*$", k)]
    named.sort(key=lambda name: ("title" not in name.lower(), len(name)))
    worded = [k for k, cells in frame.items() if not cells[:300].astype(str).map(is_number).all()]
    titles = (
        frame[[*named, *worded, *frame][0]].dropna()
        if frame.shape[1]
        else frame.index[:0].to_series()
    )
    inner = ids.find_all(titles.index.tolist()).tolist()
    if max(inner, default=UNKNOWN) == UNKNOWN:
        raise ValueError(f"{path} has a title for none of the model's items. Check its id column.")
    check_matches(str(path), titles.index, ids)
    return {
        ids[k]: str(title) for k, title in zip(inner, titles, strict=True) if k >= 0 and title != ""
    }
