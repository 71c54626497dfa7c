"""The model's own log-probabilities at each node of the history: the token's, and its rivals'."""

cimport cython
from libc.string cimport memcpy


@cython.final
cdef class LogProbs(Owner):
    def __init__(self, Py_ssize_t count):
        self.count = count

    cdef int make_room(self, Py_ssize_t nodes, Py_ssize_t rows) except -1:
        self.reserve(&self.chosen, nodes * sizeof(double))
        self.reserve(&self.likeliest, nodes * self.count * sizeof(Likely))
        return self.reserve(&self.of_rows, rows * self.count * sizeof(Likely))

    cdef void rank(self, Py_ssize_t row, Ranker ranker) noexcept nogil:
        """Note the likeliest tokens of the row that the ranker has read."""
        cdef Likely* likely = self.of_rows + row * self.count
        cdef Py_ssize_t index
        ranker.descend(NULL)
        for index in range(self.count):
            likely[index].token = -1
            if not ranker.next():
                return
            likely[index] = Likely(ranker.log_prob(ranker.value), ranker.token)

    cdef void keep(self, int32_t node, Py_ssize_t row, double log_prob) noexcept nogil:
        cdef size_t size = self.count * sizeof(Likely)
        self.chosen[node] = log_prob
        memcpy(self.likeliest + node * self.count, self.of_rows + row * self.count, size)

    cdef dict likeliest_at(self, int32_t node):
        cdef const Likely* likely = self.likeliest + node * self.count
        cdef Py_ssize_t index
        cdef dict found = {}
        for index in range(self.count):
            if likely[index].token < 0:
                break
            found[likely[index].token] = likely[index].log_prob
        return found
