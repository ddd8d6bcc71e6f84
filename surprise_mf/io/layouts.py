"""Turns lists, baskets, blocks and grids into one row for each rating."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
from pyarrow import compute

from .grid import from_grid, is_a_grid
from .options import ROLES, Options
from .raw_table import RawTable


def _from_lists(parts: Iterator[RawTable], has_users: bool) -> Iterator[RawTable]:
    """Each row is a list of items, after its user. A basket's number is its user."""
    done = 0
    for part in parts:
        lists = part.column(0, None)
        if isinstance(lists, np.ndarray) and all(isinstance(x, list | tuple | set) for x in lists):
            cells, lengths = np.fromiter(chain(*lists), object), np.fromiter(map(len, lists), int)
            is_item = np.ones(len(cells), bool)
        elif part.sep and part.width == 1:
            cells = compute.list_flatten(lists)
            lengths = np.asarray(compute.list_value_length(lists))
            is_item = np.asarray(compute.not_equal(compute.utf8_trim_whitespace(cells), ""))
        else:
            raise ValueError("lists and baskets come from a text file, or from a list of lists.")
        rows = np.repeat(np.arange(len(lists)), lengths)
        firsts = (lengths.cumsum() - lengths)[rows]
        items = np.flatnonzero(is_item & (np.arange(len(rows)) >= firsts + has_users))
        users = cells.take(firsts[items]) if has_users else done + rows[items]
        user = "the first field of a line" if has_users else "the basket's number"
        places = np.asarray(part.places)[rows[items]]
        yield part.in_roles(
            [users, cells.take(items)], places, f"user = {user}, items = its fields"
        )
        done += len(lists)


def _from_blocks(parts: Iterator[RawTable]) -> Iterator[RawTable]:
    """A line `item:` is followed by a line of user, rating and date for each of its ratings."""
    current = pa.array([None], pa.string())
    for part in parts:
        if part.width > 3 or not part.sep:
            raise ValueError('layout="blocks" takes lines of user, rating and date, and no more.')
        first, *others = (part.column(k, None) for k in range(part.width))
        first = compute.utf8_trim_whitespace(first).combine_chunks()
        is_heading = np.asarray(compute.ends_with(first, ":"))
        # A lone field is a damaged heading, so the ratings below it belong to no known item.
        is_lone = np.full(len(first), bool(others))
        for other in others:
            is_lone &= np.asarray(compute.equal(other, ""))
        names = compute.if_else(is_heading, compute.utf8_rtrim(first, ":"), None)
        items = pa.concat_arrays([current, names.filter(is_heading | is_lone)])
        columns, current = [first, items.take((is_heading | is_lone).cumsum()), *others], items[-1:]
        roles = ", ".join(("user", *ROLES[2:])[: part.width])
        yield part.in_roles(
            [column.filter(~is_heading) for column in columns],
            np.asarray(part.places)[~is_heading],
            f"item = the heading of a block, whose lines have {roles}",
        )


def laid_out(parts: Iterator[RawTable], options: Options) -> Iterator[RawTable]:
    """The parts with one rating in each row. No layout but that one is ever guessed."""
    if (first := next(parts, None)) is None:
        raise ValueError("there are no rows.")
    parts, layout = chain([first], parts), "rows" if first.described else options["layout"]
    if not layout and options["item"] is None and is_a_grid(first):
        raise ValueError('this looks like a user by item table. Set layout="grid", or "rows".')
    if layout in ("lists", "baskets"):
        parts = _from_lists(parts, layout == "lists")
    elif layout in ("grid", "blocks"):
        parts = from_grid(first, parts, options) if layout == "grid" else _from_blocks(parts)
    return (part for part in parts if len(part.places))
