cimport cython
from libc.stdint cimport int32_t, uint8_t

from hornbeam._core.base.memory cimport Owner
from hornbeam._core.base.rows cimport LOGITS, Layout, Rows
from hornbeam._core.search.counts cimport Counts
from hornbeam._core.search.heap cimport Candidate
from hornbeam._core.search.history cimport History
from hornbeam._core.search.hypothesis cimport Hypothesis
from hornbeam._core.search.scoring cimport would_repeat
from hornbeam._core.stepwise.log_probs cimport LogProbs
from hornbeam._core.stepwise.ngrams cimport Grams, NGrams
from hornbeam._core.stepwise.phrases cimport Needs
from hornbeam._core.stepwise.rules cimport Rules
from hornbeam._core.stepwise.stopping cimport Progress, Reason, follow

cdef struct LiveHypothesis:
    Hypothesis base
    const Rules* rules
    Progress progress
    Grams grams
    Needs needs
    int32_t prompt
    int32_t group  # which of the prompt's beams, or of its samples
    int32_t row  # of the next logits


@cython.final
cdef class Hypotheses(Owner):
    cdef object settings
    cdef list tables  # they own the rules
    cdef Py_ssize_t groups  # of each prompt
    cdef bint counts_repeats
    cdef uint8_t* cancelled  # by prompt

    cdef LiveHypothesis* live  # by prompt, then group, then rank
    cdef LiveHypothesis* spare
    cdef Py_ssize_t size
    cdef Py_ssize_t length
    cdef object last_step  # None once nothing is live

    cdef History history
    cdef LogProbs log_probs
    cdef Counts counts, phrases_met
    cdef NGrams ngrams

    # The arguments of the step in hand.
    cdef Rows rows
    cdef object allowed
    cdef Layout allowed_layout

    cdef int begin(self, scores, allowed) except -1
    cdef void end(self) noexcept
    cdef (Py_ssize_t, Py_ssize_t) live_in(self, Py_ssize_t place) noexcept
    cdef tuple outcome(self, const LiveHypothesis* hypothesis, Reason reason)
    cdef tuple outcome_of(self, const Candidate* pick)
    cdef int advance(self, const Candidate* picks, Py_ssize_t count) except -1

    cdef inline Py_ssize_t place_of(self, const LiveHypothesis* hypothesis) noexcept nogil:
        """Of its group, among those of all prompts."""
        return hypothesis.prompt * self.groups + hypothesis.group

    cdef inline bint needs_whole_row(self, const Rules* rules) noexcept nogil:
        """With choices the rest of a row matters only to a softmax, or to what is likeliest."""
        return (
            not rules.stopping.first_child
            or self.rows.kind == LOGITS
            or self.log_probs.count
            or rules.phrases.size
        )

    cdef inline Reason reason_for(self, const Candidate* pick) noexcept nogil:
        cdef const LiveHypothesis* parent = &self.live[pick.parent]
        cdef Progress progress = parent.progress
        return follow(&parent.rules.stopping, &progress, pick.token, self.length + 1)

    cdef inline Py_ssize_t repeats_after(self, const Candidate* pick) noexcept nogil:
        cdef const Hypothesis* parent = &self.live[pick.parent].base
        return parent.repeats + would_repeat(self.counts.get(parent.counts, pick.token))

    cdef inline const uint8_t* allowed_in(self, Py_ssize_t row) noexcept nogil:
        if self.allowed is None:
            return NULL
        cdef const char* data = self.allowed_layout.first.data
        return <const uint8_t*>(data + row * self.allowed_layout.row_stride)
