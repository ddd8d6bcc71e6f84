# Regresses each item's column on its neighbors' columns, without the item by item matrix G.
#
# Coordinate descent on one item needs, for each neighbor j, the entries of row j of G at the other
# neighbors. So the loop runs over j: it builds that one row, and steps the weight of j in every
# item that has j as a neighbor. A "link" is a place in the items' tables of neighbors.


cdef inline size keep_largest(const float* keys, int* items, size count, size room) noexcept nogil:
    """Moves the items with the `room` largest positive keys to the front, in their order."""
    if count <= room:
        return count
    cdef const int* bits = <const int*>keys  # positive floats sort as their bits do
    cdef int low = 0, high = 0x7f800000, middle, above = 0, found
    cdef size k, kept = 0
    while low < high and above < room:
        middle, found = low + (high - low) // 2, 0
        for k in range(count):
            found += bits[k] > middle
        if found > room:
            low = middle + 1
        else:
            high, above = middle, found
    for k in range(count):
        if bits[k] > high or (bits[k] == high and above < room):
            above += bits[k] == high
            items[kept] = items[k]
            kept += 1
    return kept


cdef class Cooccurrence:
    """The rows of G = A'B, from A by item and B by user. A row with a slot is kept there."""

    cdef const int64_t[::1] user_starts, item_starts
    cdef const int[::1] items, users, slots
    cdef const real[::1] user_values, item_values
    cdef real[:, ::1] kept
    cdef size n_items

    def __init__(self, by_user, by_item, slots, kept):
        self.user_starts, self.items, self.user_values = by_user
        self.item_starts, self.users, self.item_values = by_item
        self.slots, self.kept, self.n_items = slots, kept, len(slots)

    cdef size add_row(self, size j, real* row) noexcept nogil:
        """Adds row j to zeros. Returns the number of additions."""
        cdef size k, first, count, work = 0
        cdef const int* items = &self.items[0]
        cdef const real* values = &self.user_values[0]
        for k in range(self.item_starts[j], self.item_starts[j + 1]):
            first = self.user_starts[self.users[k]]
            count = self.user_starts[self.users[k] + 1] - first
            add_scattered(row, items + first, self.item_values[k], values + first, count)
            work += count
        return work

    cdef void wipe_row(self, size j, real* row, size work) noexcept nogil:
        cdef size k, m
        if 16 * work > self.n_items:
            memset(row, 0, self.n_items * sizeof(real))
            return
        for k in range(self.item_starts[j], self.item_starts[j + 1]):
            for m in range(self.user_starts[self.users[k]], self.user_starts[self.users[k] + 1]):
                row[self.items[m]] = 0

    cdef size list_row(
        self, size i, const real* row, size work, int* found, int* listed
    ) noexcept nogil:
        """Lists the other items that row i is not zero at. `listed` remembers the last such row."""
        cdef size j, k, m, count = 0
        if 2 * work > self.n_items:
            for j in range(self.n_items):
                found[count] = j
                count += (row[j] > 0) & (j != i)
            return count
        listed[i] = i + 1
        for k in range(self.item_starts[i], self.item_starts[i + 1]):
            for m in range(self.user_starts[self.users[k]], self.user_starts[self.users[k] + 1]):
                j = found[count] = self.items[m]
                count += listed[j] != i + 1
                listed[j] = i + 1
        return count

    def choose(
        self, size start, size stop, const float[::1] scales,
        int[:, ::1] neighbors, real[:, ::1] products, int[::1] counts,
    ):
        """Gives items start to stop the neighbors j with the largest G[i, j] * scales[j].

        Their entries of G go to `products`, and rows that have a slot are kept.
        """
        cdef Scratch scratch = Scratch()
        cdef real* spare = <real*>scratch.take(self.n_items, sizeof(real))
        cdef float* keys = <float*>scratch.take(self.n_items, sizeof(float))
        cdef int* found = <int*>scratch.take(2 * self.n_items + 1, sizeof(int))
        cdef real* row
        cdef size i, k, work, count
        with nogil:
            for i in range(start, stop):
                row = &self.kept[self.slots[i], 0] if self.slots[i] >= 0 else spare
                work = self.add_row(i, row)
                count = self.list_row(i, row, work, found, found + self.n_items + 1)
                for k in range(count):
                    keys[k] = <float>row[found[k]] * scales[found[k]]
                count = counts[i] = keep_largest(keys, found, count, neighbors.shape[1])
                for k in range(count):
                    neighbors[i, k], products[i, k] = found[k], row[found[k]]
                if row == spare:
                    self.wipe_row(i, row, work)

    def descend(self, const int[::1] sources, links, regressions):
        """Steps, for each source in turn, its weight in the links that list it."""
        cdef const int64_t[::1] starts = links[0]
        cdef const int[::1] places = links[1]
        cdef const int[:, ::1] neighbors = regressions.neighbors
        cdef const int[::1] counts = regressions.counts
        cdef const real[::1] diagonal = regressions.diagonal, ridges = regressions.ridges
        cdef real[:, ::1] residuals = regressions.residuals, weights = regressions.weights
        cdef real l1 = regressions.l1, tolerance = regressions.tolerance, inverse, step
        cdef Scratch scratch = Scratch()
        cdef real* spare = <real*>scratch.take(self.n_items, sizeof(real))
        cdef real* all_residuals = &residuals[0, 0]
        cdef real* all_weights = &weights[0, 0]
        cdef const real* row
        cdef size s, j, k, i, place, work = 0, room = neighbors.shape[1]
        with nogil:
            for s in range(sources.shape[0]):
                j = sources[s]
                row = &self.kept[self.slots[j], 0] if self.slots[j] >= 0 else NULL
                inverse = <real>1 / (diagonal[j] + ridges[j])
                for k in range(starts[j], starts[j + 1]):
                    if k + 8 < places.shape[0]:
                        prefetch(all_residuals + places[k + 8])
                        prefetch(all_weights + places[k + 8])
                    place = places[k]
                    step = all_residuals[place] + diagonal[j] * all_weights[place] - l1
                    step = max(step, <real>0) * inverse - all_weights[place]
                    if fabs(step) <= tolerance:
                        continue
                    if row == NULL:
                        row, work = spare, self.add_row(j, spare)
                    i = <unsigned>place // <unsigned>room
                    all_weights[place] += step
                    subtract_gathered(&residuals[i, 0], step, row, &neighbors[i, 0], counts[i])
                if row == spare:
                    self.wipe_row(j, spare, work)


cdef inline void subtract_gathered(
    real* out, real scale, const real* row, const int* places, size count
) noexcept nogil:
    cdef size k, lane, whole = count // LANES * LANES
    cdef vec gathered
    for k from 0 <= k < whole by LANES:
        gathered = gather(row, places + k)
        (<vec*>(out + k))[0] -= scale * gathered
    for lane in range(whole, count):
        out[lane] -= scale * row[places[lane]]


def subtract_dots(
    size start, size stop, const int[:, ::1] neighbors, const int[::1] counts,
    const real[:, ::1] left, const real[:, ::1] right, real[:, ::1] out,
):
    """out[i, k] -= left[neighbors[i, k]] . right[i], for padded matrices."""
    cdef size i, k, width = left.shape[1] // LANES
    with nogil:
        for i in range(start, stop):
            for k in range(counts[i]):
                if k + 6 < counts[i]:
                    prefetch_row(<const vec*>&left[neighbors[i, k + 6], 0], width)
                out[i, k] -= dot_vectors(
                    <const vec*>&left[neighbors[i, k], 0], <const vec*>&right[i, 0], width
                )
