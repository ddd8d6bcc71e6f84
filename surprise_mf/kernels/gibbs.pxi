# The implicit terms of BayesianSVD.

cdef inline void draw_term(
    const int* rows, size count, const real* weights, const real* ratio, const real* noise,
    real* y, vec* residuals, vec* change, size width,
) noexcept nogil:
    cdef real weight, precision, mass = 0
    cdef size k
    clear(change, width)
    for k in range(count):
        weight = weights[rows[k]]
        add_scaled(change, weight, residuals + rows[k] * width, width)
        mass += weight * weight
    for k in range(width * LANES):
        precision = mass + ratio[k]
        (<real*>change)[k] = (
            ((<real*>change)[k] - ratio[k] * y[k] + noise[k] * <real>sqrt(precision)) / precision
        )
    add_scaled(<vec*>y, 1, change, width)
    for k in range(count):
        add_scaled(residuals + rows[k] * width, -weights[rows[k]], change, width)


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
    cdef size j, width = y.shape[1] // LANES
    cdef Scratch scratch = Scratch()
    cdef vec* change = <vec*>scratch.take(width, sizeof(vec))
    with nogil:
        for j in range(start, stop):
            draw_term(
                &rows[0] + starts[j], starts[j + 1] - starts[j], &weights[0], &ratio[0],
                &noise[j - start, 0], &y[j, 0], <vec*>&residuals[0, 0], change, width,
            )
