# Stochastic gradient descent for MF and SVD.
#
# A user's ratings form a chain: dot, error, update, dot. Waiting on it costs more than the
# arithmetic on narrow rows, so those take four ratings at once. Wide rows are bound by loads and
# stores, of which the second pass below makes the fewest.

cdef enum:
    LONGEST_RUN = 128  # ratings over which the shrinking of p is put off

cdef struct Step:
    # x <- keep * x + rate * gradient, where keep = 1 - rate * penalty
    real rate
    real keep

cdef struct Steps:
    Step bu
    Step bi
    Step pu
    Step qi

cdef struct Descent:
    Steps steps
    real mean
    size n_factors
    bint sequential  # q steps along the new p, as in MF
    vec* pu
    vec* qi
    real* bu
    real* bi

cdef struct Ratings:
    const int* users
    const int* items
    const real* values
    size count


cdef inline real step_biases(
    const Steps* steps, real* bu, real* bi, real residual, real dot
) noexcept nogil:
    """Returns the error that the biases and the dot leave of `residual`, and steps the biases."""
    cdef real error = (residual - bi[0] - bu[0]) - dot  # the dot is the last to be ready
    bu[0] = steps.bu.keep * bu[0] + steps.bu.rate * error
    bi[0] = steps.bi.keep * bi[0] + steps.bi.rate * error
    return error


cdef inline vec step_factors(const Descent* d, vec p, vec* q, real error) noexcept nogil:
    """Steps one vector of q in place, and returns the stepped p."""
    cdef vec old = q[0]
    cdef vec stepped = d.steps.pu.keep * p + (d.steps.pu.rate * error) * old
    if d.sequential:
        p = stepped
    q[0] = d.steps.qi.keep * old + (d.steps.qi.rate * error) * p
    return stepped


cdef inline real step_rating(
    const Descent* d, const Ratings* r, size k, real dot, size width
) noexcept nogil:
    """Steps along rating k, given its p.q. Returns the squared error."""
    cdef size v, u = r.users[k], i = r.items[k]
    cdef real error = step_biases(&d.steps, d.bu + u, d.bi + i, r.values[k] - d.mean, dot)
    cdef vec* p = d.pu + u * width
    cdef vec* q = d.qi + i * width
    for v in range(width):
        p[v] = step_factors(d, p[v], q + v, error)
    return error * error


cdef inline real step_one(const Descent* d, const Ratings* r, size k, size width) noexcept nogil:
    cdef real dot = dot_vectors(d.pu + r.users[k] * width, d.qi + r.items[k] * width, width)
    return step_rating(d, r, k, dot, width)


cdef inline real step_four(
    const Descent* d, size u, const int* items, const real* ratings, size width
) noexcept nogil:
    """The same as step_one on four distinct items of one user.

    p moves only along the q, so the later errors follow from the first p's dots and those among
    the q, with no vector work between them.
    """
    cdef Steps steps = d.steps
    cdef vec* p = d.pu + u * width
    cdef vec* q[4]
    cdef vec sums[4][4]  # [k][j] is q_k . q_j for k < j, and p . q_j for k == j
    cdef real among[4][4]
    cdef real errors[4]
    cdef real p_kept[4]
    cdef real bu_kept[4]
    cdef real bu = d.bu[u], loss = 0
    cdef vec stepped
    cdef size v, k, j
    for j in range(4):
        q[j] = d.qi + items[j] * width
        p_kept[j] = p_kept[j - 1] * steps.pu.keep if j else <real>1
        bu_kept[j] = bu_kept[j - 1] * steps.bu.keep if j else <real>1
        for k in range(j + 1):
            sums[k][j] = splat(0)
    for v in range(width):
        for j in range(4):
            for k in range(j + 1):
                sums[k][j] += (p[v] if k == j else q[k][v]) * q[j][v]
    lane_sums(sums[0][0], sums[1][1], sums[2][2], sums[3][3], errors)
    lane_sums(sums[2][3], sums[0][1], sums[0][2], sums[0][3], among[0])
    lane_sums(sums[1][2], sums[1][3], sums[1][2], sums[1][3], among[1])
    among[2][3] = among[0][0]
    for j in range(4):
        errors[j] = ratings[j] - d.mean - d.bi[items[j]] - bu_kept[j] * bu - p_kept[j] * errors[j]
        for k in range(j):
            errors[j] -= errors[k] * (
                steps.pu.rate * p_kept[j - k - 1] * among[k][j] + steps.bu.rate * bu_kept[j - k - 1]
            )
    for v in range(width):
        stepped = p[v]
        for k in range(4):
            stepped = step_factors(d, stepped, q[k] + v, errors[k])
        p[v] = stepped
    for k in range(4):
        bu = steps.bu.keep * bu + steps.bu.rate * errors[k]
        d.bi[items[k]] = steps.bi.keep * d.bi[items[k]] + steps.bi.rate * errors[k]
        loss += errors[k] * errors[k]
    d.bu[u] = bu
    return loss


