"""Expected ratings and chances, where a rating is the class that a noisy latent score falls in."""

from libc.math cimport erfc, sqrt

import numpy as np


cdef inline double above(double cut, double score, double variance) noexcept nogil:
    return erfc((cut - score) / sqrt(2 * variance)) / 2


cdef double moment(
    const double* levels, const double* cuts, Py_ssize_t n_cuts, double score, double variance,
    bint is_deviation,
) noexcept nogil:
    cdef double low, high, chance, mean = 0, square = 0
    cdef Py_ssize_t k
    for k in range(n_cuts):
        low, high = levels[k] - levels[0], levels[k + 1] - levels[0]
        chance = above(cuts[k], score, variance)
        mean += (high - low) * chance
        square += (high * high - low * low) * chance
    return sqrt(max(square - mean * mean, 0)) if is_deviation else levels[0] + mean


cdef class Classes:
    """`cuts` has a row for each of the first users. Any other user has the usual cuts."""

    cdef const double[::1] levels, usual
    cdef const double[:, ::1] cuts
    cdef Py_ssize_t count

    def __init__(self, levels, usual, cuts):
        self.levels, self.usual, self.cuts, self.count = levels, usual, cuts, len(usual)
        if not 0 < self.count == len(levels) - 1 == cuts.shape[1]:
            raise ValueError("there must be one cut between each two levels")

    cdef inline const double* cuts_of(self, Py_ssize_t u) noexcept nogil:
        return &self.cuts[u, 0] if 0 <= u < self.cuts.shape[0] else &self.usual[0]

    def moments(self, users, scores, variances, bint is_deviation):
        """The ratings' means or deviations, for single numbers or for arrays that broadcast."""
        if isinstance(scores, float):
            return moment(
                &self.levels[0], self.cuts_of(users), self.count, scores, variances, is_deviation
            )
        result = np.array(scores, float, order="C")
        cdef double[::1] out = result.reshape(-1)
        cdef const double[::1] each = np.broadcast_to(variances, result.shape).astype(float).ravel()
        cdef const int[::1] rows = np.broadcast_to(users, result.shape).astype(np.intc).ravel()
        cdef Py_ssize_t k
        with nogil:
            for k in range(out.shape[0]):
                out[k] = moment(
                    &self.levels[0], self.cuts_of(rows[k]), self.count, out[k], each[k],
                    is_deviation,
                )
        return result

    def chances(self, const int[::1] users, const double[::1] scores, const double[::1] variances):
        """A row for each of these scores, with the chance of each level."""
        result = np.zeros((users.shape[0], self.count + 1))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t r, k
        with nogil:
            for r in range(out.shape[0]):
                out[r, 0] = 1
                for k in range(self.count):
                    out[r, k + 1] = above(self.cuts_of(users[r])[k], scores[r], variances[r])
                    out[r, k] -= out[r, k + 1]
        return result
