# The best items for a range of users, without ever holding their scores.

cdef enum:
    GROUP = 64  # users scored together: one bit each in an item's word of `hidden`
    PANEL = 3  # vectors of items scored together

cdef struct Shortlist:
    # A binary heap with the worst entry on top. Of equal scores, the later item is the worse.
    double* scores
    int* items
    size room


cdef inline bint worse(Shortlist heap, size a, size b) noexcept nogil:
    if heap.scores[a] == heap.scores[b]:
        return heap.items[a] > heap.items[b]
    return heap.scores[a] < heap.scores[b]


cdef inline void swap(Shortlist heap, size a, size b) noexcept nogil:
    heap.scores[a], heap.scores[b] = heap.scores[b], heap.scores[a]
    heap.items[a], heap.items[b] = heap.items[b], heap.items[a]


cdef void sink_top(Shortlist heap) noexcept nogil:
    cdef size child = 1, parent = 0
    while child < heap.room:
        if child + 1 < heap.room and worse(heap, child + 1, child):
            child += 1
        if not worse(heap, child, parent):
            return
        swap(heap, parent, child)
        parent, child = child, 2 * child + 1


cdef inline void offer(Shortlist heap, int item, double score) noexcept nogil:
    if score > heap.scores[0]:
        heap.scores[0], heap.items[0] = score, item
        sink_top(heap)


cdef void sort_best_first(Shortlist heap) noexcept nogil:
    while heap.room > 1:
        heap.room -= 1
        swap(heap, 0, heap.room)
        sink_top(heap)


cdef check_items(const int[::1] items, size n_items):
    cdef size k
    cdef unsigned highest = 0
    for k in range(items.shape[0]):
        highest = max(highest, <unsigned>items[k])
    if items.shape[0] and highest >= n_items:
        raise ValueError("qi does not have one row per item")


