"""The best single alignment, with repeats merged and blanks dropped."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from hornbeam._core.base.results cimport list_of
from hornbeam._core.search.greedy cimport Greedy


@cython.final
cdef class CtcGreedy(Greedy):
    cdef Py_ssize_t blank
    cdef int32_t* frames

    def __init__(self, scores, result_type, Py_ssize_t blank):
        Greedy.__init__(self, scores, result_type, -INFINITY)
        self.blank = blank

    cdef result(self):
        cdef Py_ssize_t frame, size = 0, blank = self.rows.column(self.blank), before = blank
        cdef int32_t token
        self.reserve(&self.frames, self.rows.length * sizeof(int32_t))
        for frame in range(self.rows.length):
            token = self.tokens[frame]
            self.tokens[size], self.frames[size] = token, <int32_t>frame
            size += (token != before) & (token != blank)
            before = token
        return self.result_type(list_of(self.tokens, size), self.total, list_of(self.frames, size))
