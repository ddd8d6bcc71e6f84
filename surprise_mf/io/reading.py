"""The one way from any source to ratings: parts of Arrow columns -> their roles -> arrays."""

import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..checks import MAX_RATINGS, require_memory
from ..data.dates import TimeParser
from ..data.ids import Ids, values_of
from ..data.numbers import Ambiguous
from ..data.table import SIDE_NAMES, Table, narrowed
from ..kernels.threads import ThreadPool
from .cells import Faults, join_ids, read_ids, read_ratings, read_times
from .layouts import laid_out
from .options import NO_VALUE, ROLES, Options
from .raw_table import RawTable, as_text
from .roles import TOTAL, assign_roles, describe
from .sources import naming, parts_of


class Loaded(NamedTuple):
    """A source's ratings, which columns they came from in words, and the name of the values."""

    table: Table
    columns: str
    value_name: Any


def _extended(array: NDArray | None, more: NDArray) -> NDArray:
    """Grows in place where it can. Joining parts at the end would need the memory twice."""
    if array is None:
        return more.copy()
    array = array.astype(np.promote_types(array.dtype, more.dtype), copy=False)
    array.resize(len(array) + len(more), refcheck=False)
    array[len(array) - len(more) :] = more
    return array


def _with_roles(parts: Iterable[RawTable], options: Options) -> Iterator[tuple[RawTable, dict]]:
    """Each part and the positions of its roles, which must be those of the first by name."""
    choices, first, roles = {role: options[role] for role in ROLES}, None, {}
    names: Any = None
    for part in parts:
        with naming(part.origin):
            if part.described:
                roles = {
                    r: k
                    for k, r in enumerate(ROLES[: part.width])
                    if k < 2 or choices[r] is not False
                }
            elif names != (names := part.names or part.width):
                roles = assign_roles(part.names, part.sample, choices, set(options.words))
                found = {role: part.names[k] if part.names else k for role, k in roles.items()}
                if first and (found != first or not part.names):
                    raise ValueError(
                        f"from {part.unit} {part.places[0]} on, the columns are {found}, but they "
                        f"were {first} before. Give all rows the same columns."
                    )
                choices, first = choices | found, found
        yield part, roles


def _ends_in_total(columns: dict[str, Any]) -> bool:
    for role in SIDE_NAMES:
        (last,) = as_text(columns[role][-1:])
        if re.fullmatch(TOTAL, last) and as_text(columns[role]).count(last) == 1:
            return True
    return False


def _convert(
    part: RawTable,
    roles: dict,
    is_last: bool,
    parser: TimeParser,
    options: Options,
    pool: ThreadPool,
) -> dict:
    """Each role's values, less the rows that hold no rating or are skipped."""
    wanted = {role: (roles[role], None) for role in ("rating", *ROLES) if role in roles}
    columns = dict(zip(wanted, pool.map(part.column, list(wanted.values())), strict=True))
    is_kept = np.ones(len(part.places), bool)
    if is_last and not part.described and _ends_in_total(columns):
        warnings.warn(f"Left out {part.unit} {part.places[-1]}, which is a total.", stacklevel=5)
        is_kept[-1] = False

    def said(role: str, row: Any, problem: str) -> str:
        where = "" if part.described else f", field {roles[role] + 1}"
        return f"{where}: the {role} {values_of(columns[role][row : row + 1])[0]!r:.60} {problem}"

    def read(role: str) -> tuple[Any, Faults]:
        try:
            if role == "rating":
                return read_ratings(columns[role], options, part.sep)
            if role == "timestamp":
                return read_times(columns[role], parser)
            return read_ids(columns[role], bool(part.sep))
        except Ambiguous as error:
            raise ValueError(
                f"{part.unit} {part.places[error.args[0]]}{said(role, *error.args)}."
            ) from None
        except (pa.ArrowNotImplementedError, TypeError):
            raise ValueError(f"the {role} column holds lists or the like. Set {role}.") from None

    results = dict(zip(columns, pool.map(read, [(role,) for role in columns]), strict=True))
    for role, (_, faults) in results.items():
        for problem, is_wrong in faults.items():
            for row in np.flatnonzero(is_wrong & is_kept).tolist() if problem else ():
                options.damaged(part.places[row], said(role, row, str(problem)), part.unit)
            is_kept &= ~is_wrong
    kept = slice(None) if is_kept.all() else is_kept
    values = {
        role: (found[0][kept], found[1])
        for role, (found, _) in results.items()
        if role in SIDE_NAMES
    }
    for role, dtype in ("rating", np.float32), ("timestamp", np.uint32):
        if role in results:
            values[role] = narrowed(results[role][0][kept], dtype), None
    return values


