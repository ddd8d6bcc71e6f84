# One row's ridge problem, and the products that solvers take with it. With neighbours y_k,
#
#     (base_scale * base + diag(ridge) + sum weight_k y_k y_k') x = shift + sum target_k y_k

cdef enum:
    GATHER = 48  # neighbours copied into one dense block at a time

cdef struct Row:
    size dim  # unknowns
    size width  # vectors in a padded row
    size count  # neighbours, rounded up to a multiple of four with weightless ones
    bint has_negative  # weights, which have no square root
    bint far  # the neighbours are too many to be in the cache
    size true_count
    const vec** neighbours
    real* weights
    real* targets
    const vec* base  # or NULL
    real base_scale
    vec* ridge
    const vec* shift


cdef inline void four_dots(
    const vec** y, size offset, const vec* x, size width, real* out
) noexcept nogil:
    cdef vec a, b, c, d
    cdef size v
    a, b = y[0][offset] * x[0], y[1][offset] * x[0]
    c, d = y[2][offset] * x[0], y[3][offset] * x[0]
    for v in range(1, width):
        a += y[0][offset + v] * x[v]
        b += y[1][offset + v] * x[v]
        c += y[2][offset + v] * x[v]
        d += y[3][offset + v] * x[v]
    lane_sums(a, b, c, d, out)


cdef inline void add_four(vec* out, const real* scales, const vec** y, size width) noexcept nogil:
    cdef real a = scales[0], b = scales[1], c = scales[2], d = scales[3]
    cdef const vec* first = y[0]
    cdef const vec* second = y[1]
    cdef const vec* third = y[2]
    cdef const vec* fourth = y[3]
    cdef size v
    for v in range(width):
        out[v] = out[v] + a * first[v] + b * second[v] + c * third[v] + d * fourth[v]


cdef inline void prefetch_four(const Row* row, size k, size width) noexcept nogil:
    cdef size j
    if row.far and k + AHEAD < row.count:
        for j in range(4):
            prefetch_row(row.neighbours[k + AHEAD + j], width)


cdef inline void pull_sized(
    const Row* row, const vec* x, bint with_targets, vec* out, size width
) noexcept nogil:
    cdef real scales[4]
    cdef real dots[4]
    cdef real share = with_targets
    cdef size k, j, count = row.count
    cdef const real* targets = row.targets
    cdef const real* weights = row.weights
    cdef const vec** neighbours = row.neighbours
    for k in range(0, count, 4):
        prefetch_four(row, k, width)
        four_dots(neighbours + k, 0, x, width, dots)
        for j in range(4):
            scales[j] = share * targets[k + j] - weights[k + j] * dots[j]
        reload_memory()
        add_four(out, scales, neighbours + k, width)


cdef inline void pull_in_registers(
    const Row* row, const vec* x, bint with_targets, vec* out, size width
) noexcept nogil:
    cdef vec near_x[8]
    cdef vec near_out[8]
    cdef size v
    for v in range(width):
        near_x[v], near_out[v] = x[v], out[v]
    pull_sized(row, near_x, with_targets, near_out, width)
    for v in range(width):
        out[v] = near_out[v]


cdef void add_pull(const Row* row, const vec* x, bint with_targets, vec* out) noexcept nogil:
    """out += sum (target_k - weight_k y_k.x) y_k, or the same with zero targets."""
    if row.width == 1:
        pull_in_registers(row, x, with_targets, out, 1)
    elif row.width == 2:
        pull_in_registers(row, x, with_targets, out, 2)
    elif row.width == 4:
        pull_in_registers(row, x, with_targets, out, 4)
    elif row.width == 5:
        pull_in_registers(row, x, with_targets, out, 5)
    elif row.width == 7:
        pull_in_registers(row, x, with_targets, out, 7)
    elif row.width == 8:
        pull_in_registers(row, x, with_targets, out, 8)
    elif row.width == 14:
        pull_sized(row, x, with_targets, out, 14)
    elif row.width == 16:
        pull_sized(row, x, with_targets, out, 16)
    else:
        pull_sized(row, x, with_targets, out, row.width)


cdef inline real curvature_sized(const Row* row, const vec* x, size width) noexcept nogil:
    cdef real dots[4]
    cdef real totals[4]
    cdef size k, j
    memset(totals, 0, sizeof(totals))
    for k in range(0, row.count, 4):
        four_dots(row.neighbours + k, 0, x, width, dots)
        for j in range(4):
            totals[j] += row.weights[k + j] * dots[j] * dots[j]
    return (totals[0] + totals[1]) + (totals[2] + totals[3])


