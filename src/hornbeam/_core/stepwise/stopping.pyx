"""Whether a token ends its hypothesis, and why."""

cimport cython

from hornbeam._core.base.bits cimport has_bit, mask_bytes, set_bit
from hornbeam._core.base.rows cimport data_of
from hornbeam._core.base.bisect cimport place_of

cdef tuple NAMES = (None, "eos", "stop", "budget", "choice", "length", "dead_end", "cancelled")


cdef str name_of(Reason reason):
    return NAMES[reason]


@cython.final
cdef class Stopping(Owner):
    def __init__(self, plan, Py_ssize_t width):
        stop, vocabulary, choices = plan.stop, plan.vocabulary, plan.choices
        self.plan, self.max_tokens, self.min_tokens = plan, stop.max_tokens, stop.min_tokens
        self.reserve_zeroed(&self.eos, mask_bytes(width))
        for token in stop.eos:
            set_bit(self.eos, token)
        if stop.budget is not None:
            self.budget, self.costs = stop.budget, <const double*>data_of(stop.costs)
        if stop.strings:
            self.matcher, self.piece_count = stop._matcher, len(vocabulary)
            self.pieces = <const uint8_t*>data_of(vocabulary._bytes)
            self.piece_starts = <const int64_t*>data_of(vocabulary._starts)
        if choices is not None:
            self.first_child = <const int32_t*>data_of(choices._first_child)
            self.choice_tokens = <const int32_t*>data_of(choices._tokens)

    cdef Reason follow(self, Progress* progress, int32_t token, Py_ssize_t length) noexcept nogil:
        """Move `progress` past a token that brings the output to `length` tokens."""
        if self.costs:
            progress.spent += self.costs[token]
        if has_bit(self.eos, token):
            return EOS
        if token < self.piece_count and completes_string(self, progress, token):
            return STOP
        if progress.spent > self.budget:
            return BUDGET
        if self.first_child and completes_choice(self, progress, token):
            return CHOICE
        return LENGTH if length == self.max_tokens else LIVE


cdef inline bint completes_string(Stopping self, Progress* progress, int32_t token) noexcept nogil:
    # The second half of the table says how each token reads at the start of a text.
    cdef const int64_t* span = self.piece_starts + token
    if not progress.has_text:
        progress.has_text = span[1] > span[0]
        span += self.piece_count
    self.matcher.advance(&progress.text, self.pieces + span[0], span[1] - span[0])
    return self.matcher.states[progress.text].match


cdef inline bint completes_choice(Stopping self, Progress* progress, int32_t token) noexcept nogil:
    cdef int32_t first = self.first_child[progress.choice]
    cdef int32_t count = self.first_child[progress.choice + 1] - first
    progress.choice = first + <int32_t>place_of(self.choice_tokens + first, count, token)
    return self.first_child[progress.choice] == self.first_child[progress.choice + 1]
