# The best few of many scores.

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
    if score > heap.scores[0] or (score == heap.scores[0] and item < heap.items[0]):
        heap.scores[0], heap.items[0] = score, item
        sink_top(heap)


cdef void sort_best_first(Shortlist heap) noexcept nogil:
    while heap.room > 1:
        heap.room -= 1
        swap(heap, 0, heap.room)
        sink_top(heap)
