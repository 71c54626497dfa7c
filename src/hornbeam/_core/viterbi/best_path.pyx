"""The best path through a chain."""

cimport cython
from libc.math cimport INFINITY

from hornbeam._core.viterbi.lattice cimport Lattice
from hornbeam._core.base.results cimport hypothesis, list_of

cdef enum:
    TRACED_AT_ONCE = 1024  # between checks for Ctrl-C


@cython.final
cdef class Viterbi(Lattice):
    cdef double score

    def solve(self, Py_ssize_t item):
        self.score = 0
        self.open(item)
        return hypothesis(self.result_type, list_of(self.path, self.length), self.score)

    cdef int search(self) except -1 nogil:
        cdef Py_ssize_t count, end = self.length - 1
        self.forward(False)
        self.path[end] = self.best_ending(self.row_before(self.length), &self.score)
        if self.score == -INFINITY:
            self.rows.no_path(self.row_of(self.first_blocked()))
        while end:
            count = min(end, <Py_ssize_t>TRACED_AT_ONCE)
            end -= count
            self.kernels.trace(&self.transitions.view, self.row_before(end + 1), count, self.path + end)
            self.spend(2 * count * self.states)
        return 0

    cdef Py_ssize_t first_blocked(self) noexcept nogil:
        """The first position that no path reaches, or the last if the end forbids them all."""
        cdef Py_ssize_t index = self.length * self.states
        while index and self.scores[index - 1] == -INFINITY:
            index -= 1
        return min((index + self.states - 1) // self.states, self.length - 1)
