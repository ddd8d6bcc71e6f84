# The three ways to solve a Row. None of them raises its objective.

cdef enum:
    CG_STEPS = 3


cdef inline real rounding() noexcept nogil:
    return 1.2e-7 if sizeof(real) == 4 else 2.3e-16


cdef inline real conjugate_step(
    const Row* row, vec* x, vec* work, real norm, bint is_last, size used
) noexcept nogil:
    """Steps along the direction, whose prior pull is ready. Returns the residual's new norm."""
    cdef vec* residual = work
    cdef vec* direction = work + TILE * row.width
    cdef vec* pull = work + 2 * TILE * row.width
    cdef real new_norm, curvature = 0
    cdef size v
    if is_last:  # no later step needs the residual, which saves half of the work
        curvature = curvature_along(row, direction)
    else:
        add_pull(row, direction, False, pull)
    curvature -= dot_vectors(direction, pull, used)
    if curvature <= 0:
        return 0
    add_scaled(x, norm / curvature, direction, used)
    if is_last:
        return 0
    add_scaled(residual, norm / curvature, pull, used)
    new_norm = dot_vectors(residual, residual, used)
    for v in range(used):
        direction[v] = residual[v] + (new_norm / norm) * direction[v]
    return new_norm


cdef inline void conjugate_steps(
    const Row* rows, size count, vec* x, vec* work, size used
) noexcept nogil:
    cdef size j, step, width = rows.width, each = TILE * width
    cdef real norms[TILE]
    cdef real floors[TILE]
    cdef vec* residual
    memcpy(work + each, x, count * width * sizeof(vec))  # where a whole tile can be read
    set_prior_pulls(rows, count, work + each, work, used)
    for j in range(count):
        residual = work + j * width
        add_scaled(residual, 1, rows[j].shift, used)
        add_pull(rows + j, x + j * width, True, residual)
        memcpy(residual + each, residual, used * sizeof(vec))
        norms[j] = dot_vectors(residual, residual, used)
        # Below this there is only rounding error, which a singular system would amplify.
        floors[j] = 1000 * rounding() * rounding() * norms[j]
    for step in range(1, CG_STEPS + 1):
        set_prior_pulls(rows, count, work + each, work + 2 * each, used)
        for j in range(count):
            if step == 1 or norms[j] > floors[j]:
                norms[j] = conjugate_step(
                    rows + j, x + j * width, work + j * width, norms[j], step == CG_STEPS, used
                )


cdef void conjugate_gradient(const Row* rows, size count, vec* x, vec* work) noexcept nogil:
    """Moves up to TILE rows of x by CG_STEPS steps. `work` holds three times TILE rows."""
    if rows.used == 4:
        conjugate_steps(rows, count, x, work, 4)
    elif rows.used == 8:
        conjugate_steps(rows, count, x, work, 8)
    else:
        conjugate_steps(rows, count, x, work, rows.used)


cdef inline vec sum_diagonals(const Row* row, size v, vec* out) noexcept nogil:
    """The Gram matrix of the neighbors' vector v. Returns the sum of target * that vector.

    It is symmetric, so half of its diagonals hold it all: lane c of out[d] pairs the lanes c and
    (c + d) % LANES.
    """
    cdef vec sums[DIAGONALS]
    cdef vec rotations[DIAGONALS]
    cdef vec weighted, pull = splat(0)
    cdef size k, d
    clear(sums, DIAGONALS)
    for k in range(row.true_count):
        prefetch(row.neighbors[k + AHEAD] + v)
        load_rotations(row.neighbors[k] + v, rotations)
        pull += row.targets[k] * rotations[0]
        weighted = row.weights[k] * rotations[0]
        for d in range(DIAGONALS):
            sums[d] += weighted * rotations[d]
    for d in range(DIAGONALS):
        out[d] = sums[d]
    return pull


