from libc.stdint cimport int32_t

from hornbeam._core.base.memory cimport Owner
from hornbeam._core.ctc.prefix cimport State


cdef class Scorer(Owner):
    cdef Py_ssize_t state_size  # in bytes, at most; a multiple of 8
    cdef double most_rise  # of any token
    cdef bint forbids  # some texts, so that a beam could die out

    cdef void start(self, State* state) noexcept nogil
    cdef void copy(self, const State* state, State* to) noexcept nogil
    cdef double rise(self, int32_t token) noexcept nogil
    cdef double ceiling(self, State* state, int32_t token) noexcept nogil
    cdef void extend(self, State* state, int32_t token, State* child) noexcept nogil
    cdef void finish(self, State* state) noexcept nogil
    cdef tuple describe(self, const State* state)