def _without_anonymous(table: Table, options: Options) -> Table:
    """Deals with a word such as NA that stands for an unknown id. A rare one is taken as real."""
    markers = {str(marker).lower() for marker in options.markers}
    if options["missing"] is not None and not markers:
        return table
    for side, ids in enumerate((table.user_ids, table.item_ids)):
        for word in NO_VALUE.intersection(ids.raw):
            counts, own = np.bincount(table.side(side), minlength=len(ids)), ids.index[word]
            are_numbers = all(str(raw).isdecimal() for raw in ids.raw[:300] if raw not in NO_VALUE)
            usual = (
                np.quantile(np.delete(counts, own), 0.5 if are_numbers else 1)
                if len(ids) > 1
                else 0
            )
            is_marked, role = word.lower() in markers, SIDE_NAMES[side]
            if not is_marked and counts[own] > max(usual, 2):
                problem = f"{counts[own]:,} of {len(table):,} rows have the {role} {word!r}"
                if options["bad_rows"] != "skip":
                    raise ValueError(
                        f'{problem}, which seems to mean unknown. Set missing="{word}" to leave '
                        f"them out, missing=[] if it is a real id, or set {role} to another column."
                    )
                warnings.warn(f"{problem}, and were skipped.", stacklevel=5)
                is_marked = True
            table = table.select(table.side(side) != own) if is_marked else table
    return table


class _Columns:
    """The arrays of the parts so far. Until `table`, each part numbers its ids in its own way."""

    def __init__(self) -> None:
        self.arrays: dict[str, NDArray] = {}
        self.distinct: dict[str, list] = {role: [] for role in SIDE_NAMES}
        self.lengths: list[int] = []

    def add(self, values: dict[str, tuple[NDArray, Any]]) -> None:
        for role, (array, ids) in values.items():
            self.arrays[role] = _extended(self.arrays.get(role), array)
            self.distinct.get(role, []).append(ids)
        self.lengths.append(len(array))

    def _ids(self, role: str, is_file_text: bool) -> Ids:
        (numbers, raws), codes = join_ids(self.distinct[role], is_file_text), self.arrays[role]
        for length, ids in zip(self.lengths, self.distinct[role], strict=True):
            codes[:length] = numbers[codes[:length]]
            codes, numbers = codes[length:], numbers[len(ids) :]
        return Ids(raws)

    def table(self, is_file_text: bool) -> Table:
        if not (count := sum(self.lengths)):
            raise ValueError("there are no rows with a rating.")
        arrays, (user_ids, item_ids) = self.arrays, (self._ids(r, is_file_text) for r in SIDE_NAMES)
        users, items = (arrays[role].astype(np.intc, copy=False) for role in SIDE_NAMES)
        ratings = arrays["rating"] if "rating" in arrays else np.ones(count, np.float32)
        return Table(user_ids, item_ids, users, items, ratings, arrays.get("timestamp"))


def read_table(source: Any, options: Options) -> Loaded:
    """Reads any one source."""
    parser = TimeParser(options["time_unit"], options["dayfirst"], options["yearfirst"])
    columns, checks, n_rows, is_file_text = _Columns(), set(), 0, False
    with naming(source), ThreadPool(None) as pool:
        found = _with_roles(laid_out(parts_of(source, options), options), options)
        ended: Iterator[Any] = chain(found, [(None, None)])
        for (part, roles), (following, _) in pairwise(ended):
            if (n_rows := n_rows + len(part.places)) > MAX_RATINGS:
                raise ValueError(f"there are more ratings than the limit of {MAX_RATINGS:,}.")
            require_memory(8 * n_rows, "Loading these ratings", "Load a sample of them.")
            is_last = following is None or following.origin != part.origin
            with naming(part.origin):
                columns.add(_convert(part, roles, is_last, parser, options, pool))
            checks.add(part.check_text)
            is_file_text |= bool(part.sep)
        if not len(table := _without_anonymous(columns.table(is_file_text), options)):
            raise ValueError("there are no rows with a known user and item.")
        table = table.renumbered() if len(table) < n_rows else table
        for check in filter(None, checks):
            check(chain(table.user_ids.raw, table.item_ids.raw))
    options.report(source, part.unit)
    pa.default_memory_pool().release_unused()
    name = part.names[roles["rating"]] if part.names and "rating" in roles else ""
    return Loaded(table, part.described or describe(part.names, part.width, roles), name)
