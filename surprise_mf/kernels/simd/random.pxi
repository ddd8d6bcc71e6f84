# Random numbers by SplitMix64, whose draws can be had in any order, and so on any thread.


cdef inline uint64_t random_bits(uint64_t seed, uint64_t number) noexcept nogil:
    cdef uint64_t bits = seed + number * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef inline double uniform(uint64_t seed, uint64_t number) noexcept nogil:
    return (<int64_t>(random_bits(seed, number) >> 33) + 0.5) * 2.0**-31


cdef class Noise:
    """Normal draws out of a table of 65,536 quantiles, times a padded row of deviations."""

    cdef const float[::1] quantiles
    cdef const real[::1] deviations
    cdef uint64_t seed

    def __init__(self, quantiles, deviations, seed):
        self.quantiles, self.deviations, self.seed = quantiles, deviations, seed

    cdef void fill(self, size row, real* out) noexcept nogil:
        cdef size k, j, fours = self.deviations.shape[0] // 4
        cdef uint64_t bits
        for k in range(fours):
            bits = random_bits(self.seed, row * fours + k)
            for j in range(4):
                out[4 * k + j] = self.quantiles[bits & 0xFFFF] * self.deviations[4 * k + j]
                bits >>= 16


def polar_normals(double[:, ::1] points, double[::1] out):
    """Marsaglia's polar method, on pairs of uniform numbers. Returns how many draws it made."""
    cdef size k, count = 0
    cdef double x, y, square, scale
    with nogil:
        for k in range(points.shape[0]):  # a branch here would often be guessed wrongly
            x, y = 2 * points[k, 0] - 1, 2 * points[k, 1] - 1
            points[count, 0], points[count, 1], square = x, y, x * x + y * y
            count += (square > 0) & (square < 1)
        for k in range(count):
            x, y = points[k, 0], points[k, 1]
            square = x * x + y * y
            scale = sqrt(-2 * log(square) / square)
            out[2 * k], out[2 * k + 1] = scale * y, scale * x
    return 2 * count
