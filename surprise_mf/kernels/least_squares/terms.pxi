# The sparse ridge regression of one side's rows on their terms: features, or implicit feedback.

cdef struct Term:
    const int* rows
    const real* amounts
    size count
    const real* ratio
    const real* noise  # or NULL
    real* freedom  # or NULL
    real* y
    vec* residuals
    size width


cdef inline void step_strip(const Term* term, size first, size count) noexcept nogil:
    """Steps up to four vectors of a y, which stay in registers. Columns are independent."""
    cdef vec sums[4]
    cdef vec change[4]
    cdef vec precisions[4]
    cdef vec* residuals = term.residuals + first
    cdef const int* rows = term.rows
    cdef const real* amounts = term.amounts
    cdef real mass = 0
    cdef size k, v, width = term.width, start = first * LANES
    clear(sums, count)
    for k in range(term.count):
        mass += amounts[k] * amounts[k]
        for v in range(count):
            sums[v] += amounts[k] * residuals[rows[k] * width + v]
    for v in range(count):
        precisions[v] = splat(mass) + (<const vec*>term.ratio)[first + v]
        change[v] = sums[v] - (<const vec*>term.ratio)[first + v] * (<vec*>term.y)[first + v]
        if term.freedom != NULL:
            (<vec*>term.freedom)[first + v] += splat(mass) / precisions[v]
    for k in range(count * LANES if term.noise != NULL else 0):
        (<real*>change)[k] += term.noise[start + k] * <real>sqrt((<real*>precisions)[k])
    for v in range(count):
        sums[v] = change[v] / precisions[v]
    add_scaled(<vec*>term.y + first, 1, sums, count)
    for k in range(term.count):
        add_scaled(residuals + rows[k] * width, -amounts[k], sums, count)


cdef inline void step_term(const Term* term) noexcept nogil:
    cdef size v
    for v from 0 <= v < term.width - 3 by 4:
        step_strip(term, v, 4)
    if term.width & 2:
        step_strip(term, term.width & ~3, 2)
    if term.width & 1:
        step_strip(term, term.width - 1, 1)


def step_terms(
    terms, size start, size stop, const real[:, ::1] ratios, real[:, ::1] residuals,
    Noise noise, real[:, ::1] freedoms,
):
    """Solves terms.y[start:stop] in turn, keeping `residuals` current. All matrices are padded.

    The model is residuals[r] = row r - the sum of amount * y over the terms that list r among their
    members. `ratios` has, by group and column, the prior precision of y over that of a residual.
    The last two may be None. `noise`, which has a residual's deviation, makes each y a draw.
    `freedoms` gains each group's degrees of freedom.
    """
    cdef const int64_t[::1] starts = terms.members.starts
    cdef const int[::1] rows = terms.members.columns, groups = terms.groups
    cdef const real[::1] amounts = terms.members.values
    cdef real[:, ::1] y = terms.y
    cdef Scratch scratch = Scratch()
    cdef real* draws = <real*>scratch.take(y.shape[1], sizeof(real))
    cdef Term term
    cdef size j
    term.residuals, term.width = <vec*>&residuals[0, 0], y.shape[1] // LANES
    term.noise, term.freedom = NULL, NULL
    cdef unsigned mode = flush_denormals()
    with nogil:
        for j in range(start, stop):
            term.rows, term.amounts = &rows[0] + starts[j], &amounts[0] + starts[j]
            term.count, term.ratio = starts[j + 1] - starts[j], &ratios[groups[j], 0]
            term.y = &y[j, 0]
            if noise is not None:
                noise.fill(j, draws)
                term.noise = draws
            if freedoms is not None:
                term.freedom = &freedoms[groups[j], 0]
            step_term(&term)
    restore_denormals(mode)
