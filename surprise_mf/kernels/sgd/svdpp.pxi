# Stochastic gradient descent for SVD++ and timeSVD++, at O(f) per rating.
#
# All y_j of a user receive the same affine update. So their weighted sum z is stepped in their
# place, and the y_j are written back once, from how far z moved.

cdef struct TimeSteps:
    Step bin
    Step drift
    Step day
    Step factor_drift
    Step day_factors


cdef class Feedback:
    """Each user's implicit items (rows of the padded yj), and their weights in z."""

    cdef const int64_t[::1] starts
    cdef const int[::1] columns
    cdef const real[::1] weights
    cdef real[:, ::1] yj

    def __init__(self, rows, yj):
        self.starts, self.columns, self.weights = rows
        self.yj = yj

    cdef real gather(self, size u, vec* z) noexcept nogil:
        """Sets z. Returns the sum of squared weights: the number of kinds that the user has."""
        cdef size k, width = self.yj.shape[1] // LANES
        cdef double kinds = 0
        clear(z, width)
        for k in range(self.starts[u], self.starts[u + 1]):
            add_scaled(z, self.weights[k], <vec*>&self.yj[self.columns[k], 0], width)
            kinds += self.weights[k] * <double>self.weights[k]
        return kinds

    cdef void scatter(self, size u, real keep, const vec* change) noexcept nogil:
        cdef size k, v, width = self.yj.shape[1] // LANES
        cdef real weight
        cdef vec* y
        for k in range(self.starts[u], self.starts[u + 1]):
            y, weight = <vec*>&self.yj[self.columns[k], 0], self.weights[k]
            for v in range(width):
                y[v] = keep * y[v] + weight * change[v]

    def sum_into(self, size start, size stop, real[:, ::1] zu):
        cdef size u
        with nogil:
            for u in range(start, stop):
                self.gather(u, <vec*>&zu[u, 0])


cdef class TimeTerms:
    """Each rating's bin, (user, day) slot and deviation, and the parameters that they select."""

    cdef const int[::1] bins, slots
    cdef const real[::1] deviations
    cdef real[::1] drift, day
    cdef real[:, ::1] bin, factor_drift, day_factors
    cdef TimeSteps steps

    def __init__(self, bins, slots, deviations, terms, steps):
        self.bins, self.slots, self.deviations = bins, slots, deviations
        self.bin, self.drift, self.day = terms["bin"], terms["drift"], terms["day"]
        self.factor_drift, self.day_factors = terms["factor_drift"], terms["day_factors"]
        self.steps = steps


cdef inline real step_timed(
    TimeTerms time, size k, size u, size i, real residual,
    const Descent* d, Step z_step, vec* z, vec* whole, size width,
) noexcept nogil:
    cdef size v, slot = time.slots[k]
    cdef real dev = time.deviations[k], error
    cdef TimeSteps steps = time.steps
    cdef real* in_bin = &time.bin[i, time.bins[k]]
    cdef vec* p = d.pu + u * width
    cdef vec* q = d.qi + i * width
    cdef vec* drift = <vec*>&time.factor_drift[u, 0]
    # With day factors off there is one row of them, which stays zero.
    cdef vec* daily = <vec*>&time.day_factors[min(slot, time.day_factors.shape[0] - 1), 0]
    cdef vec old
    for v in range(width):
        whole[v] = (p[v] + z[v]) + (daily[v] + dev * drift[v])
    residual -= in_bin[0] + time.drift[u] * dev + time.day[slot]
    error = step_biases(&d.steps, d.bu + u, d.bi + i, residual, dot_vectors(whole, q, width))
    in_bin[0] = steps.bin.keep * in_bin[0] + steps.bin.rate * error
    time.drift[u] = steps.drift.keep * time.drift[u] + (steps.drift.rate * dev) * error
    time.day[slot] = steps.day.keep * time.day[slot] + steps.day.rate * error
    for v in range(width):
        old = q[v]
        drift[v] = steps.factor_drift.keep * drift[v] + steps.factor_drift.rate * dev * error * old
        daily[v] = steps.day_factors.keep * daily[v] + steps.day_factors.rate * error * old
        step_implicit(d, z_step, p + v, z + v, q + v, whole[v], error)
    return error


cdef inline void step_implicit(
    const Descent* d, Step z_step, vec* p, vec* z, vec* q, vec whole, real error
) noexcept nogil:
    cdef vec old = q[0]
    p[0] = d.steps.pu.keep * p[0] + (d.steps.pu.rate * error) * old
    z[0] = z_step.keep * z[0] + (z_step.rate * error) * old
    q[0] = d.steps.qi.keep * old + (d.steps.qi.rate * error) * whole


cdef inline real step_static(
    size u, size i, real residual, const Descent* d, Step z_step, vec* z, size width
) noexcept nogil:
    cdef vec* p = d.pu + u * width
    cdef vec* q = d.qi + i * width
    cdef vec total = splat(0)
    cdef size v
    for v in range(width):
        total += (p[v] + z[v]) * q[v]
    cdef real error = step_biases(&d.steps, d.bu + u, d.bi + i, residual, lane_sum(total))
    for v in range(width):
        step_implicit(d, z_step, p + v, z + v, q + v, p[v] + z[v], error)
    return error


def svdpp_pass(
    rows, size start, size stop, real mean, Steps steps, Step y_step,
    Feedback feedback not None, TimeTerms time,
    real[:, ::1] pu, real[:, ::1] qi, real[::1] bu, real[::1] bi,
):
    """Steps every parameter through the ratings of users start to stop.

    Returns the sum of the squared errors met.
    """
    cdef const int64_t[::1] starts = rows.starts
    cdef const int[::1] items = rows.columns
    cdef const real[::1] ratings = rows.values
    cdef size u, k, v, width = pu.shape[1] // LANES, last = items.shape[0] - 1
    cdef Descent d = Descent(
        steps, mean, 0, False, <vec*>&pu[0, 0], <vec*>&qi[0, 0], &bu[0], &bi[0]
    )
    cdef Scratch scratch = Scratch()
    cdef vec* z = <vec*>scratch.take(3 * width, sizeof(vec))
    cdef vec* first_z = z + width
    cdef vec* whole = z + 2 * width
    cdef Step z_step = y_step
    cdef real kinds, kept, error, residual
    cdef double loss = 0
    cdef bint timed = time is not None
    cdef unsigned mode = flush_denormals()
    with nogil:
        for u in range(start, stop):
            kinds = feedback.gather(u, z)
            if kinds == 0:
                continue
            z_step.rate = kinds * y_step.rate
            memcpy(first_z, z, width * sizeof(vec))
            for k in range(starts[u], starts[u + 1]):
                prefetch_row(d.qi + items[min(k + AHEAD, last)] * width, width)
                residual = ratings[k] - mean
                if timed:
                    error = step_timed(time, k, u, items[k], residual, &d, z_step, z, whole, width)
                else:
                    error = step_static(u, items[k], residual, &d, z_step, z, width)
                loss += error * error
            kept = pow(y_step.keep, <double>(starts[u + 1] - starts[u]))
            for v in range(width):
                z[v] = (<real>1 / kinds) * (z[v] - kept * first_z[v])
            feedback.scatter(u, kept, z)
    restore_denormals(mode)
    return loss


def merge_copies(real[::1] shared, const real[::1] first, const real[::1] second, real weight):
    """Adds to `shared` the weight times the changes that both of its copies made."""
    cdef size k
    with nogil:
        for k in range(shared.shape[0]):
            shared[k] += weight * ((first[k] - shared[k]) + (second[k] - shared[k]))
