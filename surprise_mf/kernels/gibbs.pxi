# The implicit terms of BayesianSVD.

cdef struct Term:
    const int* rows
    size count
    const real* weights
    const real* ratio
    const real* noise
    real* y
    vec* residuals
    size width


cdef inline void draw_term(const Term* term, size first, size count) noexcept nogil:
    """Redraws one or two vectors of a y, which stay in registers. Columns are independent."""
    cdef vec sums[2]
    cdef vec change[2]
    cdef vec* residuals = term.residuals + first
    cdef const int* rows = term.rows
    cdef const real* weights = term.weights
    cdef real weight, precision, mass = 0
    cdef size k, v, column, width = term.width
    clear(sums, count)
    for k in range(term.count):
        weight = weights[rows[k]]
        add_scaled(sums, weight, residuals + rows[k] * width, count)
        mass += weight * weight
    for v in range(count):
        change[v] = sums[v]
    for k in range(count * LANES):
        column = first * LANES + k
        precision = mass + term.ratio[column]
        (<real*>change)[k] += term.noise[column] * <real>sqrt(precision)
        (<real*>change)[k] -= term.ratio[column] * term.y[column]
        (<real*>change)[k] /= precision
    add_scaled(<vec*>term.y + first, 1, change, count)
    for v in range(count):
        sums[v] = change[v]
    for k in range(term.count):
        add_scaled(residuals + rows[k] * width, -weights[rows[k]], sums, count)


def draw_implicit(
    members, size start, size stop, const real[::1] weights, const real[::1] ratio,
    const real[:, ::1] noise, real[:, ::1] y, real[:, ::1] residuals,
):
    """Redraws y[start:stop] in turn, keeping `residuals` current. All matrices are padded.

    The model is residuals[r] = row r - weights[r] * (sum of the y that list r among their
    `members`). `ratio` is, by column, the prior precision of y over that of the residuals, and
    `noise` has the residuals' prior deviation.
    """
    cdef const int64_t[::1] starts = members.starts
    cdef const int[::1] rows = members.columns
    cdef size j, v, width = y.shape[1] // LANES
    cdef Term term
    with nogil:
        for j in range(start, stop):
            term = Term(
                &rows[0] + starts[j], starts[j + 1] - starts[j], &weights[0], &ratio[0],
                &noise[j - start, 0], &y[j, 0], <vec*>&residuals[0, 0], width,
            )
            for v from 0 <= v < width - 1 by 2:
                draw_term(&term, v, 2)
            if width & 1:
                draw_term(&term, width - 1, 1)
