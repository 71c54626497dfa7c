"""The tokens of one frame that are within the margin.

Mostly those are few, and are listed in one pass, best first. Many are yielded by the ranker, for as
long as the search wants more; or, for a search that will want them all, are listed as they lie.
"""

cimport cython
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport uint64_t

from hornbeam._core.base.kernels cimport HB_WORDS, hb_lowest_bit, hb_margin, hb_pivot, hb_row
from hornbeam._core.base.rows cimport LOGITS, PROBS, row_at

cdef enum:
    WIDEST_VECTOR = 16  # values
    FEW_TOKENS = 16  # of a short frame; the ranker is quicker for more
    MOST_SORTED = 128  # of a long one, likewise
    LONGEST_LISTED = 1 << 18  # of frames


@cython.final
cdef class Frame(Owner):
    def __init__(self, Ranker ranker, double prune, bint spares_blank, bint needs_order):
        cdef int token
        self.ranker, self.prune, self.spares_blank = ranker, prune, spares_blank
        self.needs_order = needs_order
        self.reserve(&self.listed, FEW_TOKENS * sizeof(Emission))
        self.depth = -1.001 * prune - 0.001  # a little further, so that no rounding matters
        self.fraction = exp(self.depth)
        for token in range(SHORT_FRAME):
            self.log_probs[token] = -INFINITY

    cdef int read(self, Rows rows, Py_ssize_t index) except -1 nogil:
        """Check a row and turn to it. An item's rows must be read in order."""
        cdef bint is_short = rows.width <= SHORT_FRAME
        if is_short:
            skim(self, rows, index)
        else:
            self.ranker.read(rows, index)
        cdef double blank = self.ranker.value_of(self.blank)
        self.of_peak = self.ranker.log_prob(self.ranker.peak)
        if self.spares_blank:
            set_margin(self, blank, self.ranker.log_prob(blank))
        else:
            set_margin(self, self.ranker.peak, self.of_peak)
        self.of_blank = self.counted(blank)
        clear_list(self)
        if is_short:
            self.is_listed = list_short(self, &self.marks[index % FRAMES_AT_ONCE])
        else:
            self.is_listed = list_long(self)
        if not self.is_listed:
            if is_short:
                self.ranker.read(rows, index, False)
            self.ranker.descend(NULL)
        return 0

    cdef bint next_ranked(self) noexcept nogil:
        while self.ranker.upcoming() >= self.faint and self.ranker.next():
            if self.ranker.token != self.blank:
                self.at_hand.token, self.at_hand.value = self.ranker.token, self.ranker.value
                self.at_hand.log_prob = self.counted(self.ranker.value)
                return self.at_hand.log_prob > -INFINITY
        return False


cdef inline int skim(Frame self, Rows rows, Py_ssize_t index) except -1 nogil:
    """Give the ranker what its `log_prob` needs, which is found for many rows at once."""
    cdef Py_ssize_t at = index % FRAMES_AT_ONCE
    if at == 0:
        look_ahead(self, rows, index, min(<Py_ssize_t>FRAMES_AT_ONCE, rows.length - index))
    if not self.marks[at].peak <= rows.most:
        rows.reject(index)
    if rows.kind == LOGITS and rows.width < WIDEST_VECTOR:
        return self.ranker.read(rows, index)
    self.ranker.row, self.ranker.peak = row_at(&rows.layout, index), self.marks[at].peak
    if rows.kind == LOGITS:
        self.ranker.log_total = log(self.totals[at])
    return 0


cdef int look_ahead(Frame self, Rows rows, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
    cdef int32_t[FRAMES_AT_ONCE] best
    cdef double[FRAMES_AT_ONCE] peaks
    cdef hb_row row = row_at(&rows.layout, first)
    cdef Py_ssize_t step = rows.layout.row_stride
    cdef hb_margin margin = hb_margin(self.blank if self.spares_blank else -1, 1, self.depth)
    if rows.kind == PROBS:
        margin.factor, margin.term = self.fraction, 0
    self.ranker.point_at(row, rows.kind)
    self.ranker.kernels.mark_each(&row, step, count, rows.least, margin, self.marks)
    if rows.kind == LOGITS and rows.width >= WIDEST_VECTOR:
        self.ranker.kernels.best_of_each(&row, step, count, best, peaks, self.totals)
    return 0


cdef inline void set_margin(Frame self, double value, double log_prob) noexcept nogil:
    self.least = log_prob - self.prune
    self.faint = value * self.fraction if self.ranker.kind == PROBS else value + self.depth


cdef inline void clear_list(Frame self) noexcept nogil:
    cdef int at
    for at in range(self.count):
        if self.listed[at].token < SHORT_FRAME:
            self.log_probs[self.listed[at].token] = -INFINITY
    self.count, self.given, self.is_ordered = 0, 0, True


cdef inline bint list_short(Frame self, const hb_marks* marks) noexcept nogil:
    """Return False if there are too many tokens."""
    cdef int32_t token, word
    cdef uint64_t bits
    for word in range(HB_WORDS):
        bits = marks.bits[word]
        if self.blank >> 6 == word:
            bits &= ~(<uint64_t>1 << (self.blank & 63))
        while bits:
            if self.count == FEW_TOKENS:
                return False
            token, bits = 64 * word + hb_lowest_bit(bits), bits & (bits - 1)
            insert(self, token, self.ranker.value_of(token))
    return True


cdef int list_long(Frame self) except -1 nogil:
    """Return False if there are too many tokens."""
    cdef Py_ssize_t at, count
    if self.prune == INFINITY or self.ranker.row.size > LONGEST_LISTED:
        return False
    self.reserve(&self.found, self.ranker.row.size * sizeof(int32_t))
    cdef hb_pivot low = hb_pivot(self.faint, self.ranker.blocks), high = hb_pivot(INFINITY, 0)
    count = self.ranker.kernels.collect(
        &self.ranker.row, NULL, self.ranker.maxima, low, high, self.found
    )
    if count > MOST_SORTED and self.needs_order:
        return False
    self.reserve(&self.listed, count * sizeof(Emission))
    self.is_ordered = self.needs_order or count <= FEW_TOKENS
    for at in range(count):
        if self.found[at] != self.blank:
            insert(self, self.found[at], self.ranker.value_of(self.found[at]))
    return True


cdef inline void insert(Frame self, int32_t token, double value) noexcept nogil:
    """List a token after any that are no worse, if it counts."""
    cdef double log_prob = self.counted(value)
    cdef Emission* place = self.listed + self.count
    if log_prob > -INFINITY:
        if self.is_ordered:
            while place > self.listed and (place - 1).value < value:
                place[0] = (place - 1)[0]
                place -= 1
        elif self.count and value > self.listed.value:
            place[0], place = self.listed[0], self.listed
        place[0] = Emission(value, log_prob, token)
        self.count += 1
        if token < SHORT_FRAME:
            self.log_probs[token] = log_prob