cdef class Catalogue:
    """The items on offer. `candidates` are ascending rows of `vectors` and `biases`."""

    cdef Vectors vectors
    cdef const real[::1] biases
    cdef const int[::1] candidates
    cdef size dim
    cdef Scratch memory
    cdef vec* panels  # per PANEL * LANES candidates: their factors, transposed, then their biases
    cdef double longest, largest_bias

    def __init__(self, vectors, biases, candidates, bint many_users):
        self.vectors, self.candidates = Vectors(vectors), candidates
        self.dim = self.vectors.dim
        check_items(self.candidates, self.vectors.n_rows)
        if many_users and self.dim:
            self.transpose()
        self.set_biases(biases)

    def set_biases(self, biases):
        """Changes the items' biases, which is much quicker than building another catalogue."""
        if len(biases) != self.vectors.n_rows:
            raise ValueError("qi and bi do not both have one row per item")
        cdef size c, wide = PANEL * LANES
        cdef real* lanes = <real*>self.panels
        cdef real bias
        self.biases, self.largest_bias = biases, 0
        for c in range(self.candidates.shape[0] if lanes != NULL else 0):
            bias = self.biases[self.candidates[c]]
            lanes[(c // wide * (self.dim + 1) + self.dim) * wide + c % wide] = bias
            self.largest_bias = max(self.largest_bias, fabs(bias))

    cdef transpose(self):
        cdef size c, k, dim = self.dim, count = self.candidates.shape[0], wide = PANEL * LANES
        cdef const real* vector
        cdef real* lane
        self.memory = Scratch()
        self.panels = <vec*>self.memory.take((count + wide) * (dim + 1), sizeof(real))
        with nogil:
            for c in range(count):
                vector = self.vectors.row(self.candidates[c])
                lane = <real*>self.panels + c // wide * wide * (dim + 1) + c % wide
                for k in range(dim):
                    lane[k * wide] = vector[k]
                self.longest = max(self.longest, sqrt(dot_reals(vector, vector, dim)))

    cdef inline double score(self, size item, const real* user, double level) noexcept nogil:
        return level + self.biases[item] + dot_reals(user, self.vectors.row(item), self.dim)

    cdef void scan(
        self, const real* user, double level, const uint64_t* hidden, uint64_t bit, Shortlist heap
    ) noexcept nogil:
        cdef size c
        cdef double score
        for c in range(self.candidates.shape[0]):
            score = self.score(self.candidates[c], user, level)
            if score > heap.scores[0] and not hidden[self.candidates[c]] & bit:
                offer(heap, self.candidates[c], score)

    cdef void screen(
        self, const real* users, const double* levels, size count, const uint64_t* hidden,
        Shortlist* heaps, real* columns,
    ) noexcept nogil:
        """Offers each user the items whose tiled score comes within rounding of the shortlist.

        Scores therefore do not depend on how users are grouped, and equal those of `predict`.
        """
        cdef size u, k, v, c, tile, first
        cdef size dim = self.dim, total = self.candidates.shape[0]
        cdef real bounds[GROUP]
        cdef double margins[GROUP]
        cdef vec sums[TILE * PANEL]
        cdef const vec* panel
        cdef uint64_t reaching
        cdef double reach
        for u in range(count):
            bounds[u] = -INFINITY
            reach = sqrt(dot_reals(users + u * dim, users + u * dim, dim)) * self.longest
            margins[u] = levels[u] + rounding() * (
                (dim + 8) * (reach + self.largest_bias) + fabs(levels[u])
            )
            for k in range(dim):
                columns[k * GROUP + u] = users[u * dim + k]
        for first from 0 <= first < total by PANEL * LANES:
            panel = self.panels + first // LANES * (dim + 1)
            for tile from 0 <= tile < count by TILE:
                for u in range(TILE):
                    for v in range(PANEL):
                        sums[u * PANEL + v] = panel[dim * PANEL + v]
                add_product(
                    Product(&sums[0], columns + tile, panel, PANEL, GROUP, PANEL, dim, 1), PANEL
                )
                for u in range(tile, min(tile + TILE, count)):
                    reaching = 0
                    for v in range(PANEL):
                        k = (u - tile) * PANEL + v
                        reaching |= lanes_reaching(sums[k], bounds[u]) << v * LANES
                    while reaching:
                        c = first + lowest_bit(reaching)
                        reaching &= reaching - 1
                        if c < total and not hidden[self.candidates[c]] >> u & 1:
                            c = self.candidates[c]
                            offer(heaps[u], c, self.score(c, users + u * dim, levels[u]))
                            bounds[u] = heaps[u].scores[0] - margins[u]

    def rank(
        self, const real[:, ::1] users, const double[::1] levels,
        const int64_t[::1] starts, const int[::1] seen, int[:, ::1] items, double[:, ::1] scores,
    ):
        """Fills `items` and `scores`, best first, leaving out seen[starts[u]:starts[u + 1]].

        A score is the user's level + the item's bias + their dot product. Where too few items
        are left, a row ends in item -1.
        """
        if users.shape[1] != self.dim:
            raise ValueError("user and item factors differ in length")
        check_items(seen, self.vectors.n_rows)
        cdef Scratch scratch = Scratch()
        cdef uint64_t* hidden = <uint64_t*>scratch.take(self.vectors.n_rows, sizeof(uint64_t))
        cdef real* columns = NULL
        if self.panels != NULL:
            columns = <real*>scratch.take(self.dim * GROUP, sizeof(real))
        cdef Shortlist heaps[GROUP]
        cdef size u, k, first, count, room = items.shape[1]
        cdef const real* group = NULL
        if room == 0:
            return
        with nogil:
            items[:, :], scores[:, :] = -1, -INFINITY
            for first from 0 <= first < users.shape[0] by GROUP:
                count = min(<size>GROUP, users.shape[0] - first)
                if self.dim:
                    group = &users[first, 0]
                for u in range(count):
                    heaps[u] = Shortlist(&scores[first + u, 0], &items[first + u, 0], room)
                    for k in range(starts[first + u], starts[first + u + 1]):
                        hidden[seen[k]] |= <uint64_t>1 << u
                if self.panels != NULL:
                    self.screen(group, &levels[first], count, hidden, heaps, columns)
                else:
                    for u in range(count):
                        self.scan(
                            group + u * self.dim, levels[first + u], hidden, <uint64_t>1 << u,
                            heaps[u],
                        )
                for u in range(count):
                    sort_best_first(heaps[u])
                for k in range(starts[first], starts[first + count]):
                    hidden[seen[k]] = 0
