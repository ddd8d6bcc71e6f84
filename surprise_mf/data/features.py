"""Turns a table that describes users or items into sparse rows of numbers."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, timedelta
from string import punctuation
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import is_number
from .dates import TimeParser, looks_like_date
from .ids import is_missing
from .numbers import Ambiguous, decimal_mark, parse_numbers
from .rows import Rows, distinct_keys, sort_by_key

_KNOTS = 6  # of a curve through a column of numbers
_MOST_CURVES = 32  # more columns of numbers are an embedding, whose effect is linear
_COLLECTIONS = list, tuple, set, frozenset, np.ndarray
_SPACED = bytes.maketrans(punctuation.encode(), b" " * len(punctuation))
Entries = tuple[NDArray, NDArray, NDArray]  # rows, features and amounts


def _cells(column: Any) -> tuple[NDArray, Any]:
    """The row of each value or tag that is no gap, and its text in an Arrow array."""
    import pandas as pd
    import pyarrow as pa
    from pyarrow import compute

    rows = np.arange(len(column), dtype=np.intc)
    if isinstance(column.dtype, pd.StringDtype) or column.dtype.kind in "iu":
        text = pa.chunked_array([pa.array(column, from_pandas=True)]).combine_chunks()
    else:
        lists = [cell if isinstance(cell, _COLLECTIONS) else (cell,) for cell in column]
        rows = np.repeat(rows, list(map(len, lists)))
        tags = pd.Series([tag for each in lists for tag in each], dtype=object)
        text = pa.array(map(str, tags), pa.string(), size=len(tags))
        text = compute.if_else(tags.isna().to_numpy(), None, text)
    text = compute.utf8_normalize(text.cast(pa.string()), "NFKD")
    text = compute.utf8_lower(compute.utf8_trim_whitespace(text))
    if compute.any(compute.ends_with(text, ".0")).as_py():  # as pandas writes after a gap
        text = compute.replace_substring_regex(text, r"^(-?\d+)\.0$", r"\1")
    return _filled(rows, text)


def _filled(rows: NDArray, text: Any) -> tuple[NDArray, Any]:
    from pyarrow import compute

    kept = compute.not_equal(text, "").fill_null(False)
    return rows[np.asarray(kept)], text.filter(kept)


def _words(rows: NDArray, text: Any) -> tuple[NDArray, Any]:
    import pyarrow as pa
    from pyarrow import compute

    valid, offsets, letters = text.buffers()  # a pattern would take several times as long
    buffers = [valid, offsets, pa.py_buffer(bytes(letters or b"").translate(_SPACED))]
    spaced = pa.Array.from_buffers(text.type, len(text), buffers, offset=text.offset)
    words = compute.utf8_split_whitespace(spaced)
    return _filled(rows[np.asarray(compute.list_parent_indices(words))], words.flatten())


def _are_dates(column: Any) -> bool:
    """Whether the first value is a date."""
    first = next((cell for cell in column.dropna().iloc[:1]), None)
    return isinstance(first, date | np.datetime64) or (
        isinstance(first, str) and looks_like_date(first)
    )


def _times(column: Any, parser: TimeParser) -> NDArray:
    try:
        return parser.from_text(_texts(column))
    except Ambiguous as error:
        cell = column.iloc[error.args[0]]
        raise ValueError(f"The date {cell!r} is ambiguous. Write it like 2024-01-31.") from None


def _texts(column: Any) -> Any:
    import pyarrow as pa

    cells = (int(cell) if isinstance(cell, bool | np.bool_) else cell for cell in column)
    return pa.array(list(map(str, cells)), pa.string())


def _decimal_mark(column: Any) -> str:
    """Features have no option to ask for, so 1,299 is over a thousand unless others disagree."""
    with suppress(Ambiguous):
        return decimal_mark(_texts(column)) if column.dtype.kind == "O" else "."
    return "."


def _numbers(column: Any, parser: TimeParser | None = None, decimal: str = "") -> NDArray:
    """The column's numbers or times, with NaN for whatever is neither."""
    if column.dtype.kind not in "biuf" and _are_dates(column):
        return _times(column, parser or TimeParser())
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind in "biuf":
        numbers = column.to_numpy(float, na_value=np.nan)
    else:
        numbers = parse_numbers(_texts(column), decimal or _decimal_mark(column))
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _plain(name: str, column: Any) -> Any:
    """The column in a dense type. Lists of numbers would pass for tags, and so are refused."""
    column = column.dt.to_timestamp() if column.dtype.name.startswith("period") else column
    column = column.sparse.to_dense() if column.dtype.name.startswith("Sparse") else column
    some = column.dropna().iloc[:20].tolist() if column.dtype.kind == "O" else []
    lists = [list(cell) for cell in some if isinstance(cell, list | tuple | np.ndarray)]
    if len(set(map(len, lists))) == 1 and len(lists[0]) > 1:
        numbers = [number for cell in lists for number in cell]
        if all(map(is_number, numbers)) and (set(numbers) <= {0, 1} or any(n % 1 for n in numbers)):
            raise ValueError(
                f"The feature {name!r} holds vectors. Give each of their numbers a column, as "
                f"pd.DataFrame(table[{name!r}].tolist(), table.index) does."
            )
    return column


