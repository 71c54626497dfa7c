cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from hornbeam._core.search.counts cimport Count
from hornbeam._core.sampling.token_list cimport TokenList
from hornbeam._core.base.kernels cimport hb_row
from hornbeam._core.stepwise.hypotheses cimport Hypotheses, Path
from hornbeam._core.base.memory cimport Owner
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.rows cimport LOGITS, row_at


@cython.final
cdef class RowEdits(Owner):
    cdef Hypotheses hypotheses
    cdef Ranker ranker
    cdef bint normalise

    cdef TokenList listed
    cdef bint dense  # False if no token is left in the row
    cdef const uint64_t* mask

    cdef const Path* path
    cdef const uint8_t* allowed
    cdef bint too_early
    cdef uint64_t* own_mask
    cdef Count* seen

    cdef int apply(self, const Path* path, bint list_seen) except -1 nogil

    cdef inline bint reads_whole_row(self) noexcept nogil:
        """With choices, only logits need the rest of the row: for their softmax."""
        return not self.hypotheses.stopping.first_child or self.hypotheses.rows.kind == LOGITS

    cdef inline int point_at(self, const Path* path) except -1 nogil:
        cdef hb_row row = row_at(&self.hypotheses.rows.layout, path.row)
        return self.ranker.point_at(row, self.hypotheses.rows.kind)

    cdef inline int32_t count_of(self, int32_t token) noexcept nogil:
        cdef int32_t table = self.path.draft.counts
        return self.hypotheses.counts.get(table, token) if table else 0

    cdef inline bint would_recur(self, int32_t token, int32_t count) noexcept nogil:
        if not count or self.hypotheses.ngrams is None:
            return False
        return self.hypotheses.ngrams.would_recur(self.path.grams, token)
