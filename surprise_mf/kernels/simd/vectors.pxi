# Dense building blocks.

from libc.math cimport INFINITY, NAN, copysign, fabs, floor, log, pow, sqrt
from libc.stdint cimport int8_t, int16_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

cdef extern from "Python.h" nogil:  # unlike C's own, these show in tracemalloc
    void* PyMem_RawCalloc(size_t count, size_t itemsize)
    void PyMem_RawFree(void* block)

cdef extern from "simd.h" nogil:
    # Declared as a scalar, so that Cython lets + - * / through to the C vector type.
    ctypedef double vec
    enum: LANES, DIAGONALS
    vec splat(real value)
    vec vector_of(const real* numbers)
    vec positive_inverses(vec v)
    void load_rotations(const vec* source, vec* out)
    vec gather(const real* row, const int* places)
    void byte_dots(
        const uint8_t* codes, const int8_t* user, Py_ssize_t pairs, int16_t start, int16_t* out
    )
    real lane_sum(vec v)
    void lane_sums(vec a, vec b, vec c, vec d, real* out)
    uint64_t lanes_reaching(vec v, real bound)
    int lowest_bit(uint64_t bits)
    void reload_memory()
    void prefetch(const void* address)
    unsigned flush_denormals()
    void restore_denormals(unsigned mode)

ctypedef Py_ssize_t size

ctypedef fused number:
    float
    double

REAL = np.dtype(np.float32 if sizeof(real) == 4 else np.float64)

cdef enum:
    MAX_FACTORS = 4096
    LINE = 64  # bytes in a cache line
    TILE = 8  # rows in one call of add_product
    AHEAD = 16  # how many ratings ahead rows are prefetched


cdef class Scratch:
    """Zeroed, line-aligned memory that lives as long as this object."""

    cdef void** newest  # each block starts with the address of the one before

    def __dealloc__(self):
        cdef void** block
        while self.newest != NULL:
            block, self.newest = self.newest, <void**>self.newest[0]
            PyMem_RawFree(block)

    cdef void* take(self, size count, size itemsize) except NULL:
        cdef void** block = <void**>PyMem_RawCalloc(count * itemsize + 2 * LINE, 1)
        if block == NULL:
            raise MemoryError(f"There is no room for {count * itemsize:,} bytes of working memory.")
        block[0], self.newest = self.newest, block
        return <char*>(block + 1) + (-<size>(block + 1) & (LINE - 1))


cdef inline void prefetch_row(const vec* row, size width) noexcept nogil:
    cdef size line
    for line in range(width * <size>sizeof(vec) // LINE):
        prefetch(<const char*>row + line * LINE)


cdef inline void clear(vec* out, size width) noexcept nogil:
    cdef size v
    for v in range(width):
        out[v] = splat(0)


cdef inline void add_scaled(vec* out, real scale, const vec* row, size width) noexcept nogil:
    cdef size v
    for v in range(width):
        out[v] += scale * row[v]


cdef inline void add_scattered(
    number* out, const int* places, number scale, const number* values, size count
) noexcept nogil:
    """out[places] += scale * values, for distinct places.

    Loads come before stores, because a processor may not let a load pass an unfinished store.
    """
    cdef size k, j, whole = count // 8 * 8
    cdef int near[8]
    cdef number sums[8]
    for k from 0 <= k < whole by 8:
        for j in range(8):
            near[j] = places[k + j]
        for j in range(8):
            sums[j] = out[near[j]] + scale * values[k + j]
        for j in range(8):
            out[near[j]] = sums[j]
    for k in range(whole, count):
        out[places[k]] += scale * values[k]


cdef inline real dot_vectors(const vec* a, const vec* b, size width) noexcept nogil:
    cdef vec total = splat(0)
    cdef size v
    for v in range(width):
        total += a[v] * b[v]
    return lane_sum(total)


cdef inline real dot_reals(const real* a, const real* b, size length) noexcept nogil:
    """The dot product behind every served score. The rows need no padding."""
    cdef size k, width = length // LANES
    cdef real tail = 0
    for k in range(width * LANES, length):
        tail += a[k] * b[k]
    return dot_vectors(<const vec*>a, <const vec*>b, width) + tail


cdef struct Product:
    # out[r][v] += scale * sum over k < depth of left[k][r] * right[k][v]
    vec* out
    const real* left
    const vec* right
    size out_step, left_step, right_step  # from one row of each to the next
    size depth
    real scale


cdef inline void add_tile(
    const Product* p, size across, size row, size rows, size first, size count
) noexcept nogil:
    """Some rows of some vectors: few enough to be summed in registers."""
    cdef vec sums[TILE][3]
    cdef const real* left = p.left + row * across
    cdef const vec* right = p.right + first
    cdef size r, v
    for r in range(rows):
        for v in range(count):
            sums[r][v] = splat(0)
    for _ in range(p.depth):
        for r in range(rows):
            for v in range(count):
                sums[r][v] += left[r * across] * right[v]
        left, right = left + p.left_step, right + p.right_step
    for r in range(rows):
        for v in range(count):
            p.out[(row + r) * p.out_step + first + v] += p.scale * sums[r][v]


cdef inline void add_tiles(const Product* p, size across, size width) noexcept nogil:
    """The one matrix product of all kernels: TILE rows of `width` vectors.

    left[k][r] and left[k][r + 1] are `across` numbers apart.
    """
    cdef size rows = TILE if sizeof(vec) == 64 else TILE // 2  # AVX-512 has twice the registers
    cdef size part, count, first = 0
    while first < width:
        count = 2 if width - first == 4 else min(<size>3, width - first)
        if count == 1:
            add_tile(p, across, 0, TILE, first, 1)
        else:
            for part in range(TILE // rows):
                if count == 2:
                    add_tile(p, across, part * rows, rows, first, 2)
                else:
                    add_tile(p, across, part * rows, rows, first, 3)
        first += count


cdef void add_product(Product p, size width) noexcept nogil:
    add_tiles(&p, 1, width)


def row_dots(const real[:, ::1] a not None, const real[:, ::1] b not None):
    """The dot product of each row of `a` with the same row of `b`."""
    if a.shape[0] != b.shape[0] or a.shape[1] != b.shape[1]:
        raise ValueError("user and item factors differ in length")
    result = np.zeros(a.shape[0])
    cdef double[::1] out = result
    cdef size k
    if a.shape[1]:
        with nogil:
            for k in range(a.shape[0]):
                out[k] = dot_reals(&a[k, 0], &b[k, 0], a.shape[1])
    return result


def weighted_squares(const real[:, ::1] rows, const int64_t[::1] weights):
    """The sum of weights[k] * |rows[k]|^2."""
    cdef double total = 0
    cdef size k
    cdef unsigned mode = flush_denormals()
    with nogil:
        if rows.shape[1] == 1:
            for k in range(rows.shape[0]):
                total += weights[k] * <double>(rows[k, 0] * rows[k, 0])
        else:
            for k in range(rows.shape[0]):
                total += weights[k] * <double>dot_reals(&rows[k, 0], &rows[k, 0], rows.shape[1])
    restore_denormals(mode)
    return total
