from libc.stdint cimport int32_t, uint8_t

from hornbeam._core.base.kernels cimport hb_chain, hb_lead, hb_wide_kernels
from hornbeam._core.base.worker cimport Worker
from hornbeam._core.viterbi.transitions cimport Transitions

cdef enum:
    EMISSIONS_AT_ONCE = 1024  # they stay in the nearest cache


cdef class Lattice(Worker):
    cdef object result_type, masks
    cdef Transitions transitions
    cdef const hb_chain* chain  # the kernels' view of them
    cdef const hb_wide_kernels* kernels
    cdef const uint8_t* mask
    cdef Py_ssize_t states, length  # the length counts only positions that are not masked
    cdef double* scores  # [length, states]: of the best path to each
    cdef double* emissions
    cdef int32_t* path
    cdef hb_lead* leads

    cdef double estimate_work(self) noexcept
    cdef int open(self, Py_ssize_t item) except -1
    cdef int forward(self, bint keep_emissions) except -1 nogil
    cdef Py_ssize_t row_of(self, Py_ssize_t position) noexcept nogil
    cdef int32_t best_ending(self, const double* last, double* score) noexcept nogil
    cdef Py_ssize_t read_emissions(
        self, Py_ssize_t row, Py_ssize_t count, double* out
    ) except -1 nogil

    cdef inline const double* row_before(self, Py_ssize_t position) noexcept nogil:
        return self.scores + (position - 1) * self.states
