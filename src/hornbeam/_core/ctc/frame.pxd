cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from hornbeam._core.base.kernels cimport hb_marks
from hornbeam._core.base.memory cimport Owner
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.rows cimport Rows

cdef enum:
    SHORT_FRAME = 96  # tokens, at most
    FRAMES_AT_ONCE = 32

cdef struct Emission:
    double value, log_prob
    int32_t token


@cython.final
cdef class Frame(Owner):
    cdef Ranker ranker
    cdef int32_t blank
    cdef double prune
    cdef double depth, fraction  # how far `faint` lies below a value: a term, or a factor for probs
    cdef bint spares_blank  # the margin is measured from the blank, rather than from the best
    cdef double least  # the lowest log-probability that counts
    cdef double faint  # values below it are surely pruned, so they need no logarithm
    cdef double of_peak, of_blank
    cdef Emission at_hand

    # For short frames.
    cdef hb_marks marks[FRAMES_AT_ONCE]
    cdef double totals[FRAMES_AT_ONCE]

    cdef bint needs_order  # if not, a long list has only its best token in place
    cdef bint is_listed, is_ordered
    cdef int count, given
    cdef Emission* listed
    cdef double log_probs[SHORT_FRAME]  # of the first tokens, which are all of a short frame's
    cdef int32_t* found

    cdef int read(self, Rows rows, Py_ssize_t index) except -1 nogil
    cdef bint next_ranked(self) noexcept nogil

    cdef inline bint next(self) noexcept nogil:
        """Move on to the next token that counts and is not the blank."""
        if not self.is_listed:
            return self.next_ranked()
        if self.given == self.count:
            return False
        self.at_hand = self.listed[self.given]
        self.given += 1
        return True

    cdef inline double of_token(self, int32_t token) noexcept nogil:
        """The log-probability of any token but the blank, or -inf if it is pruned."""
        if self.is_listed and token < SHORT_FRAME:
            return self.log_probs[token]
        return self.counted(self.ranker.value_of(token))

    cdef inline double counted(self, double value) noexcept nogil:
        if value == self.ranker.peak:
            return self.of_peak
        cdef double log_prob = -INFINITY if value < self.faint else self.ranker.log_prob(value)
        return log_prob if log_prob >= self.least else -INFINITY
