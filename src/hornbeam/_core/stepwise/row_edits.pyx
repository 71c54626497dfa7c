"""Applies penalties and bans to a row without copying or rewriting it.

They touch few tokens, so those are `listed` apart with their new values. The `mask` hides them and
the banned ones, and the rest of the row stays where it is.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from hornbeam._core.base.bits cimport clear_bit, has_bit, mask_bytes
from hornbeam._core.base.rows cimport LOGITS


@cython.final
cdef class RowEdits(Owner):
    def __init__(self, Hypotheses hypotheses, Ranker ranker, bint normalise):
        # Penalties act on log-probabilities if `normalise`, and otherwise on logits.
        self.hypotheses, self.ranker, self.normalise = hypotheses, ranker, normalise
        self.listed = TokenList()

    cdef int apply(self, const Path* path, bint list_seen) except -1 nogil:
        """Split the ranker's row. Seen tokens, if not listed, are the caller's to judge."""
        self.path, self.allowed = path, self.hypotheses.allowed_for(path)
        self.too_early = self.hypotheses.length < self.hypotheses.stopping.min_tokens
        self.listed.size, self.mask = 0, NULL
        self.dense = not self.hypotheses.stopping.first_child
        if not self.dense:
            return list_choices(self)
        list_seen &= path.draft.counts != 0
        if self.allowed or self.too_early or self.hypotheses.penalties.unbiased or list_seen:
            hide_banned_and_biased(self)
            list_biased(self)
        return list_seen_tokens(self) if list_seen else 0


cdef int hide_banned_and_biased(RowEdits self) except -1 nogil:
    cdef size_t word, size = mask_bytes(self.ranker.row.size)
    cdef const uint64_t* unbiased = self.hypotheses.penalties.unbiased
    cdef const uint64_t* eos = self.hypotheses.stopping.eos
    self.reserve(&self.own_mask, size)
    cdef uint64_t* mask = self.own_mask
    memset(mask, 0xFF, size)
    if self.allowed:
        memcpy(mask, self.allowed, (self.ranker.row.size + 7) // 8)
    for word in range(size // 8 if unbiased else 0):
        mask[word] &= unbiased[word]
    for word in range(size // 8 if self.too_early else 0):
        mask[word] &= ~eos[word]
    self.mask = mask
    return 0


cdef int list_biased(RowEdits self) except -1 nogil:
    cdef Py_ssize_t index
    cdef int32_t token
    self.listed.make_room(self.hypotheses.penalties.bias_count)
    for index in range(self.hypotheses.penalties.bias_count):
        token = self.hypotheses.penalties.bias_tokens[index]
        if is_permitted(self, token):
            list_token(self, token, self.hypotheses.penalties.bias_values[index], self.count_of(token))
    return 0


cdef int list_seen_tokens(RowEdits self) except -1 nogil:
    if self.hypotheses.ngrams is not None:
        self.hypotheses.ngrams.hide_recurring(self.path.grams, self.own_mask)
    if not (self.hypotheses.penalties.shifts or self.normalise):  # nor does coverage count
        return 0
    cdef Py_ssize_t index, most = self.hypotheses.prompts[self.path.prompt].size + self.hypotheses.length
    most = min(most, self.ranker.row.size)
    self.reserve(&self.seen, most * sizeof(Count))
    self.listed.make_room(most)
    cdef Count seen
    for index in range(self.hypotheses.counts.list_all(self.path.draft.counts, self.seen)):
        seen = self.seen[index]
        if has_bit(self.own_mask, seen.key):
            clear_bit(self.own_mask, seen.key)
            list_unbanned(self, seen.key, 0, seen.count)
    return 0


cdef int list_choices(RowEdits self) except -1 nogil:
    """Only these values are read, so this is where they are checked."""
    cdef const int32_t* span = self.hypotheses.stopping.first_child + self.path.progress.choice
    cdef int32_t child, token
    cdef double value, bias
    self.listed.make_room(span[1] - span[0])
    for child in range(span[0], span[1]):
        token = self.hypotheses.stopping.choice_tokens[child]
        value, bias = self.ranker.value_of(token), 0
        if not self.hypotheses.rows.least <= value <= self.hypotheses.rows.most:
            self.hypotheses.rows.reject(self.path.row, token)
        if self.hypotheses.penalties.is_biased(token):
            if not has_bit(self.hypotheses.penalties.unbanned, token):
                continue
            bias = self.hypotheses.penalties.bias_of(token)
        if is_permitted(self, token):
            list_token(self, token, bias, self.count_of(token))
    return 0


cdef inline bint is_permitted(RowEdits self, int32_t token) noexcept nogil:
    if self.allowed and not (self.allowed[token >> 3] >> (token & 7)) & 1:
        return False
    return not (self.too_early and has_bit(self.hypotheses.stopping.eos, token))


cdef inline void list_token(RowEdits self, int32_t token, double bias, int32_t count) noexcept nogil:
    if not self.would_recur(token, count):
        list_unbanned(self, token, bias, count)


cdef inline void list_unbanned(
    RowEdits self, int32_t token, double bias, int32_t count
) noexcept nogil:
    cdef double value = self.ranker.value_of(token)
    if self.normalise or self.ranker.kind != LOGITS:
        value = self.ranker.log_prob(value)
    value = self.hypotheses.penalties.apply(value + bias, count)
    if value > -INFINITY:
        self.listed.append(token, value, 0)
