cimport cython
from libc.stdint cimport int32_t, uint64_t

from hornbeam._core.base.bits cimport has_bit
from hornbeam._core.base.memory cimport Owner
from hornbeam._core.search.scoring cimport USED
from hornbeam._core.base.bisect cimport place_of


@cython.final
cdef class Penalties(Owner):
    cdef double frequency, presence, repetition
    cdef bint shifts  # some token's value is changed, rather than just kept or banned
    cdef bint rewards  # a token can gain by having been used
    cdef bint reads_counts, reads_prompt

    cdef uint64_t* unbiased  # NULL without a bias
    cdef uint64_t* unbanned
    cdef int32_t* bias_tokens  # those with a finite bias, sorted
    cdef double* bias_values
    cdef Py_ssize_t bias_count

    cdef inline bint is_biased(self, int32_t token) noexcept nogil:
        return self.unbiased and not has_bit(self.unbiased, token)

    cdef inline double bias_of(self, int32_t token) noexcept nogil:
        """For a token that has a finite one."""
        return self.bias_values[place_of(self.bias_tokens, self.bias_count, token)]

    cdef inline double apply(self, double value, int32_t count) noexcept nogil:
        """Penalise a value, bias included, for a token's entry in a table of counts."""
        if count:
            value = value * self.repetition if value < 0 else value / self.repetition
        if count >= USED:
            value -= self.frequency * (count // USED) + self.presence
        return value
