# The best items for a range of users, without ever holding their scores.

cdef enum:
    GROUP = 64  # users scored together


cdef struct Hidden:
    # Bit item * stride + user is set where that user must not be offered the item.
    uint64_t* words
    size stride
    size user


cdef struct Lists:
    # Some items for each user and, if they are liked, how strongly.
    const int64_t* starts
    const int* items
    const float* strengths


cdef struct Work:
    # Memory for one call, which is left zeroed between groups of users.
    Hidden hidden
    real* columns
    float* boosts
    Shortlist spare


cdef inline bint hides(Hidden hidden, size item) noexcept nogil:
    cdef size bit = item * hidden.stride + hidden.user
    return hidden.words[bit >> 6] >> (bit & 63) & 1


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
    cdef ItemBlocks blocks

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
            if sketch.n_rows == self.vectors.base.shape[0] and sketch.dim == self.dim:
                self.sketch = sketch if (sketch.order is not None) == by_cosine else None
        self.set_biases(biases)  # which checks them
        if many_users and not by_cosine:
            self.blocks = ItemBlocks(self.vectors, self.candidates, biases)
            self.set_biases(biases)

    def set_biases(self, biases):
        """Changes the items' biases, which is much quicker than building another catalogue."""
        if len(biases) != self.vectors.n_rows:
            raise ValueError("qi and bi do not both have one row per item")
        self.biases = biases
        if self.blocks is not None:
            self.blocks.set_biases(biases)

    cdef inline double score(self, size item, const real* user, double level) noexcept nogil:
        cdef const real* vector = self.vectors.row(item)
        cdef double dot = dot_reals(user, vector, self.dim), length
        if not self.by_cosine:
            return level + self.biases[item] + dot
        length = sqrt(dot_reals(vector, vector, self.dim))
        return self.biases[item] * (dot / length if length > 0 else <double>(self.dim == 0))

    def direction(self, const int[::1] rows, size dim):
        """The mean of these rows' unit vectors, taken over their first `dim` numbers."""
        result = np.zeros(self.dim, REAL)
        cdef real[::1] mean = result
        cdef const real* row
        cdef real length
        cdef size j, k
        checked_items(rows, self.vectors.n_rows)
        dim = min(dim, self.dim)
        for j in range(rows.shape[0]):
            row = self.vectors.row(rows[j])
            length = sqrt(dot_reals(row, row, dim)) * rows.shape[0]
            for k in range(dim if length > 0 else 0):
                mean[k] += row[k] / length
        return result

    cdef void scan(
        self, const real* user, double level, Hidden hidden, Shortlist heap
    ) noexcept nogil:
        cdef size c
        cdef double score
        for c in range(self.candidates.shape[0]):
            score = self.score(self.candidates[c], user, level)
            if score > heap.scores[0] and not hides(hidden, self.candidates[c]):
                offer(heap, self.candidates[c], score)

    cdef void skim(
        self, const real* user, double level, Hidden hidden, Shortlist heap
    ) noexcept nogil:
        """Scores exactly only those items whose sketch could reach the shortlist."""
        cdef size k, first, item, n_waiting = 0, count = self.sketch.n_rows
        cdef int waiting[STRIP]
        cdef real reach, bound = -INFINITY
        cdef uint64_t reaching
        cdef Probe probe
        if not self.sketch.make_probe(&probe, user):
            self.scan(user, level, hidden, heap)
            return
        for k in range(self.vectors.n_changed):  # the sketch has only the original rows
            item = self.vectors.changed_rows[k]
            if not hides(hidden, item):
                offer(heap, item, self.score(item, user, level))
        # A strip's items are scored one step late, by when their vectors have arrived.
        for first from 0 <= first < count + STRIP by STRIP:
            reaching = (<uint64_t>1 << count - first) - 1 if 0 < count - first < STRIP else 0
            if first + STRIP <= count:
                reaching = self.sketch.reaching(
                    &probe, first, &self.biases[0], self.by_cosine, bound
                )
            for k in range(n_waiting):
                offer(heap, waiting[k], self.score(waiting[k], user, level))
                reach = heap.scores[0] - level
                bound = reach - 8 * rounding() * (fabs(reach) + fabs(level))
            n_waiting = 0
            while reaching:
                item = first + lowest_bit(reaching)
                item = self.sketch.order[item] if self.by_cosine else item
                reaching &= reaching - 1
                if not hides(hidden, item) and self.vectors.changed_place(item) < 0:
                    prefetch_row(<const vec*>self.vectors.row(item), (self.dim - 1) // LANES + 1)
                    waiting[n_waiting], n_waiting = item, n_waiting + 1

    cdef void screen(
        self, const real* users, const double* levels, size count, Hidden hidden,
        Shortlist* heaps, real* columns,
    ) noexcept nogil:
        """Offers each user the items whose tiled score comes within rounding of the shortlist.

        Scores therefore do not depend on how users are grouped, and equal those of `predict`.
        """
        cdef size u, k, v, c, place, tile, first
        cdef size dim = self.dim, total = self.candidates.shape[0]
        cdef size active[GROUP]  # the user of each column. The first `count` are not done yet.
        cdef real bounds[GROUP]
        cdef double margins[GROUP]
        cdef double lengths[GROUP]
        cdef vec sums[TILE * BLOCK]
        cdef const vec* block
        cdef uint64_t reaching
        cdef double reach
        for u in range(count):
            active[u], bounds[u] = u, -INFINITY
            lengths[u] = self.blocks.user_length(users + u * dim)
            reach = sqrt(dot_reals(users + u * dim, users + u * dim, dim)) * self.blocks.longest
            margins[u] = levels[u] + rounding() * (
                (dim + 8) * (reach + self.blocks.largest_bias) + fabs(levels[u])
            )
            for k in range(dim):
                columns[k * GROUP + u] = users[u * dim + k]
        for first from 0 <= first < total by BLOCK * LANES:
            for place in range(count - 1 if first % (4 * LANES) == 0 else -1, -1, -1):
                if self.blocks.ceiling(first, lengths[active[place]]) < bounds[active[place]]:
                    count -= 1
                    active[place] = active[count]
                    for k in range(dim):
                        columns[k * GROUP + place] = columns[k * GROUP + count]
            if count == 0:
                return
            block = self.blocks.cells + first // LANES * (dim + 1)
            for tile from 0 <= tile < count by TILE:
                for place in range(TILE):
                    for v in range(BLOCK):
                        sums[place * BLOCK + v] = block[dim * BLOCK + v]
                add_product(
                    Product(&sums[0], columns + tile, block, BLOCK, GROUP, BLOCK, dim, 1), BLOCK
                )
                for place in range(min(<size>TILE, count - tile)):
                    u = hidden.user = active[tile + place]
                    reaching = 0
                    for v in range(BLOCK):
                        reaching |= lanes_reaching(sums[place * BLOCK + v], bounds[u]) << v * LANES
                    while reaching:
                        c = first + lowest_bit(reaching)
                        reaching &= reaching - 1
                        if c < total and not hides(hidden, self.blocks.order[c]):
                            c = self.blocks.order[c]
                            offer(heaps[u], c, self.score(c, users + u * dim, levels[u]))
                            bounds[u] = heaps[u].scores[0] - margins[u]

    cdef void add_links(
        self, const real* user, double level, Hidden hidden, Shortlist heap, float* boosts,
        Shortlist before,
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
                if boosts[item] >= least and not hides(hidden, item):
                    offer(heap, item, self.score(item, user, level) + boosts[item])
        memset(boosts, 0, self.links.n_items * sizeof(float))

    cdef size n_sources(self) noexcept:
        return self.vectors.n_rows if self.links is None else self.links.n_sources

    cdef Work new_work(self, Scratch scratch, size stride, size room) except *:
        cdef size n_items = self.vectors.n_rows
        cdef Work work
        work.hidden = Hidden(<uint64_t*>scratch.take(n_items * stride // 64 + 1, 8), stride, 0)
        work.columns, work.boosts = NULL, NULL
        if self.blocks is not None:
            work.columns = <real*>scratch.take(self.dim * GROUP, sizeof(real))
        if self.links is not None:
            work.boosts = <float*>scratch.take(n_items + 16 + self.links.n_sources, sizeof(float))
            work.spare.scores = <double*>scratch.take(2 * room, sizeof(double))
            work.spare.items = <int*>(work.spare.scores + room)
        return work

    cdef void rank_group(
        self, const real* users, const double* levels, size count, Lists unwanted, Lists liked,
        Shortlist out, Work work,
    ) noexcept nogil:
        """Fills a row of `out` for each of up to GROUP users."""
        cdef Shortlist heaps[GROUP]
        cdef Hidden hidden = work.hidden
        cdef const real* user
        cdef size u, k, bit
        for k in range(count * out.room):
            out.items[k], out.scores[k] = -1, -INFINITY
        for u in range(count):
            heaps[u] = Shortlist(out.scores + u * out.room, out.items + u * out.room, out.room)
            for k in range(unwanted.starts[u], unwanted.starts[u + 1]):
                bit = unwanted.items[k] * hidden.stride + u
                hidden.words[bit >> 6] |= <uint64_t>1 << (bit & 63)
        if self.blocks is not None:
            self.screen(users, levels, count, hidden, heaps, work.columns)
        for u in range(count):
            hidden.user, user = u, users + u * self.dim
            if self.blocks is None and self.sketch is not None:
                self.skim(user, levels[u], hidden, heaps[u])
            elif self.blocks is None:
                self.scan(user, levels[u], hidden, heaps[u])
            if work.boosts != NULL and liked.starts[u + 1] > liked.starts[u]:
                self.links.spread(
                    liked.items + liked.starts[u], liked.strengths + liked.starts[u],
                    liked.starts[u + 1] - liked.starts[u],
                    work.boosts, work.boosts + self.vectors.n_rows + 16,
                )
                self.add_links(user, levels[u], hidden, heaps[u], work.boosts, work.spare)
            sort_best_first(heaps[u])
        for k in range(unwanted.starts[0], unwanted.starts[count]):
            hidden.words[unwanted.items[k] * hidden.stride >> 6] = 0

    def rank(
        self, const real[:, ::1] users, const double[::1] levels, unwanted, liked,
        int[:, ::1] items, double[:, ::1] scores,
    ):
        """Fills `items` and `scores`, best first. Where too few items are left, a row ends in -1.

        `unwanted` and `liked` have the starts and the items of a row for each user: the items to
        leave out, and those whose links count. `liked` also has their strengths.
        """
        cdef const float[::1] strengths = None if self.links is None else liked[2]
        liked = unwanted if self.links is None else liked
        cdef const int64_t[::1] starts = unwanted[0], liked_starts = liked[0]
        cdef const int[::1] seen = unwanted[1], liked_items = liked[1]
        cdef size first, n_users = users.shape[0], room = items.shape[1]
        if users.shape[1] != self.dim:
            raise ValueError("user and item factors differ in length")
        cdef const int* seen_from = checked_items(seen, self.vectors.n_rows)
        cdef const int* liked_from = checked_items(liked_items, self.n_sources())
        cdef const float* strengths_from = NULL if strengths is None else &strengths[0]
        cdef Scratch scratch = Scratch()
        cdef Work work = self.new_work(scratch, GROUP, room)
        with nogil:
            for first from 0 <= first < (n_users if room else 0) by GROUP:
                self.rank_group(
                    &users[first, 0] if self.dim else NULL, &levels[first],
                    min(<size>GROUP, n_users - first), Lists(&starts[first], seen_from, NULL),
                    Lists(&liked_starts[first], liked_from, strengths_from),
                    Shortlist(&scores[first, 0], &items[first, 0], room), work,
                )

    def best(
        self, const real[::1] user, double level, size room, const int[::1] unwanted,
        const int[::1] liked, const float[::1] strengths=None,
    ):
        """`rank` for one user, as a list of items and a list of scores."""
        cdef int64_t starts[4]
        cdef size k, count = 0
        if user.shape[0] != self.dim:
            raise ValueError("user and item factors differ in length")
        starts[:] = [0, unwanted.shape[0], 0, liked.shape[0]]
        cdef Lists hidden = Lists(&starts[0], checked_items(unwanted, self.vectors.n_rows), NULL)
        cdef Lists linked = Lists(&starts[2], checked_items(liked, self.n_sources()), NULL)
        if liked.shape[0]:
            linked.strengths = &strengths[0]
        cdef Scratch scratch = Scratch()
        cdef Work work = self.new_work(scratch, 1, room)
        cdef double* scores = <double*>scratch.take(2 * room, sizeof(double))
        cdef Shortlist out = Shortlist(scores, <int*>(scores + room), room)
        if room:
            with nogil:
                self.rank_group(
                    &user[0] if self.dim else NULL, &level, 1, hidden, linked, out, work
                )
        while count < room and out.items[count] >= 0:
            count += 1
        return [out.items[k] for k in range(count)], [scores[k] for k in range(count)]