cdef inline void prefetch_ratings(const Ratings* r, size k) noexcept nogil:
    """The processor does not follow so many streams by itself."""
    k = min(k + 96, r.count)
    prefetch(r.users + k)
    prefetch(r.items + k)
    prefetch(r.values + k)


cdef inline bint four_of_a_user(const int* u, const int* i) noexcept nogil:
    return u[0] == u[3] and not (
        (i[0] == i[1]) | (i[0] == i[2]) | (i[0] == i[3])
        | (i[1] == i[2]) | (i[1] == i[3]) | (i[2] == i[3])
    )


cdef inline double descend_in_fours(const Descent* d, const Ratings* r, size width) noexcept nogil:
    cdef double loss = 0
    cdef size j, k = 0
    while k + AHEAD + 4 <= r.count:
        prefetch_ratings(r, k)
        if r.users[k + AHEAD + 3] != r.users[k + AHEAD - 1]:
            prefetch_row(d.pu + r.users[k + AHEAD + 3] * width, width)
        if four_of_a_user(r.users + k, r.items + k):
            for j in range(4):
                prefetch_row(d.qi + r.items[k + AHEAD + j] * width, width)
            loss += step_four(d, r.users[k], r.items + k, r.values + k, width)
            k += 4
        else:
            prefetch_row(d.qi + r.items[k + AHEAD] * width, width)
            loss += step_one(d, r, k, width)
            k += 1
    for j in range(k, r.count):
        loss += step_one(d, r, j, width)
    return loss


cdef struct Multipliers:
    # For one step of a run, at which the user's row is `scale` times p.
    real scale
    real along  # times the error, to step p
    real across  # times the error, to step q
    real undo  # times the squared error, to take p's step back out of q's


cdef void plan_run(const Descent* d, Multipliers* plan) noexcept nogil:
    cdef size k
    cdef double scale = 1, keep = d.steps.pu.keep
    for k in range(LONGEST_RUN + 1):
        plan[k].scale, plan[k].along = scale, d.steps.pu.rate / (scale * keep)
        plan[k].across = d.steps.qi.rate * scale * (keep if d.sequential else 1)
        plan[k].undo = 0 if d.sequential else plan[k].across * plan[k].along
        scale *= keep


cdef inline real step_and_dot(
    vec* p, bint steps, real along, const vec* q, const vec* following, size used
) noexcept nogil:
    """p += along * q, if it `steps`. Returns p's dot with the following item."""
    cdef vec first = splat(0), second = first, third = first
    cdef size v
    for v in range(used):
        if steps:
            p[v] += along * q[v]
        first, second, third = second, third, first + p[v] * following[v]
    reload_memory()
    return lane_sum(first + second + third)


