from numpy.typing import NDArray

from ..numeric import Rows

def count_keys(keys: NDArray, n_keys: int) -> NDArray: ...
def sort_by_key(keys: NDArray, starts: NDArray, column: NDArray, out: NDArray) -> None: ...
def transpose(
    rows: Rows, values: NDArray, column_starts: NDArray, out_rows: NDArray, out: NDArray
) -> None: ...
def number_pairs(rows: Rows, n_columns: int, numbers: NDArray | None = None) -> NDArray: ...
def renumber(codes: NDArray, n_codes: int) -> tuple[NDArray, NDArray]: ...
def deal_into_blocks(
    rows: Rows,
    values: NDArray,
    start: int,
    stop: int,
    block_of_item: NDArray,
    n_blocks: int,
    out_users: NDArray,
    out_items: NDArray,
    out_values: NDArray,
) -> NDArray: ...
