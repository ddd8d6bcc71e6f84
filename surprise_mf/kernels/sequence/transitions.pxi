# Counts how often one item comes soon after another, without the item by item matrix.


def strongest_transitions(
    const int64_t[::1] starts, const int[::1] places, const int[::1] items, const int[::1] owners,
    const double[::1] closeness, int direction, const float[::1] scales, size start, size stop,
    int[:, ::1] sources, float[:, ::1] weights,
):
    """For items start to stop: the other items that most often come before them, or after.

    `items` and `owners` have all events in order, and `places` the events of each item. One that is
    k + 1 steps away counts closeness[k] times its item's scale. Unused weights stay 0.
    """
    cdef size i, k, step, other, count, n_items = scales.shape[0]
    cdef Scratch scratch = Scratch()
    cdef float* sums = <float*>scratch.take(2 * n_items, sizeof(float))
    cdef float* keys = sums + n_items
    cdef int* found = <int*>scratch.take(2 * n_items, sizeof(int))
    cdef int* best = found + n_items
    with nogil:
        for i in range(start, stop):
            count = 0
            for k in range(starts[i], starts[i + 1]):
                for step in range(closeness.shape[0]):
                    other = places[k] + direction * (step + 1)
                    if not 0 <= other < items.shape[0] or owners[other] != owners[places[k]]:
                        break
                    if items[other] != i:
                        if sums[items[other]] == 0:
                            found[count] = items[other]
                            count += 1
                        sums[items[other]] += closeness[step]
            for k in range(count):
                keys[k], best[k] = sums[found[k]] * scales[found[k]], found[k]
            for k in range(keep_largest(keys, best, count, sources.shape[1])):
                sources[i, k], weights[i, k] = best[k], sums[best[k]] * scales[best[k]]
            for k in range(count):
                sums[found[k]] = 0
