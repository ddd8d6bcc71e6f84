# Hands out tasks to threads without the GIL, which many threads would otherwise queue for.

cimport cython
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)


@cython.no_gc_clear
cdef class TaskQueue:
    """Gives out each task once, in order, as soon as the earlier ones in its row of `after` end.

    A negative entry is no task. Any number of threads finish them all, so none needs to start.
    """

    cdef const int64_t[:, ::1] after
    cdef Scratch memory
    cdef PyThread_type_lock* locks  # one held until each task ends, and then one for `taken`
    cdef size count, n_locks, taken

    def __init__(self, after):
        self.after, self.count, self.memory = after, len(after), Scratch()
        self.locks = <PyThread_type_lock*>self.memory.take(self.count + 1, sizeof(void*))
        while self.n_locks <= self.count:
            self.locks[self.n_locks] = PyThread_allocate_lock()
            if self.locks[self.n_locks] == NULL:
                raise MemoryError("There is no room for another lock.")
            PyThread_acquire_lock(self.locks[self.n_locks], WAIT_LOCK)
            self.n_locks += 1
        PyThread_release_lock(self.locks[self.count])

    def __dealloc__(self):
        cdef size k
        for k in range(self.n_locks):
            PyThread_free_lock(self.locks[k])

    cdef size take(self) noexcept nogil:
        """The next task, or -1."""
        cdef size j, k
        PyThread_acquire_lock(self.locks[self.count], WAIT_LOCK)
        k, self.taken = self.taken, self.taken + 1
        PyThread_release_lock(self.locks[self.count])
        for j in range(self.after.shape[1] if k < self.count else 0):
            if self.after[k, j] >= 0:
                PyThread_acquire_lock(self.locks[self.after[k, j]], WAIT_LOCK)
                self.finish(self.after[k, j])
        return k if k < self.count else -1

    cdef void finish(self, size k) noexcept nogil:
        PyThread_release_lock(self.locks[k])
