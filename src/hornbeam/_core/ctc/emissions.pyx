"""The log-probabilities that a known text needs, read a few frames at a time."""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t

from hornbeam._core.base.kernels cimport HB_BLOCK, HB_TILE, hb_row, hb_value
from hornbeam._core.base.rows cimport LOGITS, PROBS, row_at


cdef class Emissions(Worker):
    cdef int choose_columns(self) except -1 nogil:
        """Rows are loaded whole, unless they are long and the text picks few of their columns."""
        self.picked = self.rows.width > max(<Py_ssize_t>HB_BLOCK, 4 * self.size)
        self.width = self.size + 1 if self.picked else self.rows.width
        self.surveyed = False
        return self.survey() if self.picked or self.rows.kind == LOGITS else 0

    cdef int survey(self) except -1 nogil:
        """Check every row, and note its peak and, for logits, what normalises it."""
        cdef Py_ssize_t frame
        cdef bint possible
        if self.surveyed:
            return 0
        self.reserve(&self.peaks, self.rows.length * sizeof(double))
        self.reserve(&self.log_totals, self.rows.length * sizeof(double))
        for frame in range(self.rows.length):
            self.read(frame)
            possible = self.ranker.peak > -INFINITY
            self.peaks[frame] = self.ranker.peak if possible else 0
            self.log_totals[frame] = self.ranker.log_total if possible else 0
        self.surveyed = True
        return 0

    cdef int load(self, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t frame, column
        cdef double peak, log_total
        cdef double* values
        self.reserve(&self.values, (count * self.width + HB_TILE) * sizeof(double))
        if self.picked:
            for frame in range(count):
                pick(self, first + frame, self.values + frame * self.width)
        else:
            self.rows.widen(first, count, self.values)
        if self.rows.kind == LOGITS:
            for frame in range(count):
                values = self.values + frame * self.width
                peak, log_total = self.peaks[first + frame], self.log_totals[first + frame]
                for column in range(self.width):
                    values[column] = (values[column] - peak) - log_total
        return self.spend(count * self.width)

    cdef double ceiling(self, Py_ssize_t frame) noexcept nogil:
        """No value that is loaded from this frame, once surveyed, is higher."""
        if self.rows.kind == PROBS:
            return log(self.peaks[frame]) + 1e-12  # the kernel rounds its logarithms otherwise
        return -self.log_totals[frame] if self.rows.kind == LOGITS else self.peaks[frame]

    cdef double confidence(self, int32_t token, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        """A token's mean probability over some frames."""
        cdef Py_ssize_t frame
        cdef hb_row row
        cdef double value, total = 0
        for frame in range(first, end):
            row = row_at(&self.rows.layout, frame)
            value = hb_value(&row, token)
            if self.rows.kind == LOGITS:
                value = (value - self.peaks[frame]) - self.log_totals[frame]
            total += value if self.rows.kind == PROBS else exp(value)
        return total / (end - first)


cdef inline void pick(Emissions self, Py_ssize_t frame, double* out) noexcept nogil:
    cdef hb_row row = row_at(&self.rows.layout, frame)
    cdef Py_ssize_t place
    for place in range(self.width):
        out[place] = hb_value(&row, self.tokens[place])
    if self.rows.kind == PROBS:
        for place in range(self.width):
            out[place] = log(out[place])
