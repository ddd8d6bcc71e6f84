# The ordered-probit likelihood of BayesianSVD. training/ordinal.py describes the arrays.
#
# The normal distribution is read from two tables, which is several times quicker than erfc.

cdef enum:
    REACH = 8  # deviations that `areas` covers on each side
    MOST_CUTS = 128


cdef class Latents:
    cdef const int64_t[::1] starts
    cdef const uint8_t[::1] classes
    cdef const int[::1] places, slots
    cdef const real[::1] errors, day_changes
    cdef const double[::1] roots, quantiles, areas, usual, precisions, sharpness
    cdef double[:, ::1] cuts
    cdef size turn
    cdef real[::1] by_user, by_item
    cdef double per_deviation

    def __init__(self, ordinal, quantiles, areas):
        """Both tables are evenly spaced: `quantiles` over 0 to 1, and `areas` over the reach."""
        self.starts, self.classes, self.places = ordinal.starts, ordinal.classes, ordinal.places
        self.by_user, self.by_item = ordinal.latents
        self.errors, self.roots = ordinal.errors, ordinal.roots
        self.slots, self.day_changes = ordinal.slots, ordinal.day_changes
        self.cuts, self.usual, self.turn = ordinal.cuts, ordinal.usual, ordinal.turn
        self.precisions, self.sharpness = ordinal.precisions, ordinal.sharpness
        self.quantiles, self.areas = quantiles, areas
        self.per_deviation = (len(areas) - 2) / (2.0 * REACH)

    cdef inline double area(self, double x) noexcept nogil:
        """The area under the normal curve up to x. NaN counts as the lowest x."""
        x = (min(x, <double>REACH) + REACH if x > -REACH else 0) * self.per_deviation
        cdef size k = <size>x
        return self.areas[k] + (x - k) * (self.areas[k + 1] - self.areas[k])

    cdef inline double quantile(self, double area) noexcept nogil:
        cdef size low = 0, middle, high = self.areas.shape[0] - 2
        if 0.005 < area < 0.995:
            area *= self.quantiles.shape[0] - 1
            low = <size>area
            return self.quantiles[low] + (area - low) * (
                self.quantiles[low + 1] - self.quantiles[low]
            )
        while high - low > 1:  # the tails are too steep for that table
            middle = (low + high) // 2
            low, high = (middle, high) if self.areas[middle] < area else (low, middle)
        return (low + 0.5) / self.per_deviation - REACH

    cdef inline double score(self, size k) noexcept nogil:
        cdef double score = self.by_user[k] - self.errors[k]
        return score if self.slots is None else score + self.day_changes[self.slots[k]]

    cdef inline double chance(self, const double* cuts, double score, double root) noexcept nogil:
        return self.area((cuts[1] - score) * root) - self.area((cuts[0] - score) * root) + 1e-12

    cdef void move_cuts(self, size u, double* cuts, uint64_t seed) noexcept nogil:
        """A Metropolis step for every other cut of a user, with the latent values integrated out.

        Such cuts share no class, so each is accepted by itself (after Cowles 1996).
        """
        cdef double proposed[MOST_CUTS]
        cdef double ratios[MOST_CUTS]
        cdef double logs[MOST_CUTS]
        cdef double score, step, root = self.roots[u]
        cdef size k, c, count = self.cuts.shape[1], first = 1 + self.turn % min(2, count - 2)
        cdef double evidence = (self.starts[u + 1] - self.starts[u]) * root * root
        for c in range(count):
            proposed[c], ratios[c], logs[c] = cuts[c], 1, 0
        for c from first <= c < count - 1 by 2:
            step = 3 / sqrt(self.precisions[c] + self.sharpness[c] * evidence)
            step *= 2 * uniform(seed, 2 * (u * count + c)) - 1
            if cuts[c - 1] < cuts[c] + step < cuts[c + 1]:
                proposed[c] += step
        for k in range(self.starts[u], self.starts[u + 1]):
            c, score = self.classes[k], self.score(k)
            ratios[c] *= self.chance(proposed + c, score, root) / self.chance(cuts + c, score, root)
            if not 1e-100 < ratios[c] < 1e100:
                logs[c], ratios[c] = logs[c] + log(ratios[c]), 1
        for c from first <= c < count - 1 by 2:
            step = (proposed[c] - cuts[c]) * (proposed[c] + cuts[c] - 2 * self.usual[c])
            score = log(ratios[c - 1] * ratios[c] / uniform(seed, 2 * (u * count + c) + 1))
            if score + logs[c - 1] + logs[c] > self.precisions[c] * step / 2:
                cuts[c] = proposed[c]

    def draw(self, size start, size stop, uint64_t seed):
        """Draws these users' cuts, and then the latent value of each rating between them."""
        cdef double score, root, deviation, low, high, value
        cdef double* cuts
        cdef size u, k, c
        with nogil:
            for u in range(start, stop):
                root, deviation, cuts = self.roots[u], 1 / self.roots[u], &self.cuts[u, 0]
                self.move_cuts(u, cuts, ~seed)
                for k in range(self.starts[u], self.starts[u + 1]):
                    c, score = self.classes[k], self.score(k)
                    low = self.area((cuts[c] - score) * root)
                    high = self.area((cuts[c + 1] - score) * root)
                    value = self.quantile(low + (high - low) * uniform(seed, k))
                    value = min(max(score + value * deviation, cuts[c]), cuts[c + 1])
                    self.by_user[k] = self.by_item[self.places[k]] = value
