"""One draw, or the probabilities, for each row of a batch."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from hornbeam._core.sampling.distribution cimport Distribution, Filters, keeps_all, read_filters
from hornbeam._core.sampling.token_list cimport TokenList
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.rows cimport PROBS, Rows, data_of
from hornbeam._core.base.short_rows cimport SHORT_ROW, ROWS_AT_ONCE, ShortRows
from hornbeam._core.base.worker cimport Worker


@cython.final
cdef class RowSampler(Worker):
    """Fills `out` with a token for each uniform or, given none, with probabilities."""

    cdef Distribution distribution
    cdef ShortRows short_rows
    cdef Filters* filters
    cdef bint filters_per_row
    cdef tuple arrays  # keeps them alive
    cdef const double* uniforms
    cdef void* out
    cdef Py_ssize_t chunk, first, end, blocked

    def __init__(self, scores, list filters, Py_ssize_t chunk, uniforms, out):
        self.rows, self.ranker = Rows(scores), Ranker()
        self.rows.open(0)
        self.distribution = Distribution(self.ranker, TokenList())
        self.short_rows = ShortRows() if self.rows.width <= SHORT_ROW else None
        read_filters(self, &self.filters, filters)
        self.filters_per_row, self.chunk = len(filters) > 1, chunk
        self.arrays, self.out = (uniforms, out), data_of(out)
        if uniforms is not None:
            self.uniforms = <const double*>data_of(uniforms)

    def solve(self, Py_ssize_t item):
        """Do a chunk of rows. Return the first that has no possible token, or None."""
        self.first, self.blocked = item * self.chunk, -1
        self.end = min(self.first + self.chunk, self.rows.length)
        self.run((self.end - self.first) * (100 + 0.3 * self.rows.width))
        return None if self.blocked < 0 else self.blocked

    cdef int search(self) except -1 nogil:
        cdef Py_ssize_t count, row = self.first
        while row < self.end:
            count = 1 if self.short_rows is None else min(<Py_ssize_t>ROWS_AT_ONCE, self.end - row)
            self.spend(count * (100 + self.rows.width))
            if self.short_rows is None:
                self.take_row(row)
            else:
                self.take_short_rows(row, count)
            row += count
        return 0

    cdef inline const Filters* filters_of(self, Py_ssize_t row) noexcept nogil:
        return self.filters + (row if self.filters_per_row else 0)

    cdef inline bint is_possible(self, Py_ssize_t row, double total) noexcept nogil:
        if not total and self.blocked < 0:
            self.blocked = row
        return total != 0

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
