cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from hornbeam._core.base.memory cimport Owner
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.rows cimport row_at
from hornbeam._core.sampling.token_list cimport TokenList
from hornbeam._core.search.counts cimport Count
from hornbeam._core.stepwise.hypotheses cimport Hypotheses, LiveHypothesis
from hornbeam._core.stepwise.rules cimport Rules


@cython.final
cdef class RowEdits(Owner):
    cdef Hypotheses hypotheses
    cdef Ranker ranker
    cdef bint normalise

    cdef TokenList listed
    cdef bint dense  # False if no token is left in the row
    cdef const uint64_t* mask

    cdef const LiveHypothesis* hypothesis
    cdef const Rules* rules
    cdef const uint8_t* allowed
    cdef bint too_early
    cdef uint64_t* own_mask
    cdef Count* seen

    cdef int apply(self, const LiveHypothesis* hypothesis, bint list_seen) except -1 nogil

    cdef inline int point_at(self, Py_ssize_t row) except -1 nogil:
        return self.ranker.point_at(
            row_at(&self.hypotheses.rows.layout, row), self.hypotheses.rows.kind
        )

    cdef inline int32_t count_of(self, int32_t token) noexcept nogil:
        cdef int32_t table = self.hypothesis.base.counts
        return self.hypotheses.counts.get(table, token) if table else 0

    cdef inline bint would_recur(self, int32_t token, int32_t count) noexcept nogil:
        return count and self.hypotheses.ngrams.would_recur(self.hypothesis.grams, token)