cdef inline double descend_in_runs(
    const Descent* d, const Ratings* r, size width, size used, bint in_registers
) noexcept nogil:
    """Keeps a user's row as a scale times p, and shrinks the scale. Only `used` vectors count.

    The next dot starts before q is stepped, which fills the wait for it.
    """
    cdef Steps steps = d.steps
    cdef Multipliers plan[LONGEST_RUN + 1]
    cdef const Multipliers* by
    cdef real bu, dot, error, across, keep, squares
    cdef vec* q
    cdef vec* own
    cdef vec* p
    cdef vec registers[16]
    cdef double loss = 0
    cdef size u, i, following, v, stop, k = 0, last = r.count - 1
    plan_run(d, plan)
    while k <= last:
        u, stop = r.users[k], min(k + LONGEST_RUN, r.count)
        own, bu, by, squares = d.pu + u * width, d.bu[u], plan, 0
        p = &registers[0] if in_registers else own
        for v in range(used if in_registers else 0):
            p[v] = own[v]
        dot = step_and_dot(p, False, 0, NULL, d.qi + r.items[k] * width, used)
        while k < stop and r.users[k] == u:
            if k + AHEAD // 2 <= last:
                prefetch_row(d.qi + r.items[k + AHEAD // 2] * width, width)
                if r.users[k + AHEAD // 2] != r.users[k + AHEAD // 2 - 1]:
                    prefetch_row(d.pu + r.users[k + AHEAD // 2] * width, width)
            i = r.items[k]
            q = d.qi + i * width
            error = step_biases(&steps, &bu, d.bi + i, r.values[k] - d.mean, by.scale * dot)
            k, following = k + 1, r.items[min(k + 1, last)]
            dot = step_and_dot(p, True, by.along * error, q, d.qi + following * width, used)
            stop = k if following == i else stop  # that dot would be out of date
            across, keep = by.across * error, steps.qi.keep - by.undo * (error * error)
            squares, by = squares + error * error, by + 1
            for v in range(used):
                q[v] = keep * q[v] + across * p[v]
        for v in range(used):
            own[v] = by.scale * p[v]
        d.bu[u], loss = bu, loss + squares
    return loss


cdef inline double descend_narrow(Descent d, Ratings r, size width) noexcept nogil:
    if width == 1:
        return descend_in_fours(&d, &r, 1)
    if width == 2:
        return descend_in_fours(&d, &r, 2)
    if width == 4:
        return descend_in_fours(&d, &r, 4)
    if LANES == 16 and width == 7:  # Surprise's 100 factors
        return descend_in_fours(&d, &r, 7)
    return descend_in_fours(&d, &r, width)


cdef double descend_wide(Descent d, Ratings r, size width, size used) noexcept nogil:
    if used == 8 and width == 8:
        return descend_in_runs(&d, &r, 8, 8, True)
    if used == 13 and width == 14:  # Surprise's 100 factors
        return descend_in_runs(&d, &r, 14, 13, True)
    if used == 16 and width == 16:
        return descend_in_runs(&d, &r, 16, 16, True)
    return descend_in_runs(&d, &r, width, used, False)


cdef double descend_any(Descent d, Ratings r, size width) noexcept nogil:
    cdef size used = (d.n_factors + LANES - 1) // LANES
    if used >= 8 and d.steps.pu.keep > 0.9:
        return descend_wide(d, r, width, used)
    # Each branch compiles to loops of its own, which do not test `sequential`.
    if d.sequential:
        d.sequential = True
        return descend_narrow(d, r, width)
    d.sequential = False
    return descend_narrow(d, r, width)


cdef class Pass:
    """Steps the padded pu and qi, and bu and bi, through ratings that are grouped by user."""

    cdef Descent descent
    cdef const int[::1] users, items
    cdef const real[::1] ratings
    cdef size width
    cdef object arrays

    def __init__(self, ratings, real mean, size n_factors, bint sequential, arrays):
        cdef real[:, ::1] pu = arrays[0], qi = arrays[1]
        cdef real[::1] bu = arrays[2], bi = arrays[3]
        cdef Steps steps = Steps(Step(0, 1), Step(0, 1), Step(0, 1), Step(0, 1))
        self.users, self.items, self.ratings = ratings
        self.width, self.arrays = pu.shape[1] // LANES, arrays
        self.descent = Descent(
            steps, mean, n_factors, sequential, <vec*>&pu[0, 0], <vec*>&qi[0, 0], &bu[0], &bi[0]
        )

    cdef inline Ratings part(self, size start, size stop) noexcept nogil:
        return Ratings(
            &self.users[0] + start, &self.items[0] + start, &self.ratings[0] + start, stop - start
        )

    def in_order(self, Steps steps, size start, size stop):
        """Visits these ratings in turn. Returns the sum of the squared errors met."""
        cdef Descent d = self.descent
        cdef double loss
        cdef unsigned mode = flush_denormals()
        d.steps = steps
        with nogil:
            loss = descend_any(d, self.part(start, stop), self.width)
        restore_denormals(mode)
        return loss

    def on_grid(
        self, Steps steps, TaskQueue queue, const int64_t[:, ::1] blocks, double[::1] losses
    ):
        """Visits whichever blocks `queue` hands to this thread, and sets their losses.

        A block has its first and last rating and item, each last one exclusive.
        """
        cdef Descent d = self.descent
        cdef Scratch scratch = Scratch()
        cdef size k, first, count = np.diff(blocks[:, 2:]).max()
        cdef real* own = <real*>scratch.take(count, sizeof(real))
        cdef unsigned mode = flush_denormals()
        d.steps = steps
        with nogil:
            k = queue.take()
            while k >= 0:
                # Threads would otherwise share the cache lines of popular items' biases.
                first, count = blocks[k, 2], blocks[k, 3] - blocks[k, 2]
                memcpy(own, self.descent.bi + first, count * sizeof(real))
                d.bi = own - first
                losses[k] = descend_any(d, self.part(blocks[k, 0], blocks[k, 1]), self.width)
                memcpy(self.descent.bi + first, own, count * sizeof(real))
                queue.finish(k)
                k = queue.take()
        restore_denormals(mode)
