cimport cython
from libc.stdint cimport int32_t

from hornbeam._core.base.memory cimport Owner
from hornbeam._core.base.ranker cimport Ranker

cdef struct Likely:
    double log_prob
    int32_t token  # -1 once the possible ones have run out


@cython.final
cdef class LogProbs(Owner):
    cdef Py_ssize_t count  # of the likeliest tokens that are kept for each position
    cdef double* chosen  # by node
    cdef Likely* likeliest  # [node, count]
    cdef Likely* of_rows  # [row, count], for the step in hand

    cdef int make_room(self, Py_ssize_t nodes, Py_ssize_t rows) except -1
    cdef void rank(self, Py_ssize_t row, Ranker ranker) noexcept nogil
    cdef void keep(self, int32_t node, Py_ssize_t row, double log_prob) noexcept nogil
    cdef dict likeliest_at(self, int32_t node)
