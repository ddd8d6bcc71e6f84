# The best items for a range of users, without ever holding their scores.

cdef enum:
    GROUP = 64  # users scored together: one bit each in an item's word of `hidden`
    PANEL = 3  # vectors of items scored together


cdef class Catalogue:
    """The items on offer. `candidates` are ascending rows of `vectors` and `biases`.

    A score is a user's level + the item's bias + their dot product + any links. With `by_cosine`
    it is instead the dot product with the item's unit vector, times the item's "bias".
    """

    cdef Vectors vectors
    cdef const real[::1] biases
    cdef const int[::1] candidates
    cdef Links links
    cdef Sketch sketch
    cdef size dim
    cdef bint by_cosine
    cdef Scratch memory
    cdef vec* panels  # per PANEL * LANES candidates: their factors, transposed, then their biases
    cdef double longest, largest_bias

    def __init__(
        self, vectors, biases, candidates, bint many_users,
        Links links=None, Sketch sketch=None, bint by_cosine=False,
    ):
        self.vectors, self.candidates = Vectors(vectors), candidates
        self.dim, self.links, self.by_cosine = self.vectors.dim, links, by_cosine
        cdef size last = self.candidates.shape[0] - 1
        if last >= 0 and (self.candidates[0] < 0 or self.candidates[last] >= self.vectors.n_rows):
            raise ValueError("qi does not have one row per item")
        if links is not None and links.n_items != self.vectors.n_rows:
            raise ValueError("qi does not have one row per item")
        if self.candidates.shape[0] == self.vectors.n_rows and sketch is not None:
            if (sketch.n_rows, sketch.dim) == (self.vectors.base.shape[0], self.dim):
                self.sketch = sketch
        if many_users and self.dim and not by_cosine:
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
        cdef const real* vector = self.vectors.row(item)
        cdef double dot = dot_reals(user, vector, self.dim), length
        if not self.by_cosine:
            return level + self.biases[item] + dot
        length = sqrt(dot_reals(vector, vector, self.dim))
        return self.biases[item] * (dot / length if length > 0 else <double>(self.dim == 0))

    cdef void scan(
        self, const real* user, double level, const uint64_t* hidden, uint64_t bit, Shortlist heap
    ) noexcept nogil:
        cdef size c
        cdef double score
        for c in range(self.candidates.shape[0]):
            score = self.score(self.candidates[c], user, level)
            if score > heap.scores[0] and not hidden[self.candidates[c]] & bit:
                offer(heap, self.candidates[c], score)

    cdef void skim(
        self, const real* user, double level, const uint64_t* hidden, uint64_t bit, Shortlist heap
    ) noexcept nogil:
        """Scores exactly only those items whose sketch could reach the shortlist."""
        cdef size first, item, entry, count = self.sketch.n_rows
        cdef real reach, bound = -INFINITY
        cdef uint64_t reaching
        cdef Probe probe
        if self.dim > MAX_FACTORS or not make_probe(&probe, user, self.dim):
            self.scan(user, level, hidden, bit, heap)
            return
        for entry in range(1, self.vectors.length + 1):
            item = self.vectors.written[entry]
            if self.vectors.entry(item) == entry and not hidden[item] & bit:
                offer(heap, item, self.score(item, user, level))
        for first from 0 <= first < count by STRIP:
            if first + STRIP > count:
                reaching = (<uint64_t>1 << count - first) - 1
            else:
                reaching = self.sketch.reaching(
                    &probe, first, &self.biases[0], self.by_cosine, bound
                )
            while reaching:
                item = first + lowest_bit(reaching)
                reaching &= reaching - 1
                if not (hidden[item] & bit or self.vectors.entry(item)):
                    offer(heap, item, self.score(item, user, level))
                    reach = heap.scores[0] - level
                    bound = reach - 8 * rounding() * (fabs(reach) + fabs(level))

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

    cdef void add_links(
        self, const real* user, double level, const uint64_t* hidden, uint64_t bit, Shortlist heap,
        float* boosts, Shortlist before,
    ) noexcept nogil:
        """Turns the shortlist by factors alone into the one with `boosts`, and zeroes those.

        No other item's factors score above the old shortlist's worst, and no boost is negative.
        """
        cdef size k, item, first, count = self.candidates.shape[0]
        cdef const int* candidates = &self.candidates[0]
        cdef double ceiling = heap.scores[0]
        cdef float least
        cdef int reaching
        for k in range(heap.room):
            before.scores[k], before.items[k] = heap.scores[k], heap.items[k]
            heap.scores[k], heap.items[k] = -INFINITY, -1
        for k in range(heap.room):
            if before.items[k] >= 0:
                offer(heap, before.items[k], before.scores[k] + boosts[before.items[k]])
                boosts[before.items[k]] = 0
        for first from 0 <= first < (count if ceiling > -INFINITY else 0) by 16:
            least = max(0.999 * (heap.scores[0] - ceiling), 1e-9)
            if count == self.links.n_items:  # `boosts` has room for a whole last stretch
                reaching = 0
                for k in range(16):
                    reaching += boosts[first + k] >= least
                if not reaching:
                    continue
            for k in range(first, min(first + 16, count)):
                item = candidates[k]
                if boosts[item] >= least and not hidden[item] & bit:
                    offer(heap, item, self.score(item, user, level) + boosts[item])
        memset(boosts, 0, self.links.n_items * sizeof(float))

    def rank(
        self, const real[:, ::1] users, const double[::1] levels, unwanted, liked,
        int[:, ::1] items, double[:, ::1] scores,
    ):
        """Fills `items` and `scores`, best first. Where too few items are left, a row ends in -1.

        `unwanted` and `liked` have the starts and the items of a row for each user: the items to
        leave out, and those whose links count.
        """
        cdef const int64_t[::1] starts = unwanted[0], liked_starts
        cdef const int[::1] seen = unwanted[1], liked_items
        cdef size u, k, first, count, room = items.shape[1], n_items = self.vectors.n_rows
        if users.shape[1] != self.dim:
            raise ValueError("user and item factors differ in length")
        check_items(seen, n_items)
        if room == 0:
            return
        cdef Scratch scratch = Scratch()
        cdef uint64_t* hidden = <uint64_t*>scratch.take(n_items, sizeof(uint64_t))
        cdef real* columns = NULL
        cdef float* boosts = NULL
        cdef Shortlist heaps[GROUP]
        cdef Shortlist spare
        cdef const real* user = NULL
        if self.panels != NULL:
            columns = <real*>scratch.take(self.dim * GROUP, sizeof(real))
        if self.links is not None:
            liked_starts, liked_items = liked[0], liked[1]
            check_items(liked_items, n_items)
            boosts = <float*>scratch.take(2 * n_items + 16, sizeof(float))
            spare.scores = <double*>scratch.take(2 * room, sizeof(double))
            spare.items = <int*>(spare.scores + room)
        with nogil:
            items[:, :], scores[:, :] = -1, -INFINITY
            for first from 0 <= first < users.shape[0] by GROUP:
                count = min(<size>GROUP, users.shape[0] - first)
                for u in range(count):
                    heaps[u] = Shortlist(&scores[first + u, 0], &items[first + u, 0], room)
                    for k in range(starts[first + u], starts[first + u + 1]):
                        hidden[seen[k]] |= <uint64_t>1 << u
                if self.panels != NULL:
                    self.screen(&users[first, 0], &levels[first], count, hidden, heaps, columns)
                for u in range(count):
                    if self.dim:
                        user = &users[first + u, 0]
                    if self.panels == NULL and self.sketch is not None:
                        self.skim(user, levels[first + u], hidden, <uint64_t>1 << u, heaps[u])
                    elif self.panels == NULL:
                        self.scan(user, levels[first + u], hidden, <uint64_t>1 << u, heaps[u])
                    if boosts != NULL and liked_starts[first + u + 1] > liked_starts[first + u]:
                        k = liked_starts[first + u]
                        self.links.spread(
                            &liked_items[k], liked_starts[first + u + 1] - k, boosts,
                            boosts + n_items + 16,
                        )
                        self.add_links(
                            user, levels[first + u], hidden, <uint64_t>1 << u, heaps[u], boosts,
                            spare,
                        )
                    sort_best_first(heaps[u])
                for k in range(starts[first], starts[first + count]):
                    hidden[seen[k]] = 0
