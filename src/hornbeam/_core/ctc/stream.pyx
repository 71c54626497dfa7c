"""A prefix search that is fed chunk by chunk, and gives up its words as they become final.

Each call is told how many pushes the caller has seen succeed. Whatever was done since is undone
first, so neither a bad chunk nor Ctrl-C changes anything.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy

from hornbeam._core.base.memory cimport Owner
from hornbeam._core.base.rows cimport Rows
from hornbeam._core.ctc.alignments cimport START, Run
from hornbeam._core.ctc.beam cimport CtcBeam
from hornbeam._core.ctc.prefix cimport Beam, Mass, Prefix
from hornbeam._core.ctc.spellings cimport Spellings

cdef enum:
    STEPS_EACH = 64  # that the search for final words may take, for each prefix and frame

cdef struct Progress:
    int32_t examined  # no cut is left to find up to this frame
    Py_ssize_t due  # the frame from which it is worth looking again


@cython.final
cdef class BeamStream(Owner):
    """`search` has a scorer, and was made for scores with the right columns and no rows."""

    cdef CtcBeam search
    cdef Spellings spellings
    cdef int32_t cut  # the run with which the words that are not final start, if it is new
    cdef Progress progress
    cdef bint is_changed

    # As things stood after so many pushes. The beam's contents are in `search.saved`.
    cdef Py_ssize_t pushes, states_size
    cdef Beam beam, spare
    cdef Progress progress_then

    def __init__(self, CtcBeam search not None, Spellings spellings not None):
        self.search, self.spellings = search, spellings
        self.cut, self.progress, self.pushes = START, Progress(-1, 0), -1
        search.rows.open(0)
        search.begin()
        search.feed()

    def push(self, chunk, Py_ssize_t pushes):
        """Return the tokens of the words that have become final, with frames and ends; or None."""
        cdef CtcBeam search = self.search
        self.return_to(pushes)
        search.rows = Rows(chunk)
        search.rows.open(0)
        if search.rows.length > INT32_MAX - search.beam.frames:
            raise ValueError(f"this chunk takes the stream past the limit of {INT32_MAX:,} frames")
        self.is_changed = True
        search.feed()
        if search.beam.size and search.beam.frames >= self.progress.due:
            self.cut = self.find_cut()
        if self.cut == START:
            return None
        cdef Run cut = search.alignments.runs[self.cut]
        return search.alignments.read(cut.parent, cut.frame, search.frame.blank)

    def pending(self, Py_ssize_t pushes):
        """The same of the rest of the best prefix, whatever hotwords it may be hoping for."""
        cdef CtcBeam search = self.search
        cdef double best = -INFINITY
        cdef const Prefix* prefix
        cdef int32_t run = START
        cdef Py_ssize_t rank
        self.return_to(pushes)
        for rank in range(search.beam.size):
            prefix = &search.beam.prefixes[rank]
            if rank == 0 or prefix.mass.total.log_prob + prefix.state.sure > best:
                best, run = prefix.mass.total.log_prob + prefix.state.sure, prefix.mass.total.run
        return search.alignments.read(run, search.beam.frames, search.frame.blank)

    def finish(self, Py_ssize_t pushes):
        """Return the search's results, without the words that were final already."""
        self.return_to(pushes)
        self.is_changed = True
        return self.search.finish()

    cdef int return_to(self, Py_ssize_t pushes) except -1:
        cdef CtcBeam search = self.search
        if pushes > self.pushes:
            self.save()
            self.pushes = pushes
            if self.cut != START:
                search.alignments.runs[self.cut].parent = START
        elif self.is_changed:
            search.beam, search.spare, self.progress = self.beam, self.spare, self.progress_then
            memcpy(self.beam.prefixes, search.saved.prefixes, self.beam.size * sizeof(Prefix))
            memcpy(self.beam.states, search.saved.states, self.states_size)
        self.cut, self.is_changed = START, False
        return 0

    cdef int save(self) except -1:
        cdef Beam beam = self.search.beam
        cdef Beam* saved = &self.search.saved
        cdef Py_ssize_t states_size = 0
        if beam.size:  # its states lie in order, though with holes
            states_size = <char*>beam.prefixes[beam.size - 1].state - beam.states
            states_size += self.search.scorer.state_size
        self.reserve(&saved.prefixes, beam.size * sizeof(Prefix))
        self.reserve(&saved.states, states_size)
        memcpy(saved.prefixes, beam.prefixes, beam.size * sizeof(Prefix))
        memcpy(saved.states, beam.states, states_size)
        saved.size, self.states_size = beam.size, states_size
        self.beam, self.spare, self.progress_then = beam, self.search.spare, self.progress
        return 0

    cdef int32_t find_cut(self) noexcept:
        """The last run that all alignments share and that no word runs into, if it is new."""
        cdef const Run* runs = self.search.alignments.runs
        cdef Py_ssize_t steps = 0
        cdef int32_t run = self.last_shared_run(&steps), examined = self.progress.examined
        # Alignments may stay apart for ever, and each push must not trace them back anew.
        self.progress.due = self.search.beam.frames + steps // (STEPS_EACH * self.search.beam.size)
        if run != START:
            self.progress.examined = runs[run].frame
        while run != START and runs[run].frame > examined and runs[run].parent != START:
            if self.spellings.starts_with_gap(runs[run].token):
                return run
            if self.spellings.ends_word(runs[runs[run].parent].token):
                return run
            run = runs[run].parent
        return START

    cdef int32_t last_shared_run(self, Py_ssize_t* steps) noexcept:
        """Or START, if it has been examined before."""
        cdef const Run* runs = self.search.alignments.runs
        cdef const Beam* beam = &self.search.beam
        cdef int32_t run, shared = beam.prefixes.mass.total.run
        cdef const Mass* mass
        cdef Py_ssize_t index
        for index in range(2 * beam.size - 1, -1, -1):  # the worst tend to part earliest
            mass = &beam.prefixes[index // 2].mass.in_blank + index % 2
            run = mass.run if mass.log_prob > -INFINITY else shared
            while run != shared:
                steps[0] += 1
                if run > shared:
                    run = runs[run].parent
                else:
                    shared = runs[shared].parent
                    if shared == START or runs[shared].frame <= self.progress.examined:
                        return START
        return shared