cdef real curvature_along(const Row* row, const vec* x) noexcept nogil:
    """The sum of weight_k (y_k.x)^2."""
    if row.width == 4:
        return curvature_sized(row, x, 4)
    if row.width == 8:
        return curvature_sized(row, x, 8)
    return curvature_sized(row, x, row.width)


cdef inline void base_strip(
    const Row* row, const real* x, size first, size count, vec* out
) noexcept nogil:
    """Subtracts `count` vectors of base_scale * base x. Narrow strips split their sums."""
    cdef vec sums[8]
    cdef size k, v, part, parts = 8 // count
    cdef const vec* line = row.base + first
    for v in range(8):
        sums[v] = splat(0)
    for k from 0 <= k < row.dim by parts:
        for part in range(parts):
            for v in range(count):
                sums[part * count + v] += x[k + part] * line[v]
            line += row.width
    for v in range(count):
        for part in range(1, parts):
            sums[v] += sums[part * count + v]
        out[first + v] -= row.base_scale * sums[v]


cdef void set_prior_pull(const Row* row, const vec* x, vec* out) noexcept nogil:
    """out = -(base_scale * base + diag(ridge)) x."""
    cdef size v, first = 0
    for v in range(row.width):
        out[v] = -row.ridge[v] * x[v]
    if row.base == NULL:
        return
    while first + 8 <= row.width:
        base_strip(row, <const real*>x, first, 8, out)
        first += 8
    if row.width & 4:
        base_strip(row, <const real*>x, first, 4, out)
        first += 4
    if row.width & 2:
        base_strip(row, <const real*>x, first, 2, out)
    if row.width & 1:
        base_strip(row, <const real*>x, row.width - 1, 1, out)


cdef inline void add_gram(
    vec* matrix, const vec* left, const vec* right, size depth, size dim, size width
) noexcept nogil:
    """Adds left' right to the lower triangle of the matrix."""
    cdef size r
    for r from 0 <= r < dim by TILE:
        add_product(
            Product(
                matrix + r * width, <const real*>left + r, right,
                width, width * LANES, width, depth, 1,
            ),
            (min(r + TILE, dim) - 1) // LANES + 1,
        )


cdef void build_system(const Row* row, vec* matrix, vec* rhs, vec* block) noexcept nogil:
    """Writes the lower triangle of the row's matrix, and its right-hand side."""
    cdef size k, r, v, first, depth, width = row.width
    cdef vec* weighted = block + GATHER * width if row.has_negative else block
    cdef const vec* y
    cdef real weight
    if row.base == NULL:
        memset(matrix, 0, (row.dim + TILE - 1) // TILE * TILE * width * sizeof(vec))
    else:
        for k in range((row.dim + TILE - 1) // TILE * TILE * width):
            matrix[k] = row.base_scale * row.base[k]
    for r in range(row.dim):
        (<real*>(matrix + r * width))[r] += (<real*>row.ridge)[r]
    memcpy(rhs, row.shift, width * sizeof(vec))
    for first from 0 <= first < row.true_count by GATHER:
        depth = min(<size>GATHER, row.true_count - first)
        for k in range(0, depth, 4):
            prefetch_four(row, first + k, width)
            add_four(rhs, row.targets + first + k, row.neighbours + first + k, width)
        for k in range(depth):
            y, weight = row.neighbours[first + k], row.weights[first + k]
            if not row.has_negative:
                weight = <real>sqrt(weight)
            for v in range(width):
                weighted[k * width + v] = weight * y[v]
            if row.has_negative:
                for v in range(width):
                    block[k * width + v] = y[v]
        add_gram(matrix, block, weighted, depth, row.dim, width)


def gram(const real[:, ::1] left, const real[:, ::1] right, real[:, ::1] out):
    """Adds left' right to the lower triangle of `out`, for padded matrices."""
    cdef size first, dim = left.shape[1]
    cdef unsigned mode = flush_denormals()
    with nogil:
        for first from 0 <= first < left.shape[0] by GATHER:
            add_gram(
                <vec*>&out[0, 0], <const vec*>&left[first, 0], <const vec*>&right[first, 0],
                min(<size>GATHER, left.shape[0] - first), dim, dim // LANES,
            )
    restore_denormals(mode)
