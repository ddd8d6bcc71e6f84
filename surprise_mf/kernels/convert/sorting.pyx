"""Linear-time rearrangements of ratings."""

from libc.stdint cimport int64_t, uint32_t

import numpy as np

ctypedef fused cell:
    int
    uint32_t
    float
    double


def count_keys(const int[::1] keys, Py_ssize_t n_keys):
    """Where each key's run would start if the keys were sorted, and where the last would end."""
    result = np.zeros(n_keys + 1, np.int64)
    cdef int64_t[::1] starts = result
    cdef Py_ssize_t k
    with nogil:
        for k in range(keys.shape[0]):
            starts[keys[k] + 1] += 1
    return result.cumsum(out=result)


def sort_by_key(const int[::1] keys, starts, const cell[::1] column, cell[::1] out):
    """A stable counting sort of `column`, given count_keys(keys)."""
    cdef int64_t[::1] places = starts.copy()
    cdef Py_ssize_t k
    with nogil:
        for k in range(keys.shape[0]):
            out[places[keys[k]]] = column[k]
            places[keys[k]] += 1


def transpose(rows, const cell[::1] values, column_starts, int[::1] out_rows, cell[::1] out):
    """Lists each column's rows and values, given count_keys(rows.columns)."""
    cdef const int64_t[::1] starts = rows.starts
    cdef const int[::1] columns = rows.columns
    cdef int64_t[::1] places = column_starts.copy()
    cdef Py_ssize_t r, k, place
    with nogil:
        for r in range(starts.shape[0] - 1):
            for k in range(starts[r], starts[r + 1]):
                place = places[columns[k]]
                places[columns[k]] = place + 1
                out_rows[place], out[place] = r, values[k]


def number_pairs(rows, Py_ssize_t n_columns, int[::1] numbers=None):
    """The row starts that the distinct (row, column) pairs have.

    `numbers` receives, for each entry, its pair's place among them.
    """
    cdef const int64_t[::1] starts = rows.starts
    cdef const int[::1] columns = rows.columns
    cdef int[::1] latest = np.full(n_columns, -1, np.intc)
    result = np.zeros(starts.shape[0], np.int64)
    cdef int64_t[::1] new_starts = result
    cdef Py_ssize_t r, k, count = 0
    with nogil:
        for r in range(starts.shape[0] - 1):
            for k in range(starts[r], starts[r + 1]):
                if latest[columns[k]] < new_starts[r]:
                    latest[columns[k]] = count
                    count += 1
                if numbers is not None:
                    numbers[k] = latest[columns[k]]
            new_starts[r + 1] = count
    return result


def renumber(const int[::1] codes, Py_ssize_t n_codes):
    """New codes that follow first appearance, and the old code of each new one."""
    cdef int[::1] new_of_old = np.full(n_codes, -1, np.intc)
    new_codes, old_codes = np.empty(codes.shape[0], np.intc), np.empty(n_codes, np.intc)
    cdef int[::1] new = new_codes, old = old_codes
    cdef Py_ssize_t k, count = 0
    with nogil:
        for k in range(codes.shape[0]):
            if new_of_old[codes[k]] < 0:
                new_of_old[codes[k]], old[count] = count, codes[k]
                count += 1
            new[k] = new_of_old[codes[k]]
    return new_codes, old_codes[:count]


def deal_into_blocks(
    rows, const cell[::1] values, Py_ssize_t start, Py_ssize_t stop,
    const int[::1] block_of_item, Py_ssize_t n_blocks,
    int[::1] out_users, int[::1] out_items, cell[::1] out_values,
):
    """Copies users start to stop, sorted by item block. Returns the blocks' bounds."""
    cdef const int64_t[::1] starts = rows.starts
    cdef const int[::1] items = rows.columns
    bounds = np.zeros(n_blocks + 1, np.int64)
    cdef int64_t[::1] places = bounds
    cdef Py_ssize_t k, u, place
    with nogil:
        places[0] = starts[start]
        for k in range(starts[start], starts[stop]):
            places[block_of_item[items[k]] + 1] += 1
    places = bounds.cumsum(out=bounds).copy()
    with nogil:
        for u in range(start, stop):
            for k in range(starts[u], starts[u + 1]):
                place = places[block_of_item[items[k]]]
                places[block_of_item[items[k]]] = place + 1
                out_users[place], out_items[place], out_values[place] = u, items[k], values[k]
    return bounds
