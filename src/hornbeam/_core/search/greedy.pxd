from libc.stdint cimport int32_t

from hornbeam._core.base.short_rows cimport ShortRows
from hornbeam._core.base.worker cimport Worker


cdef class Greedy(Worker):
    cdef object result_type
    cdef int32_t* tokens
    cdef double total
    cdef Py_ssize_t blocked
    cdef ShortRows short_rows

    cdef result(self)
    cdef int search(self) except -1 nogil
    cdef int take_row(self, Py_ssize_t row) except -1 nogil
    cdef int take_short_rows(self, Py_ssize_t first) except -1 nogil
    cdef int take_logits(self, Py_ssize_t first) except -1 nogil
    cdef void add(self, Py_ssize_t row, double log_prob) noexcept nogil
