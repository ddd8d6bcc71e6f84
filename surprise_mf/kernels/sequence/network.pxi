# The steps of NextSVDpp's network that NumPy would take slowly. All matrices are padded.


def add_matrix_product(
    const real[:, ::1] left, const real[:, ::1] right, real[:, ::1] out, bint transposed=False
):
    """out += left @ right, or left.T @ right. The rows of `out` number a multiple of 8."""
    cdef size row, first, width = right.shape[1] // LANES, depth = right.shape[0]
    cdef size step = left.shape[1]
    cdef Product p = Product(NULL, NULL, NULL, width, step if transposed else 1, width, 0, 1)
    cdef unsigned mode = flush_denormals()
    with nogil:
        for first from 0 <= first < depth by 128:  # so that this much of `right` stays in the cache
            p.right, p.depth = <const vec*>&right[first, 0], min(<size>128, depth - first)
            for row from 0 <= row < out.shape[0] by TILE:
                p.out = <vec*>&out[row, 0]
                if transposed:
                    p.left = &left[first, row]
                    add_product(p, width)
                else:
                    p.left = &left[row, first]
                    add_tiles(&p, step, width)
    restore_denormals(mode)


cdef class Prefixes:
    """Runs of events. Run r is items[starts[r]:starts[r + 1]], and its last counts[r] end a case.

    A case's input has, for each rate of forgetting, the decayed sum of the vectors of its items.
    Each sum is scaled to a mean square of 1, and a share of its numbers is then dropped.
    """

    cdef const int64_t[::1] starts, counts
    cdef const int[::1] items
    cdef const double[::1] decays
    cdef real[:, ::1] units, masks, scales
    cdef size width

    def __init__(self, starts, items, counts, decays):
        self.starts, self.items, self.counts, self.decays = starts, items, counts, decays

    def forward(
        self, const real[:, ::1] y, size n_factors, double dropout, uint64_t seed, real[:, ::1] out
    ):
        """Fills a row of `out` for each case."""
        cdef size r, k, d, v, case = 0, n_decays = self.decays.shape[0]
        cdef size length = y.shape[1], width = length // LANES
        self.width, shape = width, (out.shape[0], out.shape[1])
        self.units, self.masks = np.empty(shape, REAL), np.empty(shape, REAL)
        self.scales = np.empty((out.shape[0], n_decays), REAL)
        cdef Scratch scratch = Scratch()
        cdef vec* sums = <vec*>scratch.take(n_decays * length, sizeof(real))
        cdef uint64_t* bits = <uint64_t*>scratch.take(n_decays * length, 1)
        cdef const vec* row
        cdef vec* own
        cdef real scale, decay, kept = 256 / (256 - floor(256 * dropout))
        cdef uint8_t bar = <uint8_t>(256 * dropout)
        cdef real* mask
        with nogil:
            for r in range(self.counts.shape[0]):
                clear(sums, n_decays * width)
                for k in range(self.starts[r], self.starts[r + 1]):
                    if k + 4 < self.items.shape[0]:
                        prefetch_row(<const vec*>&y[self.items[k + 4], 0], width)
                    row = <const vec*>&y[self.items[k], 0]
                    for d in range(n_decays):
                        own, decay = sums + d * width, self.decays[d]
                        for v in range(width):
                            own[v] = decay * own[v] + row[v]
                    if k < self.starts[r + 1] - self.counts[r]:
                        continue
                    for v in range(n_decays * length // 8):
                        bits[v] = random_bits(seed, case * n_decays * length + v)
                    mask = &self.masks[case, 0]
                    for v in range(n_decays * length):
                        mask[v] = kept * ((<uint8_t*>bits)[v] >= bar)
                    for d in range(n_decays):
                        own = sums + d * width
                        scale = 1 / sqrt(dot_vectors(own, own, width) / n_factors + 1e-12)
                        self.scales[case, d] = scale / sqrt(n_factors)
                        for v in range(width):
                            (<vec*>&self.units[case, 0])[d * width + v] = scale * own[v]
                    for v in range(n_decays * width):
                        (<vec*>&out[case, 0])[v] = (<vec*>&self.units[case, 0])[v] * (<vec*>mask)[v]
                    case += 1

    def backward(self, const real[:, ::1] slopes, size n_factors, real[:, ::1] out):
        """From the gradient at each case's input, fills in the gradient at each event's vector."""
        cdef size r, k, d, v, width = self.width, n_decays = self.decays.shape[0]
        cdef size case = np.sum(self.counts)
        cdef Scratch scratch = Scratch()
        cdef vec* sums = <vec*>scratch.take((n_decays + 1) * width, sizeof(vec))
        cdef vec* slope = sums + n_decays * width
        cdef const vec* unit
        cdef vec* own
        cdef real along, scale, decay, root = sqrt(n_factors)
        cdef unsigned mode = flush_denormals()
        with nogil:
            for r in range(self.counts.shape[0] - 1, -1, -1):
                clear(sums, n_decays * width)
                for k in range(self.starts[r + 1] - 1, self.starts[r] - 1, -1):
                    if k >= self.starts[r + 1] - self.counts[r]:
                        case -= 1
                        for d in range(n_decays):
                            unit = <const vec*>&self.units[case, 0] + d * width
                            for v in range(width):
                                slope[v] = (
                                    (<const vec*>&slopes[case, 0])[d * width + v]
                                    * (<const vec*>&self.masks[case, 0])[d * width + v]
                                )
                            along = dot_vectors(slope, unit, width) / n_factors
                            own, scale = sums + d * width, self.scales[case, d] * root
                            for v in range(width):
                                own[v] += scale * (slope[v] - along * unit[v])
                    clear(<vec*>&out[k, 0], width)
                    for d in range(n_decays):
                        own, decay = sums + d * width, self.decays[d]
                        for v in range(width):
                            (<vec*>&out[k, 0])[v] += own[v]
                            own[v] = decay * own[v]
        restore_denormals(mode)


cdef class Adam:
    """AdamW for only those rows that have a gradient, so that a step costs what its batch does."""

    cdef real[:, ::1] values, means, squares, gradients
    cdef int[::1] touched
    cdef uint8_t[::1] is_touched
    cdef size n_lanes

    def __init__(self, values, n_lanes):
        self.values, self.n_lanes = values, n_lanes
        self.means, self.squares, self.gradients = (np.zeros_like(values) for _ in range(3))
        self.touched = np.empty(len(values) + n_lanes, np.intc)
        self.is_touched = np.zeros(len(values), np.uint8)

    def step(self, list parts, double rate, double decay, int64_t number, size lane):
        """Takes step `number`, from 1, for one row in `n_lanes`, so that threads can share it.

        Each part has some rows, which may repeat, and their gradients.
        """
        cdef const int[::1] rows
        cdef const real[:, ::1] slopes
        cdef size k, v, row, count = 0, length = self.values.shape[1]
        cdef int* touched = &self.touched[0] + lane * (self.values.shape[0] // self.n_lanes + 1)
        cdef real* gradient
        cdef real* mean
        cdef real* square
        cdef real* value
        cdef real keep = 1 - rate * decay, tiny = 1e-6, new = 0.1, newer = 0.01
        cdef real stride = rate * sqrt(1 - pow(0.99, number)) / (1 - pow(0.9, number))
        cdef unsigned mode = flush_denormals()
        for rows, slopes in parts:
            with nogil:
                for k in range(rows.shape[0]):
                    row = rows[k]
                    if row % <int>self.n_lanes == lane:
                        if not self.is_touched[row]:
                            self.is_touched[row], touched[count] = True, row
                            count += 1
                        gradient, value = &self.gradients[row, 0], <real*>&slopes[k, 0]
                        for v in range(length):
                            gradient[v] += value[v]
        with nogil:
            for k in range(count):
                row = touched[k]
                self.is_touched[row] = False
                gradient, value = &self.gradients[row, 0], &self.values[row, 0]
                mean, square = &self.means[row, 0], &self.squares[row, 0]
                for v in range(length):
                    mean[v] += new * (gradient[v] - mean[v])
                    square[v] += newer * (gradient[v] * gradient[v] - square[v])
                    value[v] = keep * value[v] - stride * mean[v] / (<real>sqrt(square[v]) + tiny)
                    gradient[v] = 0
        restore_denormals(mode)