cdef inline vec steps_through(vec slope, const vec* curvature) noexcept nogil:
    """The steps that the lanes take in turn, given the diagonals of their matrix."""
    cdef real slopes[LANES]
    cdef real inverses[LANES]
    cdef real steps[LANES]
    cdef const real* cells = <const real*>curvature
    cdef size c, d
    (<vec*>slopes)[0], (<vec*>inverses)[0] = slope, positive_inverses(curvature[0])
    for c in range(LANES):
        steps[c] = slopes[c] * inverses[c]
        for d in range(1, LANES):
            if c + d < LANES:
                slopes[c + d] -= steps[c] * (
                    cells[d * LANES + c] if d < DIAGONALS else cells[(LANES - d) * LANES + c + d]
                )
    return vector_of(steps)


cdef void coordinate_descent(const Row* row, vec* x) noexcept nogil:
    """Moves x by one pass over its coordinates, and uses up the row's targets.

    It takes a vector of coordinates at a time. Their small Gram matrix gives the same steps as
    updating the residuals after each one, and needs no transposed copy of the neighbors.
    """
    cdef vec curvature[DIAGONALS]
    cdef real base_dots[LANES + 4]
    cdef vec slope, change
    cdef size v
    charge_residuals(row, x)
    for v in range(row.used):
        if row.base != NULL:
            set_dots(row.base + v * LANES, max(<size>LANES, 4), x, row.used, False, base_dots)
        slope = sum_diagonals(row, v, curvature)
        slope += row.shift[v] - row.ridge[v] * x[v]
        curvature[0] += row.ridge[v]
        if row.base != NULL:
            slope -= row.base_scale * vector_of(base_dots)
            add_scaled(curvature, row.base_scale, row.base_diagonals + v * DIAGONALS, DIAGONALS)
        change = steps_through(slope, curvature)
        x[v] += change
        if v + 1 < row.used:
            dots_sized(row.neighbors, row.count, v, &change, 1, False, row.dots)
            charge_dots(row)


cdef void factorize(vec* matrix, real* inverses, size dim, size width) noexcept nogil:
    """Overwrites the lower triangle with L, where matrix = L'L, and sets inverses to 1 / diag(L).

    A coordinate that the others determine, up to rounding, gets a zero row: solutions leave it 0.
    """
    cdef size j, r, v, used, stop, start = (dim - 1) // TILE * TILE, stride = width * LANES
    cdef real* cells = <real*>matrix
    cdef real pivot, inverse
    cdef vec* line
    for j in range(dim):
        inverses[j] = 8 * rounding() * cells[j * stride + j]
    while start >= 0:
        stop = min(start + TILE, dim)
        used = (stop - 1) // LANES + 1
        if stop < dim:
            add_product(
                Product(
                    matrix + start * width, cells + stop * stride + start, matrix + stop * width,
                    width, stride, width, dim - stop, -1,
                ),
                used,
            )
        for j in range(stop - 1, start - 1, -1):
            line, pivot = matrix + j * width, cells[j * stride + j]
            inverse = 0 if pivot <= fabs(inverses[j]) else <real>1 / <real>sqrt(pivot)
            inverses[j] = inverse
            for v in range(used):
                line[v] = inverse * line[v]
            for r in range(j - 1, start - 1, -1):
                add_scaled(matrix + r * width, -cells[j * stride + r], line, used)
        start -= TILE


cdef void substitute(
    const vec* factor, const real* inverses, vec* rhs, const real* noise, real* x,
    size dim, size width,
) noexcept nogil:
    """Solves L'L x = rhs, using up rhs. Standard normal noise makes x a draw of precision L'L."""
    cdef size j, k, whole
    cdef const real* line
    cdef real total
    for j in range(dim - 1, -1, -1):
        x[j] = (<real*>rhs)[j] * inverses[j]
        add_scaled(rhs, -x[j], factor + j * width, j // LANES + 1)
    for j in range(dim):
        line, whole = <const real*>(factor + j * width), j // LANES
        total = x[j] + (noise[j] if noise != NULL else <real>0)
        total -= dot_vectors(<const vec*>line, <const vec*>x, whole)
        for k in range(whole * LANES, j):
            total -= line[k] * x[k]
        x[j] = total * inverses[j]
