"""What every search has in common: one thread's state, free of the GIL, open to Ctrl-C."""

from cpython.exc cimport PyErr_CheckSignals


cdef class Worker(Owner):
    """A subclass takes items in one of two ways.

    For an item with a Python result, `solve(item)` calls `run`, and the work is done in `search`.
    For one that leaves its result in memory, it is done in `work_on`.
    """

    cdef double estimate_work(self) noexcept:
        """Of the item that `rows` is open at. It decides whether threads pay."""
        return self.rows.length * (50 + 0.25 * self.rows.width)

    cdef int work_on(self, Py_ssize_t item) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int run(self, double work) except -1:
        # Beside a busy Python thread, winning the GIL back takes far longer than a tiny search.
        if work < WORK_UNDER_THE_GIL:
            return self.search()
        with nogil:
            self.search()
        return 0

    cdef int search(self) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int check_signals(self) except -1 nogil:
        self.unchecked = 0
        if self.is_helper and not self.halted:
            return 0
        with gil:
            if self.is_helper:
                raise InterruptedError("the call was interrupted in another thread")
            try:
                PyErr_CheckSignals()
            except BaseException:
                self.interrupted = True
                raise
        return 0
