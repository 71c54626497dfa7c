cimport cython
from libc.stdint cimport int32_t, uint8_t

from hornbeam._core.search.hypothesis cimport Hypothesis
from hornbeam._core.search.counts cimport Counts
from hornbeam._core.search.heap cimport Candidate
from hornbeam._core.search.history cimport History
from hornbeam._core.base.memory cimport Owner
from hornbeam._core.stepwise.ngrams cimport Grams, NGrams
from hornbeam._core.stepwise.penalties cimport Penalties
from hornbeam._core.base.rows cimport Layout, Rows
from hornbeam._core.stepwise.stopping cimport Progress, Reason, Stopping

# A live hypothesis of a step-wise decoder.
cdef struct Path:
    Hypothesis draft
    Grams grams
    Progress progress
    int32_t prompt, sample
    int32_t row  # of the next logits

cdef struct Prompt:
    Py_ssize_t start, size  # in prompt_tokens
    bint cancelled


@cython.final
cdef class Hypotheses(Owner):
    cdef object plan
    cdef Prompt* prompts
    cdef int32_t* prompt_tokens
    cdef Penalties penalties
    cdef Stopping stopping
    cdef bint counting

    cdef Path* paths
    cdef Path* spare
    cdef Py_ssize_t size
    cdef readonly Py_ssize_t length
    cdef readonly tuple step  # the fields of the `Step` that led here; None if nothing is live
    cdef Counts counts
    cdef NGrams ngrams  # None without that penalty
    cdef History history
    cdef double* log_probs  # by node

    # The arguments of the step in hand.
    cdef Rows rows
    cdef object allowed
    cdef Layout allowed_layout

    cdef int begin(self, scores, allowed) except -1
    cdef (Py_ssize_t, Py_ssize_t) live_in(self, Py_ssize_t prompt) noexcept
    cdef Reason reason_for(self, const Candidate* pick) noexcept nogil
    cdef tuple outcome(self, const Path* path, Reason reason)
    cdef tuple outcome_of(self, const Candidate* pick)
    cdef int advance(self, const Candidate* picks, Py_ssize_t count) except -1

    cdef inline const uint8_t* allowed_for(self, const Path* path) noexcept nogil:
        if self.allowed is None:
            return NULL
        cdef const char* data = self.allowed_layout.first.data
        return <const uint8_t*>(data + path.row * self.allowed_layout.row_stride)
