"""The tokens of one frame that are within the margin, best first.

Mostly those are few, and are listed in one pass. Otherwise the ranker yields them, for as long as
the search wants more.
"""

cimport cython
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport uint8_t
from libc.string cimport memchr

from hornbeam._core.base.kernels cimport HB_FLOAT32, hb_pivot, hb_row, hb_value
from hornbeam._core.base.rows cimport LOGITS, PROBS, row_at

cdef enum:
    WIDEST_VECTOR = 16  # values
    FEW_TOKENS = 16  # of a short frame; the ranker is quicker for more
    LONGEST_LISTED = 1 << 18  # of frames


@cython.final
cdef class Frame(Owner):
    def __init__(self, Ranker ranker, double prune, bint spares_blank):
        cdef int token
        self.ranker, self.prune, self.spares_blank = ranker, prune, spares_blank
        self.depth = -1.001 * prune - 0.001  # a little further, so that no rounding matters
        self.fraction = exp(self.depth)
        for token in range(SHORT_FRAME):
            self.log_probs[token] = -INFINITY

    cdef int read(self, Rows rows, Py_ssize_t index) except -1 nogil:
        """Check a row and turn to it. An item's rows must be read in order."""
        cdef bint is_short = rows.width <= SHORT_FRAME
        cdef bint is_skimmed = is_short and rows.width >= WIDEST_VECTOR
        if is_skimmed:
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
        self.is_listed = list_short(self, rows.least) if is_short else list_long(self)
        if not self.is_listed:
            if is_skimmed:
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
    cdef int32_t[FRAMES_AT_ONCE] best
    cdef Py_ssize_t at = index % FRAMES_AT_ONCE
    if at == 0:
        self.ranker.point_at(row_at(&rows.layout, index), rows.kind)
        self.ranker.kernels.best_of_each(
            &self.ranker.row,
            rows.layout.row_stride,
            min(<Py_ssize_t>FRAMES_AT_ONCE, rows.length - index),
            best,
            self.peaks,
            self.totals,
        )
    if not (self.totals[at] >= 0 and self.peaks[at] <= rows.most):
        rows.reject(index)
    self.ranker.row, self.ranker.peak = row_at(&rows.layout, index), self.peaks[at]
    if rows.kind == LOGITS:
        self.ranker.log_total = log(self.totals[at])
    return 0


cdef inline void set_margin(Frame self, double value, double log_prob) noexcept nogil:
    self.least = log_prob - self.prune
    self.faint = value * self.fraction if self.ranker.kind == PROBS else value + self.depth


cdef inline void clear_list(Frame self) noexcept nogil:
    cdef int at
    for at in range(self.count):
        if self.listed[at].token < SHORT_FRAME:
            self.log_probs[self.listed[at].token] = -INFINITY
    self.count = self.given = 0


cdef inline bint list_short(Frame self, double least_valid) noexcept nogil:
    """Return False if there are too many tokens, or one is invalid."""
    cdef hb_row row = self.ranker.row
    cdef uint8_t[SHORT_FRAME] marks
    cdef int32_t token
    cdef double value
    cdef int count
    if row.type == HB_FLOAT32 and row.stride == sizeof(float) and not row.swapped:
        row = hb_row(row.data, sizeof(float), row.size, HB_FLOAT32, False)  # constants vectorise
        count = mark_outside(row, <float>least_valid, <float>self.faint, marks)
    else:
        count = mark_outside(row, least_valid, self.faint, marks)
    if count > FEW_TOKENS or self.ranker.value_of(self.blank) < least_valid:
        return False
    count, marks[self.blank] = count - marks[self.blank], False
    cdef uint8_t* mark = marks
    for _ in range(count):
        token = <int32_t>(<uint8_t*>memchr(mark, True, marks + row.size - mark) - marks)
        mark, value = marks + token + 1, self.ranker.value_of(token)
        if value < least_valid:
            return False
        insert(self, token, value)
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
    if count > MOST_LISTED:
        return False
    for at in range(count):
        if self.found[at] != self.blank:
            insert(self, self.found[at], self.ranker.value_of(self.found[at]))
    return True


cdef inline void insert(Frame self, int32_t token, double value) noexcept nogil:
    """List a token after any that are no worse, if it counts."""
    cdef double log_prob = self.counted(value)
    cdef Emission* place = self.listed + self.count
    if log_prob > -INFINITY:
        while place > self.listed and (place - 1).value < value:
            place[0] = (place - 1)[0]
            place -= 1
        place[0] = Emission(value, log_prob, token)
        self.count += 1
        if token < SHORT_FRAME:
            self.log_probs[token] = log_prob


cdef inline int mark_outside(hb_row row, double low, double high, uint8_t* marks) noexcept nogil:
    cdef Py_ssize_t token
    cdef uint8_t count = 0
    cdef double value
    for token in range(row.size):
        value = hb_value(&row, token)
        marks[token] = (value < low) | (value >= high)
        count += marks[token]
    return count
