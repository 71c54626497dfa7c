from libc.stdint cimport int32_t

from hornbeam._core.base.worker cimport Worker


cdef class Emissions(Worker):
    cdef int32_t* tokens  # the text's, and then the blank
    cdef Py_ssize_t size  # of the text
    cdef bint picked, surveyed
    cdef double* values  # [frames, width]: the log-probabilities that were loaded last
    cdef Py_ssize_t width
    cdef double* peaks  # of each row, once surveyed
    cdef double* log_totals

    cdef int choose_columns(self) except -1 nogil
    cdef int survey(self) except -1 nogil
    cdef int load(self, Py_ssize_t first, Py_ssize_t count) except -1 nogil
    cdef double ceiling(self, Py_ssize_t frame) noexcept nogil
    cdef double confidence(self, int32_t token, Py_ssize_t first, Py_ssize_t end) noexcept nogil
