"""What every search has in common: one thread's state, free of the GIL, open to Ctrl-C."""

from cpython.exc cimport PyErr_CheckSignals


cdef class Worker(Owner):
    """A subclass has `solve(item)`, which calls `run`, and does its work in `search`."""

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
        with gil:
            PyErr_CheckSignals()
            if self.halted:
                self.halted = False
                raise InterruptedError("the call was interrupted in another thread")
        return 0
