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
    cdef int32_t* ends

    def __init__(self, scores, result_type, Py_ssize_t blank):
        Greedy.__init__(self, scores, result_type, -INFINITY)
        self.blank = blank

    cdef result(self):
        cdef Py_ssize_t frame, size = 0, blank = self.rows.column(self.blank), before = blank
        cdef int32_t token
        self.reserve(&self.frames, self.rows.length * sizeof(int32_t))
        self.reserve(&self.ends, (self.rows.length + 1) * sizeof(int32_t))
        for frame in range(self.rows.length):  # without a branch, which would be unpredictable
            token = self.tokens[frame]
            self.tokens[size], self.frames[size] = token, <int32_t>frame
            size += (token != before) & (token != blank)
            self.ends[size - (token != blank)] = <int32_t>frame + 1
            before = token
        tokens, frames = list_of(self.tokens, size), list_of(self.frames, size)
        # The `[]` of a ragged batch has no columns to check labels against.
        columns = (self.rows.width, blank) if self.rows.width else ()
        return self.result_type(
            tokens, self.total, frames, list_of(self.ends, size), None, *columns
        )
