"""Many short rows at once.

A row of a few values cannot fill a vector, and the ranker's fixed cost would dwarf it. So such
rows are held column by column, and every loop runs across rows.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

from hornbeam._core.base.kernels cimport HB_FLOAT64, HB_TILE, hb_row, target
from hornbeam._core.base.rows cimport row_at


@cython.final
cdef class ShortRows(Owner):
    cdef int read(self, Rows rows, Py_ssize_t first, Py_ssize_t count, bint logs) except -1 nogil:
        """Copy and check up to ROWS_AT_ONCE rows, as logarithms if asked, and find their peaks."""
        cdef Py_ssize_t row, token
        cdef double* values
        cdef hb_row column = row_at(&rows.layout, first)
        column.size, column.stride = count, rows.layout.row_stride
        self.count, self.width = count, rows.width
        self.reserve(&self.values, (self.width * count + HB_TILE) * sizeof(double))
        self.reserve(&self.weights, (self.width * count + HB_BLOCK) * sizeof(double))
        for row in range(count):
            self.peaks[row] = -INFINITY
        for token in range(self.width):
            values = self.values + token * count
            if not target().wide.widen(&column, logs, rows.least, rows.most, values):
                return rows.widen(first, count, self.values)  # which finds the first bad value
            column.data += rows.layout.first.stride
            for row in range(count):
                self.peaks[row] = max(self.peaks[row], values[row])
        return 0

    cdef void find_best(self, int32_t* tokens) noexcept nogil:
        cdef double best[ROWS_AT_ONCE]
        cdef Py_ssize_t row, token
        for row in range(self.count):
            best[row] = 0
        for token in range(self.width - 1, -1, -1):
            mark(best, self.values + token * self.count, self.peaks, token, self.count)
        for row in range(self.count):
            tokens[row] = <int32_t>best[row]

    cdef void weigh(self, const double* temperatures) noexcept nogil:
        """Relative to each row's peak. A row with no possible token has no weight."""
        cdef double sums[SHORT_ROW]
        cdef double maxima[SHORT_ROW]
        cdef double origins[ROWS_AT_ONCE]
        cdef Py_ssize_t row, token, at
        for row in range(self.count):
            origins[row] = self.peaks[row] if self.peaks[row] > -INFINITY else 0
        for token in range(self.width):
            at = token * self.count
            for row in range(self.count):
                self.weights[at + row] = self.values[at + row] - origins[row]
            if temperatures:
                for row in range(self.count):
                    self.weights[at + row] /= temperatures[row]
        cdef hb_row flat = hb_row(
            <char*>self.weights, sizeof(double), self.width * self.count, HB_FLOAT64, False
        )
        memset(maxima, 0, sizeof(maxima))
        target().in_float64.weigh(&flat, NULL, maxima, 0, 1, -INFINITY, self.weights, sums)

    cdef void sum_weights(self) noexcept nogil:
        cdef Py_ssize_t row, token
        memset(self.totals, 0, self.count * sizeof(double))
        for token in range(self.width):
            for row in range(self.count):
                self.totals[row] += self.weights[token * self.count + row]

    cdef void draw(self, const double* uniforms, int32_t* tokens) noexcept nogil:
        """In each row, the first token whose cumulative share of the total exceeds the uniform."""
        cdef Py_ssize_t row, token
        cdef double passed, goal
        cdef int32_t drawn
        for row in range(self.count):
            passed, drawn, goal = 0, 0, uniforms[row] * self.totals[row]
            for token in range(self.width):
                passed += self.weights[token * self.count + row]
                drawn += passed <= goal
            tokens[row] = drawn

    cdef void write(self, double* probs) noexcept nogil:
        cdef Py_ssize_t row, token
        cdef double scale
        for row in range(self.count):
            scale = 1 / self.totals[row]
            for token in range(self.width):
                probs[row * self.width + token] = self.weights[token * self.count + row] * scale


cdef inline void mark(
    double* best, const double* values, const double* peaks, double token, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(count):
        best[row] += (token - best[row]) * (1.0 if values[row] == peaks[row] else 0.0)
