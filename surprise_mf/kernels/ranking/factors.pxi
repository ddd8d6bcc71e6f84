# Reads the factors and biases of a fitted model, and scores pairs with them.

cdef enum:
    SECONDS_PER_DAY = 86400


ctypedef fused key_type:
    int
    int64_t


cdef inline size find_sorted(const key_type* keys, size count, int64_t key) noexcept nogil:
    """The place of a key among ascending ones, or -1."""
    cdef size half, first = 0
    if count == 0 or key < keys[0]:
        return -1
    while count > 1:
        half = count // 2
        first += half * (keys[first + half] <= key)
        count -= half
    return first if keys[first] == key else -1


cdef as_rows(array, bint of_doubles):
    rows = array if array.ndim == 2 else array[:, None]
    return rows.astype(float, copy=False).view(REAL) if of_doubles else rows


cdef class Vectors:
    """The rows of an array, or of a Patched array, which data/overlay.py describes."""

    cdef const real[:, :] base, changed_values
    cdef const int[::1] changed_rows
    cdef size n_rows, dim, n_changed

    def __init__(self, array, bint of_doubles=False):
        """`of_doubles` takes a column of float64 in any precision. Its reader casts the rows."""
        base = getattr(array, "original", array)
        self.base = as_rows(base, of_doubles)
        self.n_rows, self.dim = len(array), self.base.shape[1]
        if self.dim > 1 and self.n_rows and self.base.strides[1] != sizeof(real):
            raise ValueError("the numbers of a row must lie side by side")
        if base is not array:
            self.changed_values = as_rows(array.values, of_doubles)
            self.changed_rows, self.n_changed = array.rows, len(array.rows)

    cdef inline bint has_shape(self, size n_rows, size dim) noexcept:
        return self.n_rows == n_rows and self.dim == dim

    cdef inline size changed_place(self, size r) noexcept nogil:
        """The place of a row among the changed ones, or -1."""
        return find_sorted(&self.changed_rows[0], self.n_changed, r) if self.n_changed else -1

    cdef inline const real* row(self, size r) noexcept nogil:
        cdef size place = self.changed_place(r)
        if self.dim == 0:
            return NULL
        return &self.changed_values[place, 0] if place >= 0 else &self.base[r, 0]


