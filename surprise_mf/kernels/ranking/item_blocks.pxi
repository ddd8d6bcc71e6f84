# The items' vectors, laid out for scoring many users at once.

cdef enum:
    BLOCK = 3  # vectors of items scored together


cdef class ItemBlocks:
    """Each block has BLOCK * LANES items: their factors, transposed, and then their biases.

    The items that can score highest come first, so that most users never reach the last ones.
    """

    cdef Scratch memory
    cdef vec* cells
    cdef const int[::1] order  # the items
    cdef size dim
    cdef double longest, largest_bias
    # Lengths are measured in each factor's usual size, which makes their bound on a dot tighter.
    cdef double[::1] units
    cdef double[::1] later_lengths, later_biases  # the largest from each place on

    def __init__(self, Vectors vectors, const int[::1] items, biases):
        cdef size c, k, dim = vectors.dim, count = items.shape[0], wide = BLOCK * LANES
        cdef const real* vector
        cdef real* lane
        self.dim, self.memory = dim, Scratch()
        lengths = self.measure(vectors, items)
        # The order assumes users of about the items' size. Any order gives the same lists.
        usual = np.sqrt(np.power(self.units, 4).sum())
        places = np.argsort(-(np.take(biases, items) + usual * lengths))
        self.order, self.later_lengths = np.take(items, places), later_maxima(lengths[places])
        self.cells = <vec*>self.memory.take((count + wide) * (dim + 1), sizeof(real))
        with nogil:
            for c in range(count if dim else 0):
                vector = vectors.row(self.order[min(c + 4, count - 1)])
                prefetch_row(<const vec*>vector, dim // LANES)
                vector = vectors.row(self.order[c])
                lane = <real*>self.cells + c // wide * wide * (dim + 1) + c % wide
                for k in range(dim):
                    lane[k * wide] = vector[k]
                self.longest = max(self.longest, sqrt(dot_reals(vector, vector, dim)))

    cdef measure(self, Vectors vectors, const int[::1] items):
        """Sets the units, and returns the items' lengths, with a margin for rounding."""
        cdef size c, k, dim = self.dim, count = items.shape[0], step = count // 500 + 1
        cdef double[::1] squares = np.zeros(dim), lengths = np.zeros(count)
        cdef real* scaled = <real*>self.memory.take(dim, sizeof(real))
        cdef const real* vector
        for c from 0 <= c < count by step:
            vector = vectors.row(items[c])
            for k in range(dim):
                squares[k] += <double>vector[k] * vector[k] * step / count
        self.units = np.sqrt(np.nan_to_num(squares)).clip(1e-18, 1e18)
        cdef real[::1] inverses = np.reciprocal(self.units).astype(REAL)
        for c in range(count):
            vector = vectors.row(items[c])
            for k in range(dim):
                scaled[k] = vector[k] * inverses[k]
            lengths[c] = 1.001 * sqrt(dot_reals(scaled, scaled, dim))
        return lengths.base

    cdef set_biases(self, biases):
        cdef const real[::1] ordered = np.take(biases, self.order)
        cdef size c, dim = self.dim, wide = BLOCK * LANES
        self.later_biases, self.largest_bias = later_maxima(ordered.base), 0
        for c in range(ordered.shape[0]):
            (<real*>self.cells)[(c // wide * (dim + 1) + dim) * wide + c % wide] = ordered[c]
            self.largest_bias = max(self.largest_bias, fabs(ordered[c]))

    cdef double user_length(self, const real* user) noexcept nogil:
        cdef double total = 0
        cdef size k
        for k in range(self.dim):
            total += (user[k] * self.units[k]) * (user[k] * self.units[k])
        return sqrt(total)

    cdef inline double ceiling(self, size place, double user_length) noexcept nogil:
        """No item from this place on has a higher bias plus dot with the user."""
        return self.later_biases[place] + user_length * self.later_lengths[place]


cdef later_maxima(values):
    return np.fmax.accumulate(values[::-1], dtype=float)[::-1].copy()
