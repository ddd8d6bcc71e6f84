# One row's ridge problem, and the products that solvers take with it. With neighbors y_k,
#
#     (base_scale * base + diag(ridge) + sum weight_k y_k y_k') x = shift + sum target_k y_k

cdef enum:
    GATHER = 48  # neighbors copied into one dense block at a time
    BATCH_BYTES = 8192  # of neighbors that both products take in turn, from the first cache

cdef struct Row:
    size dim  # unknowns
    size width  # vectors in a padded row
    size used  # those of them that hold unknowns
    size count  # neighbors, rounded up to a multiple of four with weightless ones
    bint has_negative  # weights, which have no square root
    bint far  # the neighbors are too many to be in the cache
    size true_count
    const vec** neighbors  # followed by AHEAD of the next rows'
    real* weights
    real* targets
    real* dots  # working space, with a number for each neighbor
    const vec** base  # its rows, or NULL
    vec* base_diagonals  # those of its blocks of LANES, as sum_diagonals lays them out
    real base_scale
    vec* ridge
    const vec* shift


cdef void add_pull(const Row* row, const vec* x, bint with_targets, vec* out) noexcept nogil:
    """out += sum (target_k - weight_k y_k.x) y_k, or the same with zero targets."""
    cdef size batch = max(<size>8, BATCH_BYTES // (row.used * <size>sizeof(vec)) & -8)
    cdef size k, count, first = 0
    cdef real* shares = row.dots
    cdef real sign = with_targets
    while first < row.count:
        count = min(batch, row.count - first)
        set_dots(row.neighbors + first, count, x, row.used, row.far and with_targets, shares)
        for k in range(count):
            shares[k] = sign * row.targets[first + k] - row.weights[first + k] * shares[k]
        add_combination(out, shares, row.neighbors + first, count, row.used)
        first += count


cdef real curvature_along(const Row* row, const vec* x) noexcept nogil:
    """The sum of weight_k (y_k.x)^2."""
    cdef size k
    set_dots(row.neighbors, row.count, x, row.used, False, row.dots)
    for k in range(row.count):
        row.dots[k] *= row.dots[k]
    return dot_reals(row.weights, row.dots, row.count)


cdef void add_base_products(const Row* row, const vec* x, vec* out) noexcept nogil:
    cdef Product p = Product(out, <const real*>x, row.base[0], row.width, 1, row.width, row.dim, 1)
    add_tiles(&p, row.width * LANES, row.used)


cdef inline void set_prior_pulls(
    const Row* rows, size count, const vec* x, vec* out, size used
) noexcept nogil:
    """out = -(base_scale * base + diag(ridge)) x, for up to TILE rows, which read the base once."""
    cdef size j, v, width = rows.width
    cdef const vec* ridge
    cdef real scale
    clear(out, count * width)
    if rows.base != NULL:
        add_base_products(rows, x, out)
    for j in range(count):
        scale, ridge = -rows[j].base_scale, rows[j].ridge
        for v in range(used):
            out[j * width + v] = scale * out[j * width + v] - ridge[v] * x[j * width + v]


cdef inline void charge_dots(const Row* row) noexcept nogil:
    cdef size k
    for k in range(row.count):
        row.targets[k] -= row.weights[k] * row.dots[k]


cdef inline void charge_residuals(const Row* row, const vec* x) noexcept nogil:
    """Takes what x explains off the targets."""
    set_dots(row.neighbors, row.count, x, row.used, row.far, row.dots)
    charge_dots(row)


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
        for r in range((row.dim + TILE - 1) // TILE * TILE):
            for v in range(r // LANES + 1):
                matrix[r * width + v] = row.base_scale * row.base[r][v]
    for r in range(row.dim):
        (<real*>(matrix + r * width))[r] += (<real*>row.ridge)[r]
    memcpy(rhs, row.shift, width * sizeof(vec))
    for first from 0 <= first < row.true_count by GATHER:
        depth = min(<size>GATHER, row.true_count - first)
        for k in range(depth):
            if row.far:
                prefetch_row(row.neighbors[first + k + AHEAD], width)
            y, weight = row.neighbors[first + k], row.weights[first + k]
            if not row.has_negative:
                weight = <real>sqrt(weight)
            for v in range(width):
                weighted[k * width + v] = weight * y[v]
            if row.has_negative:
                for v in range(width):
                    block[k * width + v] = y[v]
        add_combination(rhs, row.targets + first, row.neighbors + first, depth, row.used)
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
