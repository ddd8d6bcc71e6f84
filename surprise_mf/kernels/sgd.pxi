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


cdef inline real step_one(const Descent* d, size u, size i, real rating, size width) noexcept nogil:
    cdef vec* p = d.pu + u * width
    cdef vec* q = d.qi + i * width
    cdef size v
    cdef real error = rating - d.mean - dot_vectors(p, q, width)
    error = step_biases(&d.steps, d.bu + u, d.bi + i, error)
    for v in range(width):
        p[v] = step_factors(d, p[v], q + v, error)
    return error * error


cdef inline real step_four(
    const Descent* d, size u, const int* items, const real* ratings, size width
) noexcept nogil:
    """The same as step_one on four distinct items of one user.

    A user's ratings form a chain: dot, error, update, dot. But p moves only along the q, so the
    later dots follow from the first p's dots and those among the q, with no vector work between.
    """
    cdef vec* p = d.pu + u * width
    cdef vec* q[4]
    cdef vec sums[4][4]  # [k][j] is q_k . q_j for k < j, and p . q_j for k == j
    cdef real dots[4]
    cdef real among[4][4]
    cdef real errors[4]
    cdef real bu = d.bu[u], loss = 0
    cdef vec stepped
    cdef size v, k, j
    for j in range(4):
        q[j] = d.qi + items[j] * width
        for k in range(j + 1):
            sums[k][j] = splat(0)
    for v in range(width):
        for j in range(4):
            for k in range(j + 1):
                sums[k][j] += (p[v] if k == j else q[k][v]) * q[j][v]
    lane_sums(sums[0][0], sums[1][1], sums[2][2], sums[3][3], dots)
    lane_sums(sums[2][3], sums[0][1], sums[0][2], sums[0][3], among[0])
    lane_sums(sums[1][2], sums[1][3], sums[1][2], sums[1][3], among[1])
    among[2][3] = among[0][0]
    for k in range(4):
        errors[k] = step_biases(&d.steps, &bu, d.bi + items[k], ratings[k] - d.mean - dots[k])
        for j in range(k + 1, 4):
            dots[j] = (d.steps.pu.rate * among[k][j]) * errors[k] + d.steps.pu.keep * dots[j]
        loss += errors[k] * errors[k]
    d.bu[u] = bu
    for v in range(width):
        stepped = p[v]
        for k in range(4):
            stepped = step_factors(d, stepped, q[k] + v, errors[k])
        p[v] = stepped
    return loss


cdef inline bint four_of_a_user(const int* users, const int* i) noexcept nogil:
    return users[0] == users[3] and not (
        (i[0] == i[1]) | (i[0] == i[2]) | (i[0] == i[3])
        | (i[1] == i[2]) | (i[1] == i[3]) | (i[2] == i[3])
    )


cdef inline double descend(
    Descent d, const int* users, const int* items, const real* ratings, size count, size width
) noexcept nogil:
    cdef double loss = 0
    cdef size k = 0, j
    while k + AHEAD + 4 <= count:
        if users[k + AHEAD + 3] != users[k + 3]:
            prefetch_row(d.pu + users[k + AHEAD + 3] * width, width)
        if four_of_a_user(users + k, items + k):
            for j in range(4):
                prefetch_row(d.qi + items[k + AHEAD + j] * width, width)
            loss += step_four(&d, users[k], items + k, ratings + k, width)
            k += 4
        else:
            prefetch_row(d.qi + items[k + AHEAD] * width, width)
            loss += step_one(&d, users[k], items[k], ratings[k], width)
            k += 1
    for j in range(k, count):
        loss += step_one(&d, users[j], items[j], ratings[j], width)
    return loss


def sgd_pass(
    const int[::1] users, const int[::1] items, const real[::1] ratings,
    real mean, Steps steps, bint sequential,
    real[:, ::1] pu, real[:, ::1] qi, real[::1] bu, real[::1] bi,
):
    """Steps the padded pu and qi, and bu and bi, through the ratings, which are grouped by user.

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
        elif width == 7:
            loss = descend(d, &users[0], &items[0], &ratings[0], count, 7)
        else:
            loss = descend(d, &users[0], &items[0], &ratings[0], count, width)
    restore_denormals(mode)
    return loss