def plain_cells(cells: Any) -> dict[str, Any]:
    """One row's features as values that a file can hold, from a dict or a Series."""

    def plain(cell: Any) -> Any:
        if isinstance(cell, _COLLECTIONS):
            return list(map(plain, cell))
        if is_missing(cell):
            return None
        if isinstance(cell, timedelta | np.timedelta64):
            return float(np.timedelta64(cell) / np.timedelta64(1, "s"))
        cell = cell.item() if isinstance(cell, np.number | np.bool_) else cell
        return cell if isinstance(cell, int | float) else str(cell)

    if not hasattr(cells, "items") or hasattr(cells, "columns"):
        raise TypeError(f"features must be a dict from columns to values, not {cells!r:.60}.")
    return {str(name): plain(cell) for name, cell in cells.items()}


class Block(NamedTuple):
    """One way to read a column. Its features share a penalty.

    "rank" is one feature, which rises evenly from each of `levels` to the next. "curve" has one for
    each level, and shares a number between the two around it. "values" and "words" have one for
    each text in `levels`.
    """

    column: str
    kind: str
    levels: list
    date_order: list | None = None  # for a column of dates: dayfirst and yearfirst
    decimal: str = "."

    @property
    def width(self) -> int:
        """The number of features."""
        return 1 if self.kind == "rank" else len(self.levels)

    @property
    def is_text(self) -> bool:
        """Whether the levels are texts."""
        return self.kind in ("values", "words")

    def of_numbers(self, numbers: NDArray) -> Entries:
        rows, count = np.flatnonzero(numbers == numbers).astype(np.intc), len(self.levels)
        places = np.interp(numbers[rows], self.levels, np.arange(count))
        if self.kind == "rank":  # a flag is 0 or 1, and so stays sparse
            ranks = places if count == 2 else 2 * places / (count - 1) - 1
            return rows, np.zeros_like(rows), ranks
        below = np.minimum(places, count - 2).astype(np.intc)
        shares = places - below
        return np.tile(rows, 2), np.append(below, below + 1), np.append(1 - shares, shares)

    def of_text(self, rows: NDArray, text: Any) -> Entries:
        import pyarrow as pa
        from pyarrow import compute

        found = compute.index_in(text, pa.array(self.levels, pa.string())).fill_null(-1)
        keys = (rows.astype(np.int64) * self.width + np.asarray(found))[np.asarray(found) >= 0]
        rows, features = np.divmod(distinct_keys(keys), self.width)
        return rows, features, np.bincount(rows)[rows] ** -0.5


def _vocabulary(text: Any, keeps_single: bool) -> list[str]:
    """A value that occurs once may recur later, unless the column's values mostly occur once."""
    counted = text.value_counts()
    counts = np.asarray(counted.field("counts"))
    keeps_single = keeps_single and len(counts) <= len(text) / 2
    return sorted(counted.field("values").filter(counts > (not keeps_single)).to_pylist())


