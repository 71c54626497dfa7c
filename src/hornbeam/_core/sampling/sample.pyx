"""One draw, or the probabilities, for each row of a batch."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from hornbeam._core.base.kernels cimport target
from hornbeam._core.base.pool cimport share, threads_for
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.rows cimport PROBS, Rows, data_of
from hornbeam._core.base.short_rows cimport ROWS_AT_ONCE, SHORT_ROW, ShortRows
from hornbeam._core.base.worker cimport Worker
from hornbeam._core.sampling.distribution cimport Distribution, Filters, keeps_all, read_filters
from hornbeam._core.sampling.token_list cimport TokenList

from collections import deque

cdef enum:
    WIDEST_SPARE = 1 << 19  # tokens in a row, each of which may leave some 24 bytes in it

# Setting up a sampler and its memory is a tenth of a call for one row, so the last is kept.
cdef object spares = deque(maxlen=1)


def draw_one(scores, list filters, double uniform):
    """As `draw_each` for a single row, without the cost of arrays."""
    cdef int64_t token = 0
    fill(scores, filters, &uniform, &token, 1)
    return token


def draw_each(scores, list filters, uniforms, tokens, Py_ssize_t workers):
    fill(scores, filters, <double*>data_of(uniforms), data_of(tokens), workers)


def write_probs(scores, list filters, probs):
    fill(scores, filters, NULL, data_of(probs), 1)


cdef int fill(
    scores, list filters, const double* uniforms, void* out, Py_ssize_t workers
) except -1:
    """Fill `out` with a token for each uniform or, given none, with probabilities."""
    cdef Rows rows = Rows.__new__(Rows, scores)
    rows.open(0)
    cdef RowSampler sampler = row_sampler(rows, filters, uniforms, out)
    cdef Py_ssize_t blocked = rows.length
    cdef Py_ssize_t count = (rows.length + sampler.rows_at_once - 1) // sampler.rows_at_once
    cdef double work = sampler.estimate_work()
    cdef list samplers = [sampler]
    for _ in range(1, threads_for(workers, count, work)):
        samplers.append(row_sampler(rows, filters, uniforms, out))
    share(samplers, count, work)
    for sampler in samplers:
        blocked = min(blocked, sampler.blocked)
    if rows.width <= WIDEST_SPARE and not sampler.filters_per_row:
        sampler.rows = None
        spares.append(sampler)
    # Raised last, as bad input further on is the better thing to report.
    return rows.no_path(blocked) if blocked < rows.length else 0


cdef RowSampler row_sampler(Rows rows, list filters, const double* uniforms, void* out):
    cdef RowSampler self
    try:
        self = spares.pop()
    except IndexError:
        self = RowSampler()
    self.rows, self.uniforms, self.out, self.ranker.target = rows, uniforms, out, target()
    self.filters_per_row, self.blocked, self.is_helper = len(filters) > 1, rows.length, False
    self.rows_at_once = ROWS_AT_ONCE if rows.width <= SHORT_ROW else 1
    read_filters(self, &self.filters, filters)
    return self


@cython.final
cdef class RowSampler(Worker):
    cdef Distribution distribution
    cdef ShortRows short_rows
    cdef Filters* filters
    cdef bint filters_per_row
    cdef const double* uniforms
    cdef void* out
    cdef Py_ssize_t rows_at_once
    cdef Py_ssize_t blocked  # the first row with no possible token

    def __init__(self):
        self.ranker, self.short_rows = Ranker(), ShortRows()
        self.distribution = Distribution(self.ranker, TokenList())

    cdef double estimate_work(self) noexcept:
        cdef bint is_light = self.rows.length and self.rows_at_once == 1 and self.is_greedy(0)
        cdef double a_value = 0.06 if is_light and not self.filters_per_row else 0.3
        return self.rows.length * (100 + a_value * self.rows.width)

    cdef int work_on(self, Py_ssize_t item) except -1 nogil:
        cdef Py_ssize_t first = item * self.rows_at_once
        self.spend(self.rows_at_once * (100 + self.rows.width))
        if self.rows_at_once > 1:
            return self.take_short_rows(first, min(self.rows_at_once, self.rows.length - first))
        return self.take_best(first) if self.is_greedy(first) else self.take_row(first)

    cdef inline const Filters* filters_of(self, Py_ssize_t row) noexcept nogil:
        return self.filters + (row if self.filters_per_row else 0)

    cdef inline bint is_greedy(self, Py_ssize_t row) noexcept nogil:
        return self.uniforms and self.filters_of(row).top_k == 1

    cdef inline bint is_possible(self, Py_ssize_t row, double total) noexcept nogil:
        if not total:
            self.blocked = min(self.blocked, row)
        return total != 0

    cdef int take_best(self, Py_ssize_t row) except -1 nogil:
        (<int64_t*>self.out)[row] = self.ranker.read_best(self.rows, row, False)
        return self.is_possible(row, self.ranker.peak > self.rows.least)

    cdef int take_row(self, Py_ssize_t row) except -1 nogil:
        # Probabilities are wanted to float64, and float32 would round small ones to 0.
        self.distribution.read(self.rows, row, self.filters_of(row), not self.uniforms)
        if not self.is_possible(row, self.distribution.total):
            return 0
        if self.uniforms:
            (<int64_t*>self.out)[row] = self.distribution.draw(self.uniforms[row])
        else:
            self.distribution.write(<double*>self.out + row * self.rows.width)
        return 0

    cdef int take_short_rows(self, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        cdef double temperatures[ROWS_AT_ONCE]
        cdef int32_t tokens[ROWS_AT_ONCE]
        cdef Py_ssize_t row
        self.short_rows.read(self.rows, first, count, self.rows.kind == PROBS)
        for row in range(count):
            temperatures[row] = self.filters_of(first + row).temperature
        self.short_rows.weigh(temperatures)
        for row in range(count):
            if not keeps_all(self.filters_of(first + row)):
                self.distribution.thin(self.filters_of(first + row), self.short_rows, row)
        self.short_rows.sum_weights()
        for row in range(count):
            if not self.is_possible(first + row, self.short_rows.totals[row]):
                return 0
        if not self.uniforms:
            self.short_rows.write(<double*>self.out + first * self.rows.width)
            return 0
        self.short_rows.draw(self.uniforms + first, tokens)
        for row in range(count):
            (<int64_t*>self.out)[first + row] = tokens[row]
        return 0
