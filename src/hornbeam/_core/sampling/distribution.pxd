cimport cython
from libc.stdint cimport int32_t, uint64_t

from hornbeam._core.base.memory cimport Owner
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.rows cimport Rows
from hornbeam._core.base.short_rows cimport ShortRows
from hornbeam._core.sampling.truncation cimport Truncation

cdef struct Filters:
    double temperature
    Py_ssize_t top_k
    double top_p, min_p


@cython.final
cdef class Distribution(Owner):
    cdef Ranker ranker
    cdef Truncation truncation
    cdef bint unfiltered  # then nothing is kept track of but these:
    cdef double temperature, total
    cdef double* sums

    cdef int read(
        self, Rows rows, Py_ssize_t row, const Filters* filters, bint wide
    ) except -1 nogil
    cdef int take_logs_if_needed(self, const Filters* filters) except -1 nogil
    cdef int filter(self, const Filters* filters, bint dense, const uint64_t* mask) except -1 nogil
    cdef int thin(self, const Filters* filters, ShortRows rows, Py_ssize_t row) except -1 nogil
    cdef int32_t draw(self, double uniform) noexcept nogil
    cdef void write(self, double* probs) noexcept nogil


cdef inline bint keeps_all(const Filters* filters) noexcept nogil:
    return not filters.top_k and filters.top_p == 1 and not filters.min_p


cdef int read_filters(Owner owner, Filters** filters, list settings) except -1
