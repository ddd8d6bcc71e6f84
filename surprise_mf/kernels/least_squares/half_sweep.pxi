# Solves a range of rows against the fixed side. row_problems.py describes the arrays.

cdef enum:
    CACHE_BYTES = 4 << 20


cdef class HalfSweep:
    cdef const int64_t[::1] starts
    cdef const int[::1] columns, groups
    cdef const real[::1] values, ridge, ridge_per_rating, base_scales, offsets, group_offsets
    cdef const real[::1] row_weights, column_weights
    cdef const real[:, ::1] fixed, base, shifts
    cdef real[:, ::1] solved
    cdef Scratch memory
    cdef const vec** base_rows
    cdef vec* base_diagonals
    cdef size dim, width
    cdef bint implicit
    cdef real alpha, c0, p0, p1

    def __init__(self, problems, solved):
        self.starts, self.columns, self.values = problems.rows
        self.fixed, self.solved, self.dim = problems.fixed, solved, problems.dim
        self.width = self.fixed.shape[1] // LANES
        self.ridge, self.ridge_per_rating = problems.ridges
        self.base, self.base_scales = problems.base, problems.base_scales
        self.shifts, self.offsets = problems.shifts, problems.offsets
        self.groups, self.group_offsets = problems.groups, problems.group_offsets
        self.row_weights, self.column_weights = problems.row_weights, problems.column_weights
        self.implicit = problems.confidence is not None
        if self.implicit:
            self.alpha, self.c0, self.p0, self.p1 = problems.confidence
        if self.base is not None:
            self.index_base()

    cdef Row new_row(self, Scratch scratch, size start, size stop):
        """A Row with room for the longest of the range."""
        cdef size r, room = 4
        for r in range(start, stop):
            room = max(room, self.starts[r + 1] - self.starts[r] + 4)
        cdef Row row
        row.dim, row.width, row.has_negative = self.dim, self.width, self.c0 > 1
        row.used = max(<size>1, (self.dim + LANES - 1) // LANES)
        row.far = self.fixed.shape[0] * self.width * sizeof(vec) > CACHE_BYTES
        row.neighbors = <const vec**>scratch.take(room + AHEAD, sizeof(void*))
        row.weights = <real*>scratch.take(3 * room, sizeof(real))
        row.targets, row.dots = row.weights + room, row.weights + 2 * room
        row.ridge = <vec*>scratch.take(2 * self.width, sizeof(vec))
        row.shift = row.ridge + self.width
        row.base, row.base_diagonals, row.base_scale = self.base_rows, self.base_diagonals, 1
        return row

    cdef int index_base(self) except -1:
        cdef size r, d, lane, count = self.base.shape[0]
        cdef vec* block
        self.memory = Scratch()
        self.base_rows = <const vec**>self.memory.take(count + 4, sizeof(void*))  # dots go in fours
        self.base_diagonals = <vec*>self.memory.take(self.width * DIAGONALS, sizeof(vec))
        for r in range(count + 4):
            self.base_rows[r] = <const vec*>&self.base[min(r, count - 1), 0]
        for r in range(count):
            block, lane = self.base_diagonals + r // LANES * DIAGONALS, r % LANES
            for d in range(DIAGONALS):
                (<real*>(block + d))[lane] = self.base[r, r - lane + (lane + d) % LANES]
        return 0

    cdef void load(self, Row* row, size r) noexcept nogil:
        cdef size k, first = self.starts[r], count = self.starts[r + 1] - first
        cdef size width = self.width
        cdef const vec* fixed = <const vec*>&self.fixed[0, 0]
        cdef const int* columns = &self.columns[first] if count else NULL
        cdef const real* values = &self.values[first] if count else NULL
        cdef const vec** neighbors = row.neighbors
        cdef real* weights = row.weights
        cdef real* targets = row.targets
        cdef real weight, confidence
        cdef real alpha = self.alpha, c0 = self.c0, p1 = self.p1, unobserved = self.c0 * self.p0
        for k in range(min(count + AHEAD + 3, self.columns.shape[0] - first) if count else 0):
            neighbors[k] = fixed + columns[k] * width
        if self.implicit:
            for k in range(count):
                confidence = <real>1 + alpha * <real>fabs(values[k])
                weights[k] = confidence - c0
                targets[k] = <real>(values[k] > 0) * p1 * confidence - unobserved
        else:
            for k in range(count):
                weights[k], targets[k] = 1, values[k]
        if self.offsets is not None:
            for k in range(count):
                targets[k] -= self.offsets[columns[k]]
        if self.groups is not None:
            for k in range(count):
                targets[k] -= self.group_offsets[self.groups[first + k]]
        if self.row_weights is not None:
            weight = self.row_weights[r]
            for k in range(count):
                weights[k], targets[k] = weight, weight * targets[k]
        if self.column_weights is not None:
            for k in range(count):
                weight = self.column_weights[columns[k]]
                weights[k], targets[k] = weight, weight * targets[k]
        row.true_count, row.count = count, (count + 3) // 4 * 4
        for k in range(count, row.count):
            neighbors[k], weights[k], targets[k] = neighbors[0], 0, 0
        for k in range(width * LANES):
            (<real*>row.ridge)[k] = self.ridge[k] + <real>count * self.ridge_per_rating[k]
        if self.shifts is not None:
            row.shift = <const vec*>&self.shifts[min(r, self.shifts.shape[0] - 1), 0]
        if self.base_scales is not None:
            row.base_scale = self.base_scales[r]

    def improve(self, size start, size stop, bint by_coordinate):
        """Moves each row towards its solution, by conjugate gradient or coordinate descent."""
        cdef Scratch scratch = Scratch()
        cdef Row rows[TILE]
        cdef vec* work = <vec*>scratch.take(3 * TILE * self.width, sizeof(vec))
        cdef size j, r, count, together = 1 if by_coordinate or self.base is None else TILE
        for j in range(together):
            rows[j] = self.new_row(scratch, start, stop)
        cdef unsigned mode = flush_denormals()
        with nogil:
            for r from start <= r < stop by together:
                count = min(together, stop - r)
                for j in range(count):
                    self.load(rows + j, r + j)
                if by_coordinate:
                    coordinate_descent(rows, <vec*>&self.solved[r, 0])
                else:
                    conjugate_gradient(rows, count, <vec*>&self.solved[r, 0], work)
        restore_denormals(mode)

    def solve(self, size start, size stop, Noise noise=None, real stride=1):
        """Solves each row exactly. With noise it draws it, and moves it `stride` times the way."""
        cdef Scratch scratch = Scratch()
        cdef Row row = self.new_row(scratch, start, stop)
        cdef size r, v, dim = self.dim, width = self.width
        cdef vec* matrix = <vec*>scratch.take(width * LANES * width, sizeof(vec))
        cdef vec* rhs = <vec*>scratch.take((2 + 2 * GATHER) * width, sizeof(vec))
        cdef real* inverses = <real*>(rhs + width)
        cdef vec* drawn = <vec*>scratch.take(2 * width, sizeof(vec))
        cdef vec* x
        cdef unsigned mode = flush_denormals()
        with nogil:
            for r in range(start, stop):
                self.load(&row, r)
                build_system(&row, matrix, rhs, rhs + 2 * width)
                factorize(matrix, inverses, dim, width)
                x = <vec*>&self.solved[r, 0]
                if noise is None:
                    substitute(matrix, inverses, rhs, NULL, <real*>x, dim, width)
                    continue
                noise.fill(r, <real*>(drawn + width))
                substitute(matrix, inverses, rhs, <real*>(drawn + width), <real*>drawn, dim, width)
                for v in range(width):
                    x[v] += stride * (drawn[v] - x[v])
        restore_denormals(mode)

    def shares(self, real[::1] probe, real[::1] out):
        """Splits probe . x for the first row's solution x. The padded probe is used up.

        Each neighbor's part goes to `out`, and the part that the shift makes is returned.
        """
        cdef Scratch scratch = Scratch()
        cdef Row row = self.new_row(scratch, 0, 1)
        cdef size k, dim = self.dim, width = self.width
        cdef vec* matrix = <vec*>scratch.take(width * LANES * width, sizeof(vec))
        cdef vec* x = <vec*>scratch.take((3 + 2 * GATHER) * width, sizeof(vec))
        cdef real* inverses = <real*>(x + width)
        self.load(&row, 0)
        build_system(&row, matrix, x + 2 * width, x + 3 * width)
        factorize(matrix, inverses, dim, width)
        substitute(matrix, inverses, <vec*>&probe[0], NULL, <real*>x, dim, width)
        for k in range(row.true_count):
            out[k] = row.targets[k] * dot_vectors(x, row.neighbors[k], width)
        return dot_vectors(x, row.shift, width)

    def solve_coupled(self, size start, size stop, real[::1] centre, real[::1] h, wait_turn):
        """RankALS's item step, in which each solved item moves `centre` and `h` for the next.

        The matrices depend on neither, so they are factorized before wait_turn() is called.
        """
        cdef Scratch scratch = Scratch()
        cdef Row row = self.new_row(scratch, start, stop)
        cdef size r, k, v, dim = self.dim, width = self.width, square = width * LANES * width
        cdef size each = square + 2 * width  # a matrix, its right-hand side and its inverses
        cdef vec* systems = <vec*>scratch.take((stop - start) * each, sizeof(vec))
        cdef vec* work = <vec*>scratch.take(2 * GATHER * width, sizeof(vec))
        cdef vec* mean = <vec*>&centre[0]
        cdef vec* matrix
        cdef vec* rhs
        cdef vec* q
        cdef real share
        cdef unsigned mode = flush_denormals()
        with nogil:
            row.has_negative = True
            for r in range(start, stop):
                matrix = systems + (r - start) * each
                self.load(&row, r)
                for k in range(row.true_count):
                    row.weights[k] = 1 - 2 * row.base_scale
                build_system(&row, matrix, matrix + square, work)
                factorize(matrix, <real*>(matrix + square + width), dim, width)
        restore_denormals(mode)
        wait_turn()
        mode = flush_denormals()
        with nogil:
            for r in range(start, stop):
                matrix = systems + (r - start) * each
                rhs, q = matrix + square, <vec*>&self.solved[r, 0]
                self.load(&row, r)
                share = row.base_scale
                for v in range(width):
                    work[v] = (share + share) * q[v] - mean[v]
                add_pull(&row, work, False, rhs)
                add_scaled(rhs, share, <vec*>&h[0], width)
                memcpy(work, q, width * sizeof(vec))
                substitute(matrix, <real*>(rhs + width), rhs, NULL, <real*>q, dim, width)
                add_scaled(work, -1, q, width)
                add_scaled(mean, -share, work, width)
                add_pull(&row, work, False, <vec*>&h[0])
        restore_denormals(mode)

    def errors(
        self, size start, size stop, double[::1] squares, real[::1] group_sums, real[::1] each
    ):
        """Sets each row's sum of squared errors, and adds each error to its group's sum.

        `each` receives the errors themselves. It and `group_sums` may be None.
        """
        cdef Scratch scratch = Scratch()
        cdef Row row = self.new_row(scratch, start, stop)
        cdef size r, k
        with nogil:
            for r in range(start, stop):
                self.load(&row, r)
                charge_residuals(&row, <vec*>&self.solved[r, 0])
                squares[r] = dot_reals(row.targets, row.targets, row.count)
                if each is not None and row.true_count:
                    memcpy(&each[self.starts[r]], row.targets, row.true_count * sizeof(real))
                if group_sums is not None:
                    for k in range(row.true_count):
                        group_sums[self.groups[self.starts[r] + k]] += row.targets[k]
