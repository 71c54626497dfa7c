"""Viterbi's forward pass over one item: a score for each position and state, and nothing else."""

from libc.math cimport INFINITY

from hornbeam._core.base.kernels cimport HB_TILE
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.rows cimport LOGITS, Rows, data_of


cdef class Lattice(Worker):
    def __init__(self, scores, Transitions transitions, result_type):
        self.rows, self.ranker, self.masks = Rows(scores), Ranker(), scores.masks
        self.transitions, self.chain, self.result_type = transitions, &transitions.view, result_type
        self.states, self.kernels = self.chain.states, self.ranker.target.wide
        if self.chain.ceilings:
            self.reserve(&self.leads, (self.states + HB_TILE) * sizeof(hb_lead))

    cdef double estimate_work(self) noexcept:
        return self.rows.length * (10 + 0.1 * self.transitions.size)

    cdef int open(self, Py_ssize_t item) except -1:
        """Turn to an item, and search it if it has any positions."""
        cdef Py_ssize_t row
        self.rows.open(item)
        self.length = self.rows.length
        if self.masks is not None:
            self.mask = <const uint8_t*>data_of(self.masks[item])
            for row in range(self.rows.length):
                self.length -= not self.mask[row]
        return self.run(self.estimate_work()) if self.length else 0

    cdef int forward(self, bint keep_emissions) except -1 nogil:
        cdef Py_ssize_t states = self.states, position = 0, row = 0, count, state
        cdef Py_ssize_t stride = max(1, EMISSIONS_AT_ONCE // states)
        cdef Py_ssize_t kept = self.length if keep_emissions else min(stride, self.length)
        cdef double* emissions
        self.reserve(&self.scores, (self.length * states + HB_TILE) * sizeof(double))
        self.reserve(&self.emissions, (kept * states + HB_TILE) * sizeof(double))
        self.reserve(&self.path, self.length * sizeof(int32_t))
        while position < self.length:
            count = min(stride, self.length - position)
            emissions = self.emissions + (position * states if keep_emissions else 0)
            row = self.read_emissions(row, count, emissions)
            if not position:
                for state in range(states):
                    self.scores[state] = self.transitions.start[state] + emissions[state]
                emissions, position, count = emissions + states, 1, count - 1
            self.kernels.max_plus(
                self.chain, emissions, self.scores + position * states, count, self.leads
            )
            position += count
            self.spend(count * (10 + 0.2 * self.transitions.size))
        return 0

    cdef Py_ssize_t row_of(self, Py_ssize_t position) noexcept nogil:
        cdef Py_ssize_t row = -1
        while position >= 0:
            row += 1
            position -= self.mask[row] if self.mask else 1
        return row

    cdef int32_t best_ending(self, const double* last, double* score) noexcept nogil:
        cdef int32_t state, best = 0
        score[0] = -INFINITY
        for state in range(<int32_t>self.states):
            if last[state] + self.transitions.end[state] > score[0]:
                best, score[0] = state, last[state] + self.transitions.end[state]
        return best

    cdef Py_ssize_t read_emissions(
        self, Py_ssize_t row, Py_ssize_t count, double* out
    ) except -1 nogil:
        """Read the next `count` rows that are not masked; return the row after them."""
        cdef Py_ssize_t run, state
        while count:
            while self.mask and not self.mask[row]:
                row += 1
            run = 1 if self.mask or self.rows.kind == LOGITS else count
            self.rows.widen(row, run, out)
            if self.rows.kind == LOGITS:
                self.read(row)
                for state in range(self.states):
                    out[state] = self.ranker.log_prob(out[state])
            row, count, out = row + run, count - run, out + run * self.states
        return row
