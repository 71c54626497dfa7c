cimport cython
from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t, uint64_t

from hornbeam._core.base.kernels cimport HB_WORDS, hb_row, hb_row_kernels, hb_target, hb_value
from hornbeam._core.base.memory cimport Owner
from hornbeam._core.base.rows cimport LOG_PROBS, PROBS, Kind, Rows


@cython.final
cdef class Ranker(Owner):
    cdef const hb_target* target
    cdef const hb_row_kernels* kernels
    cdef double floor  # of probabilities, in `log_prob`; it does not change their order

    # The row that was read last.
    cdef hb_row row
    cdef Kind kind
    cdef double peak, log_total, logged, logarithm
    cdef double* maxima
    cdef double* logs
    cdef char* packed
    cdef Py_ssize_t blocks, room

    # The descent through it. tree[leaves + b] is the best value left in block b.
    cdef const uint64_t* mask
    cdef double* tree
    cdef Py_ssize_t leaves, block
    cdef uint64_t ties[HB_WORDS]
    cdef int32_t token
    cdef double value

    cdef int read(self, Rows rows, Py_ssize_t index, bint normalise=*) except -1 nogil
    cdef int skim(self, Rows rows, Py_ssize_t index) except -1 nogil
    cdef void normalise(self) noexcept nogil
    cdef int32_t read_best(self, Rows rows, Py_ssize_t index, bint normalise=*) except -1 nogil
    cdef int point_at(self, hb_row row, Kind kind) except -1 nogil
    cdef int take_logs(self) except -1 nogil
    cdef double descend(self, const uint64_t* mask) noexcept nogil
    cdef bint next(self) noexcept nogil

    cdef inline double upcoming(self) noexcept nogil:
        """The value that `next` would move to."""
        cdef Py_ssize_t word
        for word in range(HB_WORDS):
            if self.ties[word]:
                return self.value
        return self.tree[1]

    cdef inline double value_of(self, Py_ssize_t token) noexcept nogil:
        return hb_value(&self.row, token)

    cdef inline double log_prob(self, double value) noexcept nogil:
        if self.kind == PROBS:
            value = max(value, self.floor)
            if value != self.logged:  # a search often asks for the same one again
                self.logged, self.logarithm = value, log(value) if value > 0 else -INFINITY
            return self.logarithm
        if self.kind == LOG_PROBS or value == -INFINITY:
            return value
        return (value - self.peak) - self.log_total
