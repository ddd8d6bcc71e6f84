"""The form that every source is brought into, and its conversion to a Table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..checks import MAX_RATINGS, require_memory
from ..data.dates import Ambiguous, TimeParser
from ..data.ids import Ids
from ..data.table import Table
from ..kernels.threads import ThreadPool
from .cells import BadCells, join_ids, read_ids, read_ratings, read_times
from .options import ROLES, Options

Block = tuple[list[pa.ChunkedArray], Any]  # columns, and each row's line or label


@dataclass
class RawTable:
    """Columns of cells. `read(positions)` yields those columns, a block of rows at a time."""

    names: list | None
    sample: list[list[str]]  # the first cells of each column, as text
    read: Callable[[list[int]], Iterable[Block]]
    unit: str = "row"  # or "line", in a text file
    sep: str = ""
    labels: dict[int, Sequence] = field(default_factory=dict)  # for columns that hold their codes
    id_columns: tuple[int, ...] = ()  # set before `read`, for sources that treat ids specially
    row_labels: list | None = None  # a DataFrame's index, if it is more than row numbers
    described: str = ""  # where the roles came from, if not from `names`


def as_text(values: Any) -> list[str]:
    """Python values as the cells of a file, with a missing one empty."""
    return [
        "" if value is None or str(value) in ("nan", "<NA>", "NaT") else str(value)
        for value in values
    ]


def _extended(array: NDArray | None, more: NDArray) -> NDArray:
    """Grows in place where it can. Joining parts at the end would need the memory twice."""
    if array is None:
        return more.copy()
    array = array.astype(np.promote_types(array.dtype, more.dtype), copy=False)
    array.resize(len(array) + len(more), refcheck=False)
    array[-len(more) :] = more
    return array


def _attempt(reader: Callable, column: pa.ChunkedArray) -> Any:
    try:
        return reader(column)
    except (BadCells, Ambiguous) as fault:
        return fault


def to_table(raw_table: RawTable, roles: dict[str, int], options: Options) -> Table:
    """Reads the columns that have roles, less the rows that hold no rating or are skipped."""
    is_text = raw_table.unit == "line"
    parser = TimeParser(options["time_unit"], options["dayfirst"], options["yearfirst"])
    ratings = options["decimal"], options.words, options.markers, raw_table.sep == ";"
    readers = {
        "rating": lambda column: read_ratings(column, *ratings),
        "user": partial(read_ids, is_file_text=is_text),
        "item": partial(read_ids, is_file_text=is_text),
        "timestamp": partial(read_times, parser=parser),
    }
    order = [role for role in readers if role in roles]

    def convert(columns: list, places: Any, pool: ThreadPool) -> list:
        while len(places):
            results = pool.map(
                _attempt, [(readers[r], c) for r, c in zip(order, columns, strict=True)]
            )
            faults = [(k, fault) for k, fault in enumerate(results) if isinstance(fault, Exception)]
            if not faults:
                return results
            k, fault = faults[0]
            wrong, problem = fault.args
            row = int(wrong if isinstance(fault, Ambiguous) else wrong.argmax())
            where = "" if raw_table.described else f", field {roles[order[k]] + 1}"
            said = f"{where}: the {order[k]} {columns[k][row].as_py()!r:.60} {problem}"
            if isinstance(fault, Ambiguous):
                raise ValueError(f"{raw_table.unit} {places[row]}{said}.")
            places = np.asarray(places) if isinstance(places, range) else places
            for place in places[wrong] if problem else ():
                options.damaged(place, said, raw_table.unit)
            columns, places = [column.filter(~wrong) for column in columns], places[~wrong]
        return []

    arrays: dict[str, NDArray] = {}
    distinct: dict[str, list] = {"user": [], "item": []}
    with ThreadPool(None) as pool:
        for columns, places in raw_table.read([roles[role] for role in order]):
            count = len(arrays.get("user", ())) + len(places)
            if count > MAX_RATINGS:
                raise ValueError(f"there are more ratings than the limit of {MAX_RATINGS:,}.")
            require_memory(8 * count, "Loading these ratings", "Load a sample of them.")
            for role, result in zip(order, convert(columns, places, pool), strict=False):
                if role in distinct:
                    distinct[role].append((len(result[0]), result[1]))
                arrays[role] = _extended(
                    arrays.get(role), result[0] if role in distinct else result
                )
            del columns, places  # before the next block is read
    if not arrays:
        raise ValueError("there are no rows with a rating.")
    ids = []
    for role in distinct:
        found = join_ids(arrays[role], distinct[role], is_text)
        labels = raw_table.labels.get(roles[role])
        ids.append(found if labels is None else Ids([labels[code] for code in found.raw]))
    pa.default_memory_pool().release_unused()
    values = arrays["rating"] if "rating" in roles else np.ones(len(arrays["user"]), np.float32)
    return Table(ids[0], ids[1], arrays["user"], arrays["item"], values, arrays.get("timestamp"))


def describe(raw_table: RawTable, roles: dict[str, int]) -> str:
    """Which column took which role, and which were left out, in words."""
    if raw_table.described:
        return raw_table.described
    shown = [
        repr(raw_table.names[k]) if raw_table.names else f"column {k}"
        for k in range(len(raw_table.sample))
    ]
    text = ", ".join(f"{role} = {shown[roles[role]]}" for role in ROLES if role in roles)
    left_out = ", ".join(name for k, name in enumerate(shown) if k not in roles.values())
    ones = "" if "rating" in roles else "; every rating is 1"
    return f"{text}{ones}; left out: {left_out}" if left_out else text + ones
