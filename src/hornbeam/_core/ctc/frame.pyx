"""The tokens of one frame that are within the margin, best first.

In a short frame those are mostly one or two, which are listed in one pass. Otherwise the ranker
yields them, for as long as the search wants more.
"""

cimport cython
from libc.math cimport INFINITY, exp

from hornbeam._core.base.kernels cimport HB_FLOAT32, HB_FLOAT64, hb_row, hb_value
from hornbeam._core.base.rows cimport PROBS


@cython.final
cdef class Frame:
    def __init__(self, Ranker ranker, double prune, bint spares_blank):
        cdef int token
        self.ranker, self.prune, self.spares_blank = ranker, prune, spares_blank
        self.depth = -1.001 * prune - 0.001  # a little further, so that no rounding matters
        self.fraction = exp(self.depth)
        for token in range(SHORT_FRAME):
            self.log_probs[token] = -INFINITY

    cdef void open(self) noexcept nogil:
        """Turn to the row that the ranker has read."""
        cdef double blank = self.ranker.value_of(self.blank)
        cdef double origin = blank if self.spares_blank else self.ranker.peak
        self.least = self.ranker.log_prob(origin) - self.prune
        self.faint = origin * self.fraction if self.ranker.kind == PROBS else origin + self.depth
        self.is_listed = self.ranker.row.size <= SHORT_FRAME and list_tokens(self)
        if not self.is_listed:
            self.ranker.descend(NULL)
        self.of_blank = self.counted(blank)

    cdef bint next_ranked(self) noexcept nogil:
        while self.ranker.upcoming() >= self.faint and self.ranker.next():
            if self.ranker.token != self.blank:
                self.at_hand.token, self.at_hand.value = self.ranker.token, self.ranker.value
                self.at_hand.log_prob = self.counted(self.ranker.value)
                return self.at_hand.log_prob > -INFINITY
        return False


cdef inline bint list_tokens(Frame self) noexcept nogil:
    """Return False if there are too many."""
    cdef int32_t[SHORT_FRAME] tokens
    cdef int at, place, found = find_at_least(self.ranker.row, self.faint, tokens)
    cdef Emission new
    if found > FEW_TOKENS:
        return False
    for at in range(self.count):
        self.log_probs[self.listed[at].token] = -INFINITY
    self.count = self.given = 0
    for at in range(found):
        new.token = tokens[at]
        if new.token == self.blank:
            continue
        new.value = self.ranker.value_of(new.token)
        new.log_prob = self.log_probs[new.token] = self.counted(new.value)
        if new.log_prob > -INFINITY:
            place = self.count
            while place and self.listed[place - 1].value < new.value:
                self.listed[place] = self.listed[place - 1]
                place -= 1
            self.listed[place] = new
            self.count += 1
    return True


cdef inline int find_at_least(hb_row row, double least, int32_t* tokens) noexcept nogil:
    """The usual types are spelled out, so that each gets a loop of its own."""
    if row.type == HB_FLOAT32 and not row.swapped:
        return sift(hb_row(row.data, row.stride, row.size, HB_FLOAT32, False), least, tokens)
    if row.type == HB_FLOAT64 and not row.swapped:
        return sift(hb_row(row.data, row.stride, row.size, HB_FLOAT64, False), least, tokens)
    return sift(row, least, tokens)


cdef inline int sift(hb_row row, double least, int32_t* tokens) noexcept nogil:
    cdef Py_ssize_t token, found = 0
    for token in range(row.size):
        tokens[found] = <int32_t>token
        found += hb_value(&row, token) >= least
    return <int>found
