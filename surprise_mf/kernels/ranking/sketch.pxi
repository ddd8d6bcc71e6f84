# A copy of the item vectors at one byte for each number.
#
# Ranking for one user is bound by reading and multiplying every item's vector. The sketch is a
# quarter of the size or less. Its codes are so short that a dot product of them fits 16 bits, and
# what the rounding lost bounds each score.

cdef enum:
    STRIP = 64  # items whose dots are taken together
    ITEM_LENGTH = 255  # of a vector of codes, at most. The product of the two is below 2^15.
    USER_LENGTH = 128


cdef struct Probe:
    # Its dot with an item is at most (the dot of their codes + slack) * step * the item's step.
    int8_t codes[MAX_FACTORS]
    int16_t start  # what takes the 128 off the items' codes
    real step
    real slack
    real length


cdef inline real step_for(const real* vector, size dim, real top, real length) noexcept nogil:
    """The step at which no code passes `top`, nor their length `length`.

    It is 0 for a vector that cannot be rounded and squared without overflow.
    """
    cdef real largest = 0
    cdef size k
    for k in range(dim):
        largest = max(largest, <real>fabs(vector[k]))
    cdef real step = sqrt(dot_reals(vector, vector, dim)) / (length - 0.51 * sqrt(dim))
    return max(step, largest / top) if 1e-15 < largest < 1e15 and step == step else 0


cdef inline real round_into(
    int8_t* codes, const real* vector, size dim, real step
) noexcept nogil:
    """Returns the length of what the rounding lost, in steps."""
    cdef real exact, lost = 0, inverse = 1 / step
    cdef size k
    for k in range(dim):
        exact = vector[k] * inverse
        codes[k] = <int>(exact + <real>128.5) - 128
        lost += (exact - codes[k]) * (exact - codes[k])
    return sqrt(lost)


cdef class Sketch:
    """With an `order`, it holds the rows in that order, and as unit vectors."""

    cdef Scratch memory
    cdef uint8_t* codes  # as byte_dots takes them, 128 above the rounded numbers
    cdef real* steps
    cdef real lost  # the most in any row
    cdef const int[::1] order
    cdef size n_rows, dim, pairs

    def __init__(self, array, order=None):
        cdef Vectors vectors = Vectors(array)
        cdef size i, k, dim = vectors.dim
        cdef int8_t codes[MAX_FACTORS]
        cdef const real* row
        cdef uint8_t* lane
        cdef bint is_ordered = order is not None
        self.n_rows, self.dim, self.pairs, self.order = vectors.n_rows, dim, (dim + 1) // 2, order
        if dim > MAX_FACTORS or (is_ordered and len(order) != self.n_rows):
            raise ValueError("there are too many factors, or qi does not have one row per item")
        self.memory = Scratch()
        self.codes = <uint8_t*>self.memory.take(self.n_rows + STRIP, 2 * self.pairs)
        self.steps = <real*>self.memory.take(self.n_rows + STRIP, sizeof(real))
        with nogil:
            for i in range(self.n_rows):
                row = vectors.row(self.order[i] if is_ordered else i)
                self.steps[i] = step_for(row, dim, 127, ITEM_LENGTH)
                if self.steps[i] == 0:  # such a row is always scored exactly
                    memset(codes, 0, dim)
                    self.steps[i] = 1e30 if is_ordered else INFINITY
                else:
                    self.lost = max(self.lost, round_into(codes, row, dim, self.steps[i]))
                    if is_ordered:
                        self.steps[i] /= sqrt(dot_reals(row, row, dim))
                lane = self.codes + i // STRIP * STRIP * 2 * self.pairs + 2 * (i % STRIP)
                for k in range(dim):
                    lane[k // 2 * 2 * STRIP + k % 2] = codes[k] + 128

    cdef bint make_probe(self, Probe* probe, const real* user) noexcept nogil:
        """Rounds a user's vector, and says whether that was possible."""
        cdef size k, total = 0
        probe.step = step_for(user, self.dim, 63, USER_LENGTH)
        if probe.step == 0:
            return False
        probe.codes[2 * self.pairs - 1] = 0
        cdef real lost = round_into(probe.codes, user, self.dim, probe.step)
        for k in range(self.dim):
            total += probe.codes[k]
        probe.start = <int16_t>(-128 * total)
        probe.length = 1.001 * sqrt(dot_reals(user, user, self.dim))
        probe.slack = 8 + lost * ITEM_LENGTH + self.lost * probe.length / probe.step
        return True

    cdef inline uint64_t reaching(
        self, const Probe* probe, size first, const real* biases, bint by_cosine, real bound
    ) noexcept nogil:
        """A bit for each row of a whole strip whose score, less the level, may reach the bound."""
        cdef int16_t dots[STRIP]
        cdef real ceilings[STRIP]
        cdef real weights[STRIP]
        cdef const real* steps = self.steps + first
        cdef real step = probe.step, slack = probe.slack
        cdef uint64_t bits = 0
        cdef size k
        if by_cosine:
            for k in range(STRIP // LANES):
                (<vec*>weights)[k] = gather(biases, &self.order[first + k * LANES])
                bits |= lanes_reaching((<vec*>weights)[k] * probe.length, bound)
            if not bits:  # no cosine could make up for so little weight
                return 0
        byte_dots(self.codes + first * 2 * self.pairs, probe.codes, self.pairs, probe.start, dots)
        for k in range(STRIP):
            ceilings[k] = (<real>dots[k] + slack) * step * steps[k]
        bits = 0
        for k in range(STRIP // LANES):
            if by_cosine:
                (<vec*>ceilings)[k] *= (<vec*>weights)[k]
            else:
                (<vec*>ceilings)[k] += (<const vec*>(biases + first))[k]
            bits |= lanes_reaching((<vec*>ceilings)[k], bound) << k * LANES
        return bits
