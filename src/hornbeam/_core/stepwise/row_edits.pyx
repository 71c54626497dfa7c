"""Applies penalties and bans to a row without copying or rewriting it.

They touch few tokens, so those are `listed` apart with their new values. The `mask` hides them and
the banned ones, and the rest of the row stays where it is.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from hornbeam._core.base.bits cimport clear_bit, has_bit, mask_bytes
from hornbeam._core.base.rows cimport LOGITS
from hornbeam._core.stepwise.penalties cimport Penalties, has_bias, penalise
from hornbeam._core.stepwise.token_set cimport ABSENT, TokenSet, holds, index_in


@cython.final
cdef class RowEdits(Owner):
    def __init__(self, Hypotheses hypotheses, Ranker ranker, bint normalise):
        # Penalties act on log-probabilities if `normalise`, and otherwise on logits.
        self.hypotheses, self.ranker, self.normalise = hypotheses, ranker, normalise
        self.listed = TokenList()

    cdef int apply(self, const LiveHypothesis* hypothesis, bint list_seen) except -1 nogil:
        """Split the ranker's row. Seen tokens, if not listed, are the caller's to judge."""
        self.hypothesis, self.rules = hypothesis, hypothesis.rules
        self.allowed = self.hypotheses.allowed_in(hypothesis.row)
        self.too_early = self.hypotheses.length < self.rules.stopping.min_tokens
        self.listed.size, self.mask = 0, NULL
        self.dense = not self.rules.stopping.first_child
        if not self.dense:
            return list_choices(self)
        list_seen &= hypothesis.base.counts != 0
        if self.allowed or self.too_early or self.rules.penalties.unbiased or list_seen:
            hide_banned_and_biased(self)
            list_biased(self)
        return list_seen_tokens(self) if list_seen else 0


cdef int hide_banned_and_biased(RowEdits self) except -1 nogil:
    cdef size_t index, size = mask_bytes(self.ranker.row.size)
    cdef const uint64_t* unbiased = self.rules.penalties.unbiased
    cdef TokenSet eos = self.rules.stopping.eos
    self.reserve(&self.own_mask, size)
    cdef uint64_t* mask = self.own_mask
    if self.allowed:
        memset(mask, 0, size)  # tokens past a short bitmask are banned
        memcpy(mask, self.allowed, min(<size_t>self.hypotheses.allowed_layout.first.size, size))
    else:
        memset(mask, 0xFF, size)
    if unbiased:
        for index in range(size // 8):
            mask[index] &= unbiased[index]
    if self.too_early:
        for index in range(<size_t>eos.size):
            clear_bit(mask, eos.tokens[index])
    self.mask = mask
    return 0


cdef int list_biased(RowEdits self) except -1 nogil:
    cdef const Penalties* penalties = &self.rules.penalties
    cdef Py_ssize_t index
    self.listed.make_room(penalties.biased.size)
    for index in range(penalties.biased.size):
        list_if_permitted(self, penalties.biased.tokens[index], penalties.biases[index])
    return 0


cdef int list_seen_tokens(RowEdits self) except -1 nogil:
    self.hypotheses.ngrams.hide_recurring(self.hypothesis.grams, self.own_mask)
    if not (self.rules.penalties.shifts or self.normalise):  # nor does coverage count
        return 0
    self.reserve(&self.seen, self.ranker.row.size * sizeof(Count))
    cdef Py_ssize_t index, size
    size = self.hypotheses.counts.list_all(self.hypothesis.base.counts, self.seen)
    self.listed.make_room(size)
    for index in range(size):
        if has_bit(self.own_mask, self.seen[index].key):
            clear_bit(self.own_mask, self.seen[index].key)
            list_token(self, self.seen[index].key, 0, self.seen[index].count)
    return 0


cdef int list_choices(RowEdits self) except -1 nogil:
    """Only these values need be read, so this is where they are checked."""
    cdef const Penalties* penalties = &self.rules.penalties
    cdef const int32_t* span = self.rules.stopping.first_child + self.hypothesis.progress.choice
    cdef int32_t child, token
    cdef Py_ssize_t index
    self.listed.make_room(span[1] - span[0])
    for child in range(span[0], span[1]):
        token = self.rules.stopping.choice_tokens[child]
        if not (
            self.hypotheses.rows.least <= self.ranker.value_of(token) <= self.hypotheses.rows.most
        ):
            self.hypotheses.rows.reject(self.hypothesis.row, token)
        if not has_bias(penalties, token):
            list_if_permitted(self, token, 0)
            continue
        index = index_in(penalties.biased, token)
        if index != ABSENT:
            list_if_permitted(self, token, penalties.biases[index])
    return 0


cdef inline bint is_allowed(RowEdits self, int32_t token) noexcept nogil:
    if token >> 3 >= self.hypotheses.allowed_layout.first.size:
        return False
    return (self.allowed[token >> 3] >> (token & 7)) & 1


cdef inline void list_if_permitted(RowEdits self, int32_t token, double bias) noexcept nogil:
    if self.allowed and not is_allowed(self, token):
        return
    if self.too_early and holds(self.rules.stopping.eos, token):
        return
    cdef int32_t count = self.count_of(token)
    if not self.would_recur(token, count):
        list_token(self, token, bias, count)


cdef inline void list_token(
    RowEdits self, int32_t token, double bias, int32_t count
) noexcept nogil:
    cdef double value = self.ranker.value_of(token)
    if self.normalise or self.ranker.kind != LOGITS:
        value = self.ranker.log_prob(value)
    value = penalise(&self.rules.penalties, value + bias, count)
    if value > -INFINITY:
        self.listed.append(token, value, 0)
