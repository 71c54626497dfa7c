cimport cython
from libc.stdint cimport int32_t

from hornbeam._core.base.kernels cimport HB_BLOCK
from hornbeam._core.base.memory cimport Owner
from hornbeam._core.base.rows cimport Rows

cdef enum:
    ROWS_AT_ONCE = HB_BLOCK
    SHORT_ROW = 96  # at most


@cython.final
cdef class ShortRows(Owner):
    cdef Py_ssize_t count, width
    cdef double* values  # [width, count]
    cdef double* weights  # likewise
    cdef double peaks[ROWS_AT_ONCE]
    cdef double totals[ROWS_AT_ONCE]

    cdef int read(self, Rows rows, Py_ssize_t first, Py_ssize_t count, bint logs) except -1 nogil
    cdef void find_best(self, int32_t* tokens) noexcept nogil
    cdef void weigh(self, const double* temperatures) noexcept nogil
    cdef void sum_weights(self) noexcept nogil
    cdef void draw(self, const double* uniforms, int32_t* tokens) noexcept nogil
    cdef void write(self, double* probs) noexcept nogil
