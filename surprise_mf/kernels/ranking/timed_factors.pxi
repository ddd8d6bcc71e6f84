# Scores pairs with the time terms of timeSVD++, which scoring/timed.py declares.


cdef class TimedFactors(Factors):
    cdef Vectors bin, drift, factor_drift, day_factors, mean_days, last_days
    cdef double first_day, last_day, beta

    def __init__(self, scorer):
        Factors.__init__(self, scorer)
        self.bin, self.drift = Vectors(scorer.bin), Vectors(scorer.drift)
        self.factor_drift = Vectors(scorer.factor_drift)
        self.day_factors = Vectors(scorer.day_factors)
        self.mean_days = Vectors(scorer.mean_days, True)
        self.last_days = Vectors(scorer.last_days, True)
        self.first_day, self.last_day, self.beta = scorer.first_day, scorer.last_day, scorer.beta
        cdef size n_users = self.pu.n_rows, dim = self.qi.dim
        if not (
            self.bin.has_shape(self.qi.n_rows, max(self.bin.dim, 1))
            and self.drift.has_shape(n_users, 1)
            and self.factor_drift.has_shape(n_users, dim)
            and self.day_factors.has_shape(max(self.day_factors.n_rows, 1), dim)
            and self.mean_days.n_rows == self.last_days.n_rows == n_users
        ):
            raise ValueError("the time terms do not have one row per item and per user")

    cdef inline double day_of(self, size u, double time) noexcept nogil:
        """The day of a time, or else the user's latest, held inside the training span."""
        cdef double day = floor(time / SECONDS_PER_DAY)
        if time != time:
            day = self.last_day if u < 0 else (<const double*>self.last_days.row(u))[0]
        return min(max(day, self.first_day), self.last_day)

    cdef size period(self, size u, double time) noexcept nogil:
        cdef double days = self.day_of(u, time) - self.first_day
        cdef double place = days * self.bin.dim / (self.last_day - self.first_day + 1)
        return <size>place if 0 <= place < self.bin.dim else 0

    cdef real item_bias(self, size u, size i, double time) noexcept nogil:
        return self.bi.row(i)[0] + self.bin.row(i)[self.period(u, time)]

    cdef double user(self, size u, double time, real* vector) noexcept nogil:
        cdef double level = Factors.user(self, u, time, vector)
        cdef size k, slot = self.slot(u, time)
        cdef real gap = self.day_of(u, time) - (<const double*>self.mean_days.row(u))[0]
        cdef real deviation = copysign(pow(fabs(gap), self.beta), gap)
        cdef const real* row = self.factor_drift.row(u)
        for k in range(self.qi.dim):
            vector[k] += deviation * row[k]
        if slot >= 0:  # with day factors off, there is one row of zeros
            row = self.day_factors.row(min(slot, self.day_factors.n_rows - 1))
            for k in range(self.qi.dim):
                vector[k] += row[k]
        return level + <real>(deviation * self.drift.row(u)[0])

    def periods(self, const int[::1] users, const double[::1] times):
        """The period whose item biases apply to each user."""
        cdef int[::1] result = np.empty(users.shape[0], np.intc)
        cdef size k
        self.check(users, None, times)
        for k in range(users.shape[0]):
            result[k] = self.period(users[k], NAN if times is None else times[k])
        return result.base
