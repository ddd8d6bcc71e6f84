# A copy of the item vectors at one byte for each number.
#
# Ranking for one user is bound by reading every item's vector. The sketch is a quarter of the size
# or less, and rounds each number by at most half of its row's step, which bounds each score.

cdef enum:
    STRIP = 64  # items whose dots are taken together


cdef struct Probe:
    # A user's vector is about step * codes. Its dot with an item is at most
    # (step * the dot of their codes + slack) * the item's step + error * the item's length.
    int8_t codes[MAX_FACTORS]
    real step
    real slack
    real error


cdef inline real largest_of(const real* vector, size dim) noexcept nogil:
    cdef real largest = 0
    cdef size k
    for k in range(dim):
        largest = max(largest, <real>fabs(vector[k]))
    return largest


cdef inline bint is_tame(real largest) noexcept nogil:
    """Whether a vector with this largest number can be rounded and squared without overflow."""
    return 1e-15 < largest < 1e15


cdef bint make_probe(Probe* probe, const real* user, size dim) noexcept nogil:
    """Rounds a user's vector, and says whether that was possible."""
    cdef real largest = largest_of(user, dim), total = 0, squares = 0, gap
    cdef size k
    if not is_tame(largest):
        return False
    probe.step, probe.slack = largest / 63, 0
    memset(probe.codes, 0, (dim + 3) // 4 * 4)
    for k in range(dim):
        probe.codes[k] = <int>(user[k] / probe.step + <real>64.5) - 64
        gap = user[k] - probe.step * probe.codes[k]
        total, squares = total + probe.codes[k], squares + gap * gap
        probe.slack += <real>0.52 * fabs(probe.step * probe.codes[k])
    probe.slack -= 128 * total * probe.step  # the items' codes are 128 too high
    probe.error = 1.001 * sqrt(squares)
    return True


cdef class Sketch:
    cdef Scratch memory
    cdef uint8_t* codes  # as byte_dots takes them, 128 above the rounded numbers
    cdef real* steps
    cdef real* lengths
    cdef size n_rows, dim, quads

    def __init__(self, array):
        cdef Vectors vectors = Vectors(array)
        cdef size i, k, dim = vectors.dim
        cdef const real* row
        cdef real largest, inverse
        cdef uint8_t* lane
        self.n_rows, self.dim, self.quads = vectors.n_rows, dim, (dim + 3) // 4
        self.memory = Scratch()
        self.codes = <uint8_t*>self.memory.take(self.n_rows + STRIP, 4 * self.quads)
        self.steps = <real*>self.memory.take(self.n_rows + STRIP, sizeof(real))
        self.lengths = <real*>self.memory.take(self.n_rows + STRIP, sizeof(real))
        with nogil:
            for i in range(self.n_rows):
                row = vectors.row(i)
                largest = largest_of(row, dim)
                if not is_tame(largest):  # a negative length has the row always scored exactly
                    self.lengths[i] = -1
                    continue
                self.steps[i], inverse = largest / 127, 127 / largest
                self.lengths[i] = sqrt(dot_reals(row, row, dim))
                lane = self.codes + i // STRIP * STRIP * 4 * self.quads + 4 * (i % STRIP)
                for k in range(dim):
                    lane[k // 4 * 4 * STRIP + k % 4] = <int>(row[k] * inverse + <real>128.5)

    cdef inline uint64_t reaching(
        self, const Probe* probe, size first, const real* biases, bint by_cosine, real bound
    ) noexcept nogil:
        """A bit for each item of a whole strip whose score, less the level, may reach the bound."""
        cdef int32_t dots[STRIP]
        cdef real ceilings[STRIP]
        cdef const real* steps = self.steps + first
        cdef const real* lengths = self.lengths + first
        cdef real step = probe.step, slack = probe.slack, error = probe.error
        cdef uint64_t bits = 0
        cdef size k
        byte_dots(self.codes + first * 4 * self.quads, probe.codes, self.quads, dots)
        for k in range(STRIP):
            ceilings[k] = (step * <real>dots[k] + slack) * steps[k] + error * lengths[k]
        if by_cosine:
            for k in range(STRIP):
                ceilings[k] *= biases[first + k] / lengths[k]
        else:
            for k in range(STRIP):
                ceilings[k] += biases[first + k]
        for k in range(STRIP // LANES):
            bits |= lanes_reaching((<vec*>ceilings)[k], bound) << k * LANES
            bits |= lanes_reaching(-(<const vec*>lengths)[k], 0) << k * LANES
        return bits
