# Stochastic gradient descent for MF and SVD.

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
    # MF steps q along the new p. That is the old p times `p_share`, plus q times error * `q_share`.
    real p_share
    real q_share
    vec* pu
    vec* qi
    real* bu
    real* bi


cdef inline real step_biases(
    const Steps* steps, real* bu, real* bi, real residual
) noexcept nogil:
    """Returns the error that the biases leave of `residual`, and steps them along it."""
    cdef real error = (residual - bi[0]) - bu[0]
    bu[0] = steps.bu.keep * bu[0] + steps.bu.rate * error
    bi[0] = steps.bi.keep * bi[0] + steps.bi.rate * error
    return error


cdef inline vec step_factors(const Descent* d, vec p, vec* q, real error) noexcept nogil:
    """Steps one vector of q in place, and returns the stepped p."""
    cdef vec old = q[0]
    cdef real along = d.steps.qi.rate * error
    q[0] = (d.steps.qi.keep + along * error * d.q_share) * old + (along * d.p_share) * p
    return d.steps.pu.keep * p + (d.steps.pu.rate * error) * old


cdef inline double descend(
    Descent d, const int* users, const int* items, const real* ratings, size count, size width
) noexcept nogil:
    cdef double loss = 0
    cdef size k = 0, v, ahead
    cdef int u, i, j
    cdef real first, second
    cdef vec pq, pr, qr
    cdef vec* p
    cdef vec* q
    cdef vec* r
    while k < count:
        u, i = users[k], items[k]
        p, q = d.pu + u * width, d.qi + i * width
        ahead = min(k + AHEAD, count - 1)
        prefetch_row(d.qi + items[ahead] * width, width)
        if users[ahead] != u:
            prefetch_row(d.pu + users[ahead] * width, width)
        if k + 1 == count or users[k + 1] != u or items[k + 1] == i:
            first = ratings[k] - d.mean - dot_vectors(p, q, width)
            first = step_biases(&d.steps, d.bu + u, d.bi + i, first)
            for v in range(width):
                p[v] = step_factors(&d, p[v], q + v, first)
            loss += first * first
            k += 1
            continue
        # One user's ratings form a chain: dot, error, update, dot. Taking two at once halves it,
        # because the second dot follows from p.r and q.r without waiting for the first update.
        j = items[k + 1]
        r = d.qi + j * width
        prefetch_row(d.qi + items[ahead - 1] * width, width)
        pq = pr = qr = splat(0)
        for v in range(width):
            pq += p[v] * q[v]
            pr += p[v] * r[v]
            qr += q[v] * r[v]
        first = step_biases(&d.steps, d.bu + u, d.bi + i, ratings[k] - d.mean - lane_sum(pq))
        second = ratings[k + 1] - d.mean - d.steps.pu.keep * lane_sum(pr)
        second -= first * (d.steps.pu.rate * lane_sum(qr))
        second = step_biases(&d.steps, d.bu + u, d.bi + j, second)
        for v in range(width):
            p[v] = step_factors(&d, step_factors(&d, p[v], q + v, first), r + v, second)
        loss += first * first + second * second
        k += 2
    return loss


def sgd_pass(
    const int[::1] users, const int[::1] items, const real[::1] ratings,
    real mean, Steps steps, bint sequential,
    real[:, ::1] pu, real[:, ::1] qi, real[::1] bu, real[::1] bi,
):
    """Steps the padded pu and qi, and bu and bi, through the ratings in order.

    With `sequential`, q steps along the new p. Returns the sum of the squared errors met.
    """
    cdef size count = users.shape[0], width = pu.shape[1] // LANES
    if count == 0:
        return 0.0
    cdef Descent d = Descent(
        steps, mean,
        steps.pu.keep if sequential else 1, steps.pu.rate if sequential else 0,
        <vec*>&pu[0, 0], <vec*>&qi[0, 0], &bu[0], &bi[0],
    )
    cdef double loss
    cdef unsigned mode = flush_denormals()
    with nogil:
        if width == 1:
            loss = descend(d, &users[0], &items[0], &ratings[0], count, 1)
        elif width == 2:
            loss = descend(d, &users[0], &items[0], &ratings[0], count, 2)
        elif width == 4:
            loss = descend(d, &users[0], &items[0], &ratings[0], count, 4)
        else:
            loss = descend(d, &users[0], &items[0], &ratings[0], count, width)
    restore_denormals(mode)
    return loss
