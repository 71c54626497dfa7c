from hornbeam._core.base.memory cimport Owner
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.rows cimport Rows

# Work is counted in nanoseconds, roughly.
cdef enum:
    WORK_BETWEEN_CHECKS = 20_000_000
    WORK_UNDER_THE_GIL = 5_000


cdef class Worker(Owner):
    cdef bint is_helper  # it is not in the caller's thread, so no signal reaches it
    cdef bint halted  # what the caller tells a helper in place of one
    cdef bint interrupted  # a signal's handler has raised
    cdef double unchecked
    cdef Rows rows
    cdef Ranker ranker

    cdef double estimate_work(self) noexcept
    cdef int work_on(self, Py_ssize_t item) except -1 nogil
    cdef int run(self, double work) except -1
    cdef int search(self) except -1 nogil
    cdef int check_signals(self) except -1 nogil

    cdef inline int spend(self, double work) except -1 nogil:
        """Count work done, and now and then let Ctrl-C through."""
        self.unchecked += work
        return self.check_signals() if self.unchecked > WORK_BETWEEN_CHECKS else 0

    cdef inline int read(self, Py_ssize_t row, bint normalise=True) except -1 nogil:
        self.spend(50 + 0.25 * self.rows.width)
        return self.ranker.read(self.rows, row, normalise)
