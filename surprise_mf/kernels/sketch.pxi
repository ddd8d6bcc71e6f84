# A copy of the item vectors at one byte for each number.
#
# Ranking for one user is bound by reading every item's vector. The sketch is a quarter of the size
# or less, and rounds each number by at most half of its row's step, which bounds each score.

cdef enum:
    STRIP = 8  # vectors of items whose dots are taken together


cdef class Sketch:
    cdef Scratch memory
    cdef signed char* codes  # for each STRIP * LANES items, their factors transposed
    cdef vec* steps
    cdef vec* unit_steps  # the steps of the vectors scaled to length 1
    cdef size n_rows, dim

    def __init__(self, const real[:, :] vectors):
        cdef size i, k, dim = vectors.shape[1], wide = STRIP * LANES
        cdef real largest, inverse
        cdef double squares
        cdef signed char* lane
        self.n_rows, self.dim, self.memory = vectors.shape[0], dim, Scratch()
        self.codes = <signed char*>self.memory.take(self.n_rows + wide, dim)
        self.steps = <vec*>self.memory.take(self.n_rows + wide, sizeof(real))
        self.unit_steps = <vec*>self.memory.take(self.n_rows + wide, sizeof(real))
        with nogil:
            for i in range(self.n_rows):
                largest, squares = 0, 0
                for k in range(dim):
                    largest = max(largest, <real>fabs(vectors[i, k]))
                    squares += <double>vectors[i, k] * vectors[i, k]
                if not 1e-30 < squares < 1e30:  # with codes of 0, these steps still bound the row
                    (<real*>self.steps)[i], (<real*>self.unit_steps)[i] = 2 * largest, 2
                    continue
                (<real*>self.steps)[i], inverse = largest / 127, 127 / largest
                (<real*>self.unit_steps)[i] = largest / 127 / sqrt(squares)
                lane = self.codes + i // wide * wide * dim + i % wide
                for k in range(dim):
                    lane[k * wide] = <int>(vectors[i, k] * inverse + <real>128.5) - 128

    cdef inline void dots(self, size first, const real* user, vec* out) noexcept nogil:
        """The dots of a strip of items with the user, in steps."""
        cdef const signed char* codes = self.codes + first * self.dim
        cdef vec sums[STRIP]
        cdef size k, v
        clear(sums, STRIP)
        for k in range(self.dim):
            for v in range(STRIP):
                sums[v] += user[k] * from_bytes(codes + (k * STRIP + v) * LANES)
        for v in range(STRIP):
            out[v] = sums[v]
