# The item-to-item term of a score: the sum of the weights from a user's items to the scored one.
#
# Weights are multiples of 2^-18, so a sum over full likes is exact in any order.


cdef const int* checked_items(const int[::1] items, size n_items) except? NULL:
    cdef size k
    cdef unsigned highest = 0
    for k in range(items.shape[0]):
        highest = max(highest, <unsigned>items[k])
    if items.shape[0] and highest >= n_items:
        raise ValueError("qi does not have one row per item")
    return &items[0] if items.shape[0] else NULL


cdef class Links:
    """Each item's sources and weights, as scoring/neighbors.py keeps them.

    `original` has a row for each original item, and `by_source` is its transpose. `changed` lists
    in ascending order the items that were folded in since, and has a row for each of those.
    Each item may be several sources, one for each of `n_kinds` of link.
    """

    cdef const int[:, ::1] sources, new_sources
    cdef const float[:, ::1] weights, new_weights
    cdef const int64_t[::1] starts
    cdef const int[::1] targets, changed
    cdef const float[::1] amounts
    cdef float[::1] own_marks
    cdef size n_items, n_sources

    def __init__(self, size n_items, original, by_source, changed, size n_kinds=1):
        self.n_items, self.n_sources = n_items, n_items * n_kinds
        self.own_marks = np.zeros(2 * n_items, np.float32)
        self.sources, self.weights = original
        self.starts, self.targets, self.amounts = by_source
        self.changed, self.new_sources, self.new_weights = changed

    cdef float into(self, size item, const float* marks) noexcept nogil:
        """The sum of the weights into an item from the sources, each times its mark."""
        cdef size k, n_changed = self.changed.shape[0]
        cdef size place = find_sorted(&self.changed[0], n_changed, item) if n_changed else -1
        cdef const int* sources
        cdef const float* weights
        cdef float total = 0
        if place >= 0:
            sources, weights = &self.new_sources[place, 0], &self.new_weights[place, 0]
        else:
            sources, weights = &self.sources[item, 0], &self.weights[item, 0]
        for k in range(self.sources.shape[1]):
            if weights[k] == 0:  # they come first
                break
            total += weights[k] * marks[sources[k]]
        return total

    cdef void spread(
        self, const int* liked, const float* strengths, size count, float* boosts, float* marks
    ) noexcept nogil:
        """Adds to every item the weights from distinct liked ones. `marks` is left at zero."""
        cdef size k, first
        for k in range(count):
            if k + 2 < count and liked[k + 2] + 1 < self.starts.shape[0]:
                prefetch(&self.targets[0] + self.starts[liked[k + 2]])
                prefetch(&self.amounts[0] + self.starts[liked[k + 2]])
            if liked[k] + 1 < self.starts.shape[0]:
                first = self.starts[liked[k]]
                add_scattered(
                    boosts, &self.targets[0] + first, strengths[k], &self.amounts[0] + first,
                    self.starts[liked[k] + 1] - first,
                )
        if self.changed.shape[0]:
            for k in range(count):
                marks[liked[k]] = strengths[k]
            for k in range(self.changed.shape[0]):
                boosts[self.changed[k]] = self.into(self.changed[k], marks)
            for k in range(count):
                marks[liked[k]] = 0

    def one(self, size item, const int[::1] items, values, double like_above, double full):
        """The term for one user's history, whose likes and strengths are as in data/values.py.

        It holds the GIL throughout, and so has `own_marks` to itself.
        """
        # Choosing between the two types here takes a fraction of the time that a fused one would.
        cdef const float[::1] narrow = values if values.itemsize == 4 else None
        cdef const double[::1] wide = values if narrow is None else None
        cdef float* marks = &self.own_marks[0]
        cdef float* sums = marks + self.n_items
        cdef double value
        cdef size k
        checked_items(items, self.n_items)
        if not 0 <= item < self.n_items:
            raise ValueError("qi does not have one row per item")
        for k in range(items.shape[0]):
            value = wide[k] if narrow is None else narrow[k]
            sums[items[k]] += (value - like_above) * (value != 0)
            marks[items[k]] = 1 if sums[items[k]] >= full else max(sums[items[k]] / full, 0)
        cdef float total = self.into(item, marks)
        for k in range(items.shape[0]):
            marks[items[k]] = sums[items[k]] = 0
        return total

    def add_to(self, liked, asked, double[::1] scores):
        """Adds the term for each item in a row of `asked`, given the same row of `liked`."""
        cdef const int64_t[::1] starts = liked[0], asked_starts = asked[0]
        cdef const int[::1] sources = liked[1], items = asked[1]
        cdef const float[::1] strengths = liked[2]
        cdef size u, k
        checked_items(sources, self.n_sources)
        checked_items(items, self.n_items)
        cdef Scratch scratch = Scratch()
        cdef float* marks = <float*>scratch.take(self.n_sources, sizeof(float))
        with nogil:
            for u in range(starts.shape[0] - 1):
                for k in range(starts[u], starts[u + 1]):
                    marks[sources[k]] = strengths[k]
                for k in range(asked_starts[u], asked_starts[u + 1]):
                    scores[k] += self.into(items[k], marks)
                for k in range(starts[u], starts[u + 1]):
                    marks[sources[k]] = 0
