"""The best path through a chain."""

import itertools

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from hornbeam._core.base.kernels cimport HB_TILE
from hornbeam._core.base.results cimport hypothesis, list_of
from hornbeam._core.viterbi.lattice cimport EMISSIONS_AT_ONCE, Lattice
from hornbeam._core.viterbi.two_states cimport WORD, Sources, list_of_bits, take_steps, trace_words

cdef enum:
    TRACED_AT_ONCE = 100_000  # scores, between checks for Ctrl-C

cdef tuple OCTETS = tuple(itertools.product((0, 1), repeat=8))


@cython.final
cdef class Viterbi(Lattice):
    cdef double score
    cdef Sources* sources  # these two stand in for the table and the path, with two states
    cdef uint64_t* bits

    def solve(self, Py_ssize_t item):
        self.score = 0
        self.open(item)
        if self.states == 2:
            tokens = list_of_bits(self.bits, self.length, OCTETS)
        else:
            tokens = list_of(self.path, self.length)
        return hypothesis(self.result_type, tokens, self.score)

    cdef int search(self) except -1 nogil:
        cdef Py_ssize_t count, end = self.length - 1
        if self.states == 2 and self.search_two_states():
            return 0
        self.forward(False)
        self.path[end] = self.best_ending(self.row_before(self.length), &self.score)
        if self.score == -INFINITY:
            self.rows.no_path(self.row_of(self.first_blocked()))
        while end:
            count = min(end, TRACED_AT_ONCE // self.states)
            end -= count
            self.kernels.trace(self.chain, self.row_before(end + 1), count, self.path + end)
            self.spend(2 * count * self.states)
        return 0

    cdef bint search_two_states(self) except -1 nogil:
        """Say whether there is a path. If not, it takes the table to tell where it is blocked."""
        cdef Py_ssize_t steps = self.length - 1, index, count, row, word
        cdef double moves[4]
        cdef double scores[2]
        cdef double emissions[EMISSIONS_AT_ONCE + HB_TILE]
        self.reserve(&self.sources, (steps // WORD + 1) * sizeof(Sources))
        self.reserve(&self.bits, (steps // WORD + 1) * sizeof(uint64_t))
        for index in range(4):
            scores[index // 2], scores[1 - index // 2] = 0, -INFINITY  # one source at a time
            self.kernels.best_source(self.chain, scores, index % 2, &moves[index])
        row = self.read_emissions(0, 1, emissions)
        for index in range(2):
            scores[index] = self.transitions.start[index] + emissions[index]
        for word in range(steps // WORD + 1):
            index, count = 2 * word * WORD % EMISSIONS_AT_ONCE, steps - word * WORD
            if not index:
                row = self.read_emissions(row, min(count, EMISSIONS_AT_ONCE // 2), emissions)
                self.spend(EMISSIONS_AT_ONCE)
            count = min(count, <Py_ssize_t>WORD)
            self.sources[word] = take_steps(moves, emissions + index, count, scores)
        trace_words(self.sources, steps, self.best_ending(scores, &self.score), self.bits)
        return self.score > -INFINITY

    cdef Py_ssize_t first_blocked(self) noexcept nogil:
        """The first position that no path reaches, or the last if the end forbids them all."""
        cdef Py_ssize_t index = self.length * self.states
        while index and self.scores[index - 1] == -INFINITY:
            index -= 1
        return min((index + self.states - 1) // self.states, self.length - 1)
