# The two products with a matrix whose rows lie scattered in memory, and number a multiple of four.
# Each has the registers to itself: in one loop, they would wait for each other's results.


cdef inline void some_dots(
    const vec** rows, size count, size first, const vec* x, size width, bint far, real* out
) noexcept nogil:
    """Four or eight rows side by side, so that their loads from beyond the cache overlap."""
    cdef vec sums[8]
    cdef size j, v
    for j in range(count if far else 0):
        prefetch_row(rows[j + AHEAD], width)
    for j in range(count):
        sums[j] = rows[j][first] * x[0]
    for v in range(1, width):
        for j in range(count):
            sums[j] += rows[j][first + v] * x[v]
    for j in range(0, count, 4):
        lane_sums(sums[j], sums[j + 1], sums[j + 2], sums[j + 3], out + j)


cdef inline void dots_sized(
    const vec** rows, size count, size first, const vec* x, size width, bint far, real* out
) noexcept nogil:
    """out[k] = x . the `width` vectors of row k from `first` on. `far` reads AHEAD more rows."""
    cdef size k
    for k in range(0, count - 4, 8):
        some_dots(rows + k, 8, first, x, width, far, out + k)
    if count & 4:
        some_dots(rows + count - 4, 4, first, x, width, far, out + count - 4)


cdef void set_dots(
    const vec** rows, size count, const vec* x, size width, bint far, real* out
) noexcept nogil:
    if width == 2:
        dots_sized(rows, count, 0, x, 2, far, out)
    elif width == 4:
        dots_sized(rows, count, 0, x, 4, far, out)
    elif width == 8:
        dots_sized(rows, count, 0, x, 8, far, out)
    else:
        dots_sized(rows, count, 0, x, width, far, out)


cdef inline void add_strip(
    vec* out, const real* shares, const vec** rows, size count, size first, size length
) noexcept nogil:
    """Adds `length` of the vectors. Short strips split their sums, to have several under way."""
    cdef vec sums[8]
    cdef size k, v, part, parts = min(8 // length, 4)
    clear(sums, 8)
    for k from 0 <= k < count by parts:
        for part in range(parts):
            add_scaled(sums + part * length, shares[k + part], rows[k + part] + first, length)
    for v in range(length):
        for part in range(1, parts):
            sums[v] += sums[part * length + v]
        out[first + v] += sums[v]


cdef inline void add_combination(
    vec* out, const real* shares, const vec** rows, size count, size width
) noexcept nogil:
    """out += the sum of shares[k] * row k."""
    cdef size first
    for first in range(0, width - 7, 8):
        add_strip(out, shares, rows, count, first, 8)
    if width & 4:
        add_strip(out, shares, rows, count, width & -8, 4)
    if width & 2:
        add_strip(out, shares, rows, count, width & -4, 2)
    if width & 1:
        add_strip(out, shares, rows, count, width & -2, 1)
