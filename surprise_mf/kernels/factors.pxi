# Reads the factors and biases of a fitted model, and scores pairs with them.


cdef class Vectors:
    """The rows of an array, or of a Patched array, which scoring/patched.py describes."""

    cdef const real[:, :] base, journal
    cdef const int[::1] latest, earlier, written
    cdef size n_rows, dim, length

    def __init__(self, array):
        base = getattr(array, "original", array)
        self.base = base if base.ndim == 2 else base[:, None]
        self.n_rows, self.dim = len(array), self.base.shape[1]
        if self.dim > 1 and self.n_rows and self.base.strides[1] != sizeof(real):
            raise ValueError("the numbers of a row must lie side by side")
        if base is not array and array.length:
            values = array.journal.values
            self.journal = values if values.ndim == 2 else values[:, None]
            self.latest, self.earlier = array.journal.latest, array.journal.earlier
            self.written, self.length = array.journal.rows, array.length

    cdef inline size entry(self, size r) noexcept nogil:
        """The journal's entry for a row, or 0 if it is still the original."""
        cdef size entry = self.latest[r] if self.length else 0
        while entry > self.length:
            entry = self.earlier[entry]
        return entry

    cdef inline const real* row(self, size r) noexcept nogil:
        cdef size entry = self.entry(r)
        if self.dim == 0:
            return NULL
        return &self.journal[entry, 0] if entry else &self.base[r, 0]


cdef class Factors:
    """Scores pairs as level + bu + bi + (pu + zu) . qi. Row -1 is unknown, and adds nothing."""

    cdef Vectors pu, qi, bu, bi, zu
    cdef double level

    def __init__(self, double level, pu, qi, bu, bi, zu=None):
        self.level = level
        self.pu, self.qi, self.bu, self.bi = Vectors(pu), Vectors(qi), Vectors(bu), Vectors(bi)
        self.zu = None if zu is None else Vectors(zu)
        if self.pu.dim != self.qi.dim or (zu is not None and self.zu.dim != self.qi.dim):
            raise ValueError("user and item factors differ in length")
        if self.qi.dim > MAX_FACTORS or self.bu.dim != 1 or self.bi.dim != 1:
            raise ValueError("there are too many factors, or more than one bias in a row")
        if self.qi.n_rows != self.bi.n_rows:
            raise ValueError("qi and bi do not both have one row per item")
        if self.pu.n_rows != self.bu.n_rows or (zu is not None and len(zu) != self.pu.n_rows):
            raise ValueError("pu and bu do not both have one row per user")

    cdef inline bint holds(self, size u, size i) noexcept nogil:
        return -1 <= u < self.pu.n_rows and -1 <= i < self.qi.n_rows

    cdef inline double pair(self, size u, size i, double offset, real* summed) noexcept nogil:
        cdef size k, dim = self.qi.dim
        cdef double score = self.level
        cdef const real* user
        cdef const real* implicit
        if u >= 0:
            score = score + self.bu.row(u)[0] + offset
        if i >= 0:
            score += self.bi.row(i)[0]
        if u < 0 or i < 0:
            return score
        user = self.pu.row(u)
        if self.zu is not None:
            implicit = self.zu.row(u)
            for k in range(dim):
                summed[k] = user[k] + implicit[k]
            user = summed
        return score + dot_reals(user, self.qi.row(i), dim)

    def one(self, size u, size i, double offset=0):
        """The score of one pair. The offset joins the user's bias."""
        cdef real summed[MAX_FACTORS]
        if not self.holds(u, i):
            raise ValueError("the factors do not have one row per item and per user")
        return self.pair(u, i, offset, summed)

    def many(
        self, const int[::1] users, const int[::1] items, const double[::1] offsets,
        double[::1] out,
    ):
        """Fills `out` with the pairs' scores. An offset, if given, joins the user's bias."""
        cdef real summed[MAX_FACTORS]
        cdef size k, count = out.shape[0], width = (self.qi.dim + LANES - 1) // LANES
        cdef bint held = users.shape[0] == items.shape[0] == count
        cdef bint has_offsets = offsets is not None
        with nogil:
            for k in range(count if held else 0):
                held &= self.holds(users[k], items[k])
        if not held or (has_offsets and offsets.shape[0] != count):
            raise ValueError("the factors do not have one row per item and per user")
        with nogil:
            for k in range(count):
                if k + AHEAD < count and (users[k + AHEAD] | items[k + AHEAD]) >= 0:
                    prefetch_row(<const vec*>self.pu.row(users[k + AHEAD]), width)
                    prefetch_row(<const vec*>self.qi.row(items[k + AHEAD]), width)
                out[k] = self.pair(users[k], items[k], offsets[k] if has_offsets else 0, summed)

    cdef double user_into(self, size u, real* vector) except? -1:
        """Adds a user's vector to zeros, and returns their level + bias."""
        if not self.holds(u, -1):
            raise ValueError("the factors do not have one row per item and per user")
        if u < 0:
            return self.level
        cdef const real* row = self.pu.row(u)
        cdef size k
        for k in range(self.qi.dim):
            vector[k] = row[k]
        if self.zu is not None:
            row = self.zu.row(u)
            for k in range(self.qi.dim):
                vector[k] += row[k]
        return self.level + self.bu.row(u)[0]

    def user_term(self, size u):
        """One user's vector, and their level + bias."""
        result = np.zeros(self.qi.dim, REAL)
        cdef real[::1] vector = result
        return result, self.user_into(u, &vector[0] if self.qi.dim else NULL)

    def user_terms(self, const int[::1] users):
        """Each user's vector, and their level + bias."""
        cdef size k, dim = self.qi.dim
        result = np.zeros((users.shape[0], dim), REAL), np.empty(users.shape[0])
        cdef real[:, ::1] vectors = result[0]
        cdef double[::1] levels = result[1]
        for k in range(users.shape[0]):
            levels[k] = self.user_into(users[k], &vectors[k, 0] if dim else NULL)
        return result