def _is_numeric(column: Any) -> bool:
    if column.dtype.kind in "biuf":
        return bool(np.isfinite(column.to_numpy(float, na_value=np.nan)).any())
    some = column.dropna()
    some = some if _are_dates(some) else some.iloc[:: len(some) // 200 + 1]
    return column.dtype.name != "category" and np.isfinite(_numbers(some)).sum() > 0.95 * len(some)


def _blocks(name: str, column: Any, is_numeric: bool, bends: bool) -> Iterator[tuple[Block, Any]]:
    """The blocks that suit a column, each with its entries."""
    if is_numeric:
        numbers = _numbers(column, parser := TimeParser(), mark := _decimal_mark(column))
        order = [parser.dayfirst, parser.yearfirst] if _are_dates(column) else None
        distinct = np.unique(known := np.sort(numbers[numbers == numbers]))
        # A knot lies between two values, so that it is no one person's own.
        firsts = np.linspace(0, len(known) - 2, _KNOTS).round().astype(int)
        knots = known.take(firsts[:, None] + [0, 1], mode="clip").mean(axis=1)
        knots = (distinct if len(distinct) <= _KNOTS else np.unique(knots)).tolist()
        for kind in ("rank", "curve")[: min(len(knots) - 1, 1 + bends)]:
            yield (block := Block(name, kind, knots, order, mark)), block.of_numbers(numbers)
        # Whole numbers that recur may be codes, in no order.
        if order or (known % 1).any() or len(distinct) <= _KNOTS or not bends:
            return
    cells = _cells(column)
    tokens = {"values": cells}
    if not is_numeric and len((words := _words(*cells))[0]) > 1.2 * len(cells[0]):
        tokens["words"] = words
    for kind, (rows, text) in tokens.items():
        if levels := _vocabulary(text, kind == "values"):
            yield (block := Block(name, kind, levels)), block.of_text(rows, text)


def _joined(n_rows: int, blocks: list[Block], parts: list[Entries]) -> Rows:
    """Feature 0 is a constant 1, and each block's features follow those of the last."""
    firsts = np.cumsum([1, *(block.width for block in blocks)])
    parts = [(rows, features + k, v) for (rows, features, v), k in zip(parts, firsts, strict=False)]
    constant = np.arange(n_rows), np.zeros(n_rows, int), np.ones(n_rows)
    rows, features, amounts = map(np.concatenate, zip(constant, *parts, strict=True))
    columns = features.astype(np.intc), amounts.astype(np.float32)
    return Rows(*sort_by_key(rows.astype(np.intc), n_rows, *columns)).without_zeros()


class Encoding(NamedTuple):
    """How one table's columns become features."""

    columns: list[str]
    blocks: list[Block]

    @classmethod
    def fitted_to(cls, frame: Any) -> tuple["Encoding", Rows]:
        """The encoding that suits a DataFrame, and the features of its rows."""
        columns = {str(name): _plain(str(name), column) for name, column in frame.items()}
        numeric = {name for name, column in columns.items() if _is_numeric(column)}
        bends = sum(columns[name].nunique() > 2 for name in numeric) <= _MOST_CURVES
        found = [pair for k, v in columns.items() for pair in _blocks(k, v, k in numeric, bends)]
        blocks, parts = [block for block, _ in found], [part for _, part in found]
        return cls(list(columns), blocks), _joined(len(frame), blocks, parts)

    @classmethod
    def from_json(cls, value: list) -> "Encoding":
        """The reverse of json.dumps, which writes these tuples as lists."""
        return cls(value[0], [Block(*block) for block in value[1]])

    @property
    def groups(self) -> NDArray:
        """Each feature's block, counted from 1. The constant is group 0."""
        widths = [1, *(block.width for block in self.blocks)]
        return np.repeat(np.arange(len(widths), dtype=np.intc), widths)

    def texts_in(self, rows: Rows) -> Rows:
        """Those entries of encoded rows that stand for a text."""
        is_text = np.array([False, *(block.is_text for block in self.blocks)])
        return rows.where(is_text[self.groups][rows.columns])

    def without(self, features: NDArray) -> "Encoding":
        """The same numbering, in which these features have lost their text."""
        blocks, first = [], 1
        for block in self.blocks:
            lost = set((features - first).tolist())
            levels = ["" if k in lost else level for k, level in enumerate(block.levels)]
            blocks.append(block._replace(levels=levels))
            first += block.width
        return self._replace(blocks=blocks)

    def of_one(self, cells: Mapping) -> Rows:
        """The features of one row, from `plain_cells`. A column that it lacks counts as a gap."""
        import pandas as pd

        if unknown := [name for name in cells if name not in self.columns]:
            raise ValueError(f"There is no feature {unknown[0]!r}. Choose from {self.columns}.")
        parts = []
        for block in self.blocks:
            cell = cells.get(block.column)
            if not block.is_text:
                if is_number(cell) or cell is None:
                    numbers = np.array([cell], float)
                elif block.date_order:
                    numbers = _times(pd.Series([cell]), TimeParser(None, *block.date_order))
                else:
                    numbers = _numbers(pd.Series([cell]), None, block.decimal)
                parts.append(block.of_numbers(numbers))
            else:
                tokens = _cells(pd.Series([cell], dtype=object))
                parts.append(block.of_text(*(_words(*tokens) if block.kind == "words" else tokens)))
        return _joined(1, self.blocks, parts)
