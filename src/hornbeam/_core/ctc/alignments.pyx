"""Alignments as one tree of runs, from which those that no prefix holds are collected.

So memory follows the length of the text, rather than frames times the width of the beam.
"""

cimport cython
from libc.stdint cimport INT32_MAX

from hornbeam._core.base.memory cimport out_of_memory
from hornbeam._core.base.results cimport list_of

cdef enum:
    FEW_RUNS = 4096  # are not worth collecting


@cython.final
cdef class Alignments(Owner):
    cdef void clear(self) noexcept nogil:
        self.size, self.crowded = 0, FEW_RUNS

    cdef int grow(self, Py_ssize_t additions) except -1 nogil:
        cdef Py_ssize_t room = max(self.size + additions, self.crowded + additions)
        if room > INT32_MAX:
            out_of_memory(room * sizeof(Run))
        self.reserve(&self.runs, room * sizeof(Run))
        self.room = room
        return 0

    cdef int unmark(self) except -1 nogil:
        return self.reserve_zeroed(&self.places, self.size * sizeof(int32_t))

    cdef void mark(self, int32_t run) noexcept nogil:
        if run != START:
            self.places[run] = True

    cdef void compact(self) noexcept nogil:
        """Keep the marked runs and their ancestors, in their order."""
        cdef Py_ssize_t old, size = self.size
        cdef int32_t* marks = self.places
        cdef Run run
        for old in range(size - 1, -1, -1):  # a sweep, as following each chain would miss the cache
            if self.runs[old].parent != START:
                marks[self.runs[old].parent] |= marks[old]
        self.size = 0
        for old in range(size):
            if marks[old]:
                run = self.runs[old]
                self.places[old] = self.append(self.moved(run.parent), run.token, run.frame)
        self.crowded = FEW_RUNS + 3 * self.size

    cdef tuple read(self, int32_t last, int32_t end, int32_t blank):
        """The tokens of an alignment whose last run stops at `end`, their frames and their ends."""
        cdef Py_ssize_t count = 0
        cdef int32_t at = last
        while at != START:
            count += self.runs[at].token != blank
            at = self.runs[at].parent
        self.reserve(&self.columns, 3 * count * sizeof(int32_t))
        cdef int32_t* tokens = self.columns
        cdef int32_t* frames = tokens + count
        cdef int32_t* ends = frames + count
        cdef Py_ssize_t place = count - 1
        cdef Run run
        while place >= 0:
            run = self.runs[last]
            tokens[place], frames[place], ends[place] = run.token, run.frame, end
            place -= run.token != blank
            last, end = run.parent, run.frame
        return list_of(tokens, count), list_of(frames, count), list_of(ends, count)
