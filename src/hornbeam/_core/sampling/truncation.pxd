cimport cython
from libc.stdint cimport int32_t, uint64_t

from hornbeam._core.base.kernels cimport hb_pivot, hb_tally
from hornbeam._core.base.memory cimport Owner
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.sampling.token_list cimport TokenList


cdef inline double share_slack() noexcept nogil:
    """Lest rounding drop a token that is right at the bound of min-p."""
    return 1e-12


@cython.final
cdef class Truncation(Owner):
    cdef Ranker ranker
    cdef TokenList listed
    cdef double temperature, peak

    # The tokens still in the row: those that the mask shows, above the pivot.
    cdef bint dense
    cdef const uint64_t* mask
    cdef const double* maxima
    cdef double top
    cdef hb_pivot pivot
    cdef hb_tally held
    cdef void* weights
    cdef double scale  # from the kernels' weights to those of the list
    cdef double* sums
    cdef double* trial_sums
    cdef int32_t* band

    cdef void start(self, double temperature, bint dense, const uint64_t* mask) noexcept nogil
    cdef int shortlist(self, Py_ssize_t most) except -1 nogil
    cdef int weigh(self, double least_share) except -1 nogil
    cdef int keep_count(self, Py_ssize_t count) except -1 nogil
    cdef int keep_mass(self, double share) except -1 nogil
    cdef void keep_likely(self, double least_share) noexcept nogil
    cdef void sum_blocks(self, double* sums) noexcept nogil
    cdef void unpack(self, Py_ssize_t block, double factor, double* weights) noexcept nogil
