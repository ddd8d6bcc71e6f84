"""The way from any source to a Table: source -> RawTable -> column roles -> arrays."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..data.table import Table
from . import layouts, sources
from .grid import from_grid
from .options import ROLES, Options
from .raw_table import RawTable, describe, to_table
from .roles import assign_roles, looks_like_grid, named_roles
from .text.decoding import Text, naming


class Loaded(NamedTuple):
    """A source's ratings, which columns they came from in words, and the name of the values."""

    table: Table
    columns: str
    value_name: Any


def _in_memory(source: Any, options: Options) -> RawTable:
    import pandas as pd

    if isinstance(source, list | tuple | np.ndarray) and not len(source):
        raise ValueError("there are no rows.")
    if isinstance(source, list | tuple | np.ndarray):
        first, layout = source[0], options["layout"]
        is_record = isinstance(first, tuple | dict | np.void) and layout != "grid"
        has_words = isinstance(first, list | np.ndarray) and any(isinstance(x, str) for x in first)
        if not (is_record or has_words or layout == "rows"):
            return layouts.from_matrix(source, options)
        if is_record:  # never a grid, however small its numbers
            options.given = options.given | {"layout": layout or "rows"}
        source = pd.DataFrame(list(source) if isinstance(source, tuple) else source)
    if hasattr(source, "tocoo"):
        return layouts.from_matrix(source, options)
    if isinstance(source, pd.DataFrame):
        return sources.from_frame(source, options)
    if hasattr(source, "__arrow_c_stream__") and not isinstance(source, pd.Series):
        return sources.from_arrow(source)
    raise TypeError(
        f"Cannot load ratings from a {type(source).__name__}. Pass a path, a (train, test) pair "
        "of paths, a DataFrame, a list of tuples, a matrix or a surprise.Dataset."
    )


def _is_a_grid(raw_table: RawTable) -> bool:
    if set(named_roles(raw_table.names or ())) - {"user"}:
        return False
    users = (
        [list(map(str, raw_table.row_labels[: len(raw_table.sample[0])]))]
        if raw_table.row_labels
        else []
    )
    return looks_like_grid(users + raw_table.sample, has_header=bool(raw_table.names))


def _convert(raw_table: RawTable, options: Options, name: str) -> Loaded:
    layout, choices = options["layout"], {role: options[role] for role in ROLES}
    if layout in ("lists", "blocks") and not (raw_table.sep or raw_table.described):
        raise ValueError(f"layout={layout!r} is for delimited text files.")
    if layout in ("grid", "blocks") and not raw_table.described:
        raw_table = (from_grid if layout == "grid" else layouts.from_blocks)(raw_table, options)
    if raw_table.described:
        roles = {
            r: k for k, r in enumerate(raw_table.names or ()) if k < 2 or choices[r] is not False
        }
    else:
        if not layout and choices["item"] is None and _is_a_grid(raw_table):
            raise ValueError('this looks like a user by item table. Set layout="grid", or "rows".')
        roles = assign_roles(raw_table.names, raw_table.sample, choices, set(options.words))
        raw_table.id_columns = roles["user"], roles["item"]
    table = to_table(raw_table, roles, options)
    for ids in (table.user_ids, table.item_ids) if layout == "grid" else ():
        if re.fullmatch(r"(grand )?total|sum|average|mean", str(ids.raw[-1]).lower()):
            raise ValueError(f"the grid has a row or column called {ids.raw[-1]!r}. Remove it.")
    options.report(name, raw_table.unit)
    value_name = raw_table.names[roles["rating"]] if raw_table.names and "rating" in roles else ""
    return Loaded(table, describe(raw_table, roles), value_name)


def read_table(source: Any, options: Options) -> Loaded:
    """Reads any one source."""
    if not isinstance(source, str | os.PathLike):
        return _convert(_in_memory(source, options), options, "the table")
    path = Path(source).expanduser()
    with naming(path):
        if path.is_dir() or path.suffix.lower() in (".parquet", ".pq"):
            return _convert(sources.from_arrow(path), options, str(path))
        if re.search(r"\.(xlsx?|ods|zst|7z|tar)(\.gz)?$", path.name.lower()):
            raise ValueError("save it as CSV, or read it with pandas and pass the result.")
        text = Text(path, options["encoding"])
        loaded = _convert(sources.from_text(text, options), options, str(path))
        text.check_words(loaded.table.user_ids.raw, loaded.table.item_ids.raw)
        return loaded
