"""Each row's best token."""

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t

from hornbeam._core.base.kernels cimport HB_BLOCK, hb_row
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.results cimport hypothesis, list_of
from hornbeam._core.base.rows cimport LOGITS, PROBS, Rows, kernels_for, row_at
from hornbeam._core.base.short_rows cimport ROWS_AT_ONCE, ShortRows

cdef enum:
    WIDEST_VECTOR = 16  # values


cdef class Greedy(Worker):
    def __init__(self, scores, result_type, double floor):
        self.rows, self.result_type, self.short_rows = Rows(scores), result_type, ShortRows()
        self.ranker = Ranker(floor if self.rows.kind == PROBS else -INFINITY)

    def solve(self, Py_ssize_t item):
        self.rows.open(item)
        self.run(self.estimate_work())
        return self.result()

    cdef double estimate_work(self) noexcept:
        cdef double a_value = 0.25 if self.rows.kind == LOGITS else 0.1
        return self.rows.length * (20 + a_value * self.rows.width)

    cdef result(self):
        return hypothesis(self.result_type, list_of(self.tokens, self.rows.length), self.total)

    cdef int search(self) except -1 nogil:
        cdef Py_ssize_t row, runs = (self.rows.length + ROWS_AT_ONCE - 1) // ROWS_AT_ONCE
        self.reserve(&self.tokens, self.rows.length * sizeof(int32_t))
        self.total, self.blocked = 0, -1
        if self.rows.kind == LOGITS and WIDEST_VECTOR <= self.rows.width <= HB_BLOCK:
            for row in range(runs):
                self.take_logits(row * ROWS_AT_ONCE)
        elif self.rows.width <= 2 * WIDEST_VECTOR:
            for row in range(runs):
                self.take_short_rows(row * ROWS_AT_ONCE)
        else:
            for row in range(self.rows.length):
                self.take_row(row)
        # Raised last, as bad input further on is the better thing to report.
        return 0 if self.blocked < 0 else self.rows.no_path(self.blocked)

    cdef int take_row(self, Py_ssize_t row) except -1 nogil:
        self.tokens[row] = self.ranker.read_best(self.rows, row)
        self.add(row, self.ranker.log_prob(self.ranker.peak))
        return self.spend(50 + 0.25 * self.rows.width)

    cdef int take_short_rows(self, Py_ssize_t first) except -1 nogil:
        cdef Py_ssize_t row, count = min(<Py_ssize_t>ROWS_AT_ONCE, self.rows.length - first)
        cdef double best
        self.short_rows.read(self.rows, first, count, False)
        self.short_rows.find_best(self.tokens + first)
        if self.rows.kind == LOGITS:
            self.short_rows.weigh(NULL)
            self.short_rows.sum_weights()
        for row in range(count):
            best = self.short_rows.peaks[row]
            if self.rows.kind == PROBS:
                best = log(max(best, self.ranker.floor))
            elif self.rows.kind == LOGITS and best > -INFINITY:
                best = 0 - log(self.short_rows.totals[row])
            self.add(first + row, best)
        return self.spend(count * 3 * self.rows.width)

    cdef int take_logits(self, Py_ssize_t first) except -1 nogil:
        """Of rows that fit a block. Their softmax sums are multiplied, for one logarithm in all."""
        cdef Py_ssize_t row, count = min(<Py_ssize_t>ROWS_AT_ONCE, self.rows.length - first)
        cdef double peaks[ROWS_AT_ONCE]
        cdef double totals[ROWS_AT_ONCE]
        cdef double product = 1  # at most 128**128, which is finite
        cdef hb_row start = row_at(&self.rows.layout, first)
        kernels_for(&start).best_of_each(
            &start, self.rows.layout.row_stride, count, self.tokens + first, peaks, totals
        )
        for row in range(count):
            if totals[row] > 0:
                product *= totals[row]
            elif totals[row] == 0:
                self.add(first + row, -INFINITY)
            else:
                self.rows.reject(first + row)
        self.total -= log(product)
        return self.spend(count * self.rows.width)

    cdef void add(self, Py_ssize_t row, double log_prob) noexcept nogil:
        self.total += log_prob
        if self.total == -INFINITY and self.blocked < 0:
            self.blocked = row