cdef class Factors:
    """Scores pairs as level + bu + bi + (pu + zu) . qi, plus any bias of the user's day.

    Row -1 is unknown, and adds nothing. A time of NaN is none, and so are `times` of None.
    """

    cdef Vectors pu, qi, bu, bi, zu
    cdef const real[:] day
    cdef const int64_t[::1] day_keys  # as data/days.py makes them
    cdef double level
    cdef bint is_plain

    def __init__(self, scorer):
        zu, self.level = getattr(scorer, "zu", None), scorer.level
        self.pu, self.qi = Vectors(scorer.pu), Vectors(scorer.qi)
        self.bu, self.bi = Vectors(scorer.bu), Vectors(scorer.bi)
        self.zu = None if zu is None else Vectors(zu)
        self.day, self.day_keys = (scorer.day, scorer.day_keys) if scorer.timed else (None, None)
        self.is_plain = zu is None and not scorer.timed
        if self.pu.dim != self.qi.dim or (zu is not None and self.zu.dim != self.qi.dim):
            raise ValueError("user and item factors differ in length")
        if self.qi.dim > MAX_FACTORS or self.bu.dim != 1 or self.bi.dim != 1:
            raise ValueError("there are too many factors, or more than one bias in a row")
        if self.qi.n_rows != self.bi.n_rows:
            raise ValueError("qi and bi do not both have one row per item")
        if self.pu.n_rows != self.bu.n_rows or (zu is not None and len(zu) != self.pu.n_rows):
            raise ValueError("pu and bu do not both have one row per user")
        if scorer.timed and len(scorer.day) != len(scorer.day_keys):
            raise ValueError("day does not have one entry per user and day")

    cdef inline int check_pair(self, size u, size i) except -1:
        if not (-1 <= u < self.pu.n_rows and -1 <= i < self.qi.n_rows):
            raise ValueError("the factors do not have one row per item and per user")
        return 0

    cdef int check(
        self, const int[::1] users, const int[::1] items, const double[::1] times
    ) except -1:
        cdef size k, count = users.shape[0]
        if not ((items is None or len(items) == count) and (times is None or len(times) == count)):
            raise ValueError("the users, items and times differ in number")
        for k in range(count):
            self.check_pair(users[k], -1 if items is None else items[k])
        return 0

    cdef inline size slot(self, size u, double time) noexcept nogil:
        """The place in `day` of a user and a time, or -1."""
        if self.day is None or not fabs(time) < 1e14:
            return -1
        cdef int64_t key = (<int64_t>u << 32) + <int64_t>floor(time / SECONDS_PER_DAY)
        return find_sorted(&self.day_keys[0], self.day_keys.shape[0], key)

    cdef double user(self, size u, double time, real* vector) noexcept nogil:
        """Sets a known user's vector, and returns the level plus their biases."""
        cdef size k, slot = self.slot(u, time)
        cdef const real* row = self.pu.row(u)
        for k in range(self.qi.dim):
            vector[k] = row[k]
        if self.zu is not None:
            row = self.zu.row(u)
            for k in range(self.qi.dim):
                vector[k] += row[k]
        return self.level + self.bu.row(u)[0] + (self.day[slot] if slot >= 0 else <real>0)

    cdef size period(self, size u, double time) noexcept nogil:
        return -1

    cdef real item_bias(self, size u, size i, double time) noexcept nogil:
        return self.bi.row(i)[0]

    cdef inline double pair(self, size u, size i, double time, real* room) noexcept nogil:
        cdef double score = self.level
        cdef const real* vector = room
        if u >= 0 and self.is_plain:
            score, vector = score + self.bu.row(u)[0], self.pu.row(u)
        elif u >= 0:
            score = self.user(u, time, room)
        if i >= 0:
            score += self.item_bias(u, i, time)
        return score if u < 0 or i < 0 else score + dot_reals(vector, self.qi.row(i), self.qi.dim)

    def one(self, size u, size i, double time):
        """The score of one pair."""
        cdef real room[MAX_FACTORS]
        self.check_pair(u, i)
        return self.pair(u, i, time, room)

    def many(self, const int[::1] users, const int[::1] items, const double[::1] times):
        """The score of each pair."""
        cdef real room[MAX_FACTORS]
        cdef size k, count = users.shape[0], width = (self.qi.dim + LANES - 1) // LANES
        cdef double[::1] out = np.empty(count)
        self.check(users, items, times)
        with nogil:
            for k in range(count):
                if k + AHEAD < count and (users[k + AHEAD] | items[k + AHEAD]) >= 0:
                    prefetch_row(<const vec*>self.pu.row(users[k + AHEAD]), width)
                    prefetch_row(<const vec*>self.qi.row(items[k + AHEAD]), width)
                out[k] = self.pair(users[k], items[k], NAN if times is None else times[k], room)
        return out.base

    def user_term(self, size u, double time):
        """One user's vector, the level plus their biases, and their period or None."""
        cdef real[::1] vector = np.zeros(self.qi.dim, REAL)
        self.check_pair(u, -1)
        cdef size period = self.period(u, time)
        level = self.level if u < 0 else self.user(u, time, &vector[0] if self.qi.dim else NULL)
        return vector.base, level, None if period < 0 else period

    def user_terms(self, const int[::1] users, const double[::1] times):
        """Each user's vector, and the level plus their biases."""
        cdef size k, dim = self.qi.dim
        cdef real[:, ::1] vectors = np.zeros((users.shape[0], dim), REAL)
        cdef double[::1] levels = np.empty(users.shape[0])
        self.check(users, None, times)
        for k in range(users.shape[0]):
            levels[k] = self.level if users[k] < 0 else self.user(
                users[k], NAN if times is None else times[k], &vectors[k, 0] if dim else NULL
            )
        return vectors.base, levels.base
