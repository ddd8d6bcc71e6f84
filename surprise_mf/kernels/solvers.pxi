# The three ways to solve a Row. None of them raises its objective.

cdef enum:
    CG_STEPS = 3


cdef inline real rounding() noexcept nogil:
    return 1.2e-7 if sizeof(real) == 4 else 2.3e-16


cdef void conjugate_gradient(const Row* row, vec* x, vec* work) noexcept nogil:
    """Moves x by CG_STEPS steps. `work` holds three rows."""
    cdef size v, step, width = row.width
    cdef vec* residual = work
    cdef vec* direction = work + width
    cdef vec* pull = work + 2 * width
    cdef real norm, new_norm, first_norm, curvature
    set_prior_pull(row, x, residual)
    add_scaled(residual, 1, row.shift, width)
    add_pull(row, x, True, residual)
    memcpy(direction, residual, width * sizeof(vec))
    norm = first_norm = dot_vectors(residual, residual, width)
    for step in range(1, CG_STEPS + 1):
        set_prior_pull(row, direction, pull)
        curvature = 0
        if step < CG_STEPS:
            add_pull(row, direction, False, pull)
        else:  # no later step needs the residual, which saves half of the work
            curvature = curvature_along(row, direction)
        curvature -= dot_vectors(direction, pull, width)
        if curvature <= 0:
            return
        add_scaled(x, norm / curvature, direction, width)
        if step == CG_STEPS:
            return
        add_scaled(residual, norm / curvature, pull, width)
        new_norm = dot_vectors(residual, residual, width)
        # What is left is rounding error, which a singular system would amplify.
        if new_norm <= 1000 * rounding() * rounding() * first_norm:
            return
        for v in range(width):
            direction[v] = residual[v] + (new_norm / norm) * direction[v]
        norm = new_norm


cdef inline void charge_residuals(
    const Row* row, size offset, const vec* change, size width
) noexcept nogil:
    cdef real dots[4]
    cdef size k, j
    for k in range(0, row.count, 4):
        if width > 1:
            prefetch_four(row, k, width)
        four_dots(row.neighbours + k, offset, change, width, dots)
        for j in range(4):
            dots[j] = row.targets[k + j] - row.weights[k + j] * dots[j]
        memcpy(row.targets + k, dots, sizeof(dots))


cdef inline vec descend_lanes(const Row* row, const vec* x, size v, size lanes) noexcept nogil:
    """The change that stepping through the first `lanes` coordinates of vector v makes to it.

    Their small Gram matrix gives the same steps as updating the residuals after each coordinate,
    and needs no transposed copy of the neighbours.
    """
    cdef vec curvature[LANES]
    cdef vec stored[LANES]
    cdef vec y, change = splat(0), gradient = splat(0)
    cdef const vec* neighbour
    cdef size k, c
    cdef real pivot, step
    for c in range(lanes):
        curvature[c] = splat(0)
    for k in range(row.true_count):
        neighbour = row.neighbours[k] + v
        gradient += row.targets[k] * neighbour[0]
        y = row.weights[k] * neighbour[0]
        for c in range(lanes):
            curvature[c] += (<const real*>neighbour)[c] * y
    for c in range(lanes):
        stored[c] = curvature[c]
    gradient += row.shift[v] - row.ridge[v] * x[v]
    if row.base != NULL:
        y = splat(0)
        for c in range(lanes):
            (<real*>&y)[c] = dot_vectors(row.base + (v * LANES + c) * row.width, x, row.width)
        gradient -= row.base_scale * y
    for c in range(min(lanes, row.dim - v * LANES)):
        if row.base != NULL:
            stored[c] += row.base_scale * row.base[(v * LANES + c) * row.width + v]
        pivot = (<real*>&stored[c])[c] + (<real*>(row.ridge + v))[c]
        step = (<real*>&gradient)[c] * (<real>1 / pivot if pivot > 0 else <real>0)
        (<real*>&change)[c] = step
        gradient -= step * stored[c]
    return change


cdef void coordinate_descent(const Row* row, vec* x) noexcept nogil:
    """Moves x by one pass over its coordinates. The row's targets become its residuals."""
    cdef size v, left
    cdef vec change
    charge_residuals(row, 0, x, row.width)
    for v in range((row.dim + LANES - 1) // LANES):
        left = row.dim - v * LANES
        if LANES > 4 and left <= 4:
            change = descend_lanes(row, x, v, min(<size>LANES, 4))
        else:
            change = descend_lanes(row, x, v, LANES)
        x[v] += change
        if left > LANES:
            charge_residuals(row, v, &change, 1)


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
