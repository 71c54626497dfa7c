"""Sampling, a step at a time: draw for each sample, in any thread, then `commit` them all."""

cimport cython
from libc.stdint cimport int32_t, uint64_t

from hornbeam._core.sampling.distribution cimport Distribution, Filters, read_filters
from hornbeam._core.search.heap cimport Candidate
from hornbeam._core.stepwise.hypotheses cimport Hypotheses, Path
from hornbeam._core.base.memory cimport Owner
from hornbeam._core.base.hashing cimport split_mix
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.rows cimport data_of
from hornbeam._core.stepwise.row_edits cimport RowEdits
from hornbeam._core.stepwise.stopping cimport CANCELLED, DEAD_END, LIVE
from hornbeam._core.base.worker cimport Worker

cdef enum:
    NO_TOKEN = -1


@cython.final
cdef class Samples(Owner):
    cdef readonly Hypotheses hypotheses
    cdef Py_ssize_t n, chunk
    cdef Filters* filters
    cdef bint filters_per_prompt
    cdef uint64_t* streams  # by prompt
    cdef list finished  # the outcome of each sample of each prompt, or None
    cdef list drawers
    cdef double* uniforms
    cdef Candidate* picks

    def __init__(self, plan, options):
        self.n, self.drawers = options.n, []
        self.hypotheses = Hypotheses(plan, self.n, False)
        self.finished = [None] * self.hypotheses.size
        read_filters(self, &self.filters, options.filters)
        self.filters_per_prompt = len(options.filters) > 1
        self.reserve(&self.uniforms, self.hypotheses.size * sizeof(double))
        self.reserve(&self.picks, self.hypotheses.size * sizeof(Candidate))
        self.reserve(&self.streams, len(options.seeds) * sizeof(uint64_t))
        for prompt, (seed, place) in enumerate(options.seeds):
            self.streams[prompt] = split_mix(split_mix(seed, 0), place)

    def begin(self, scores, allowed, uniforms, Py_ssize_t chunk):
        """Take in a step's arguments, and return how many chunks of samples there are to draw."""
        cdef Py_ssize_t index
        cdef const Path* path
        cdef uint64_t bits
        cdef const double* given = NULL if uniforms is None else <double*>data_of(uniforms)
        self.hypotheses.begin(scores, allowed)
        for index in range(self.hypotheses.size):
            path = &self.hypotheses.paths[index]
            bits = split_mix(split_mix(self.streams[path.prompt], path.sample), self.hypotheses.length)
            self.uniforms[index] = given[index] if given else (bits >> 11) * 2.0**-53
        self.chunk = chunk
        return (self.hypotheses.size + self.chunk - 1) // self.chunk

    def workers(self, Py_ssize_t count):
        while len(self.drawers) < count:
            self.drawers.append(Drawer(self.hypotheses))
        for drawer in self.drawers:
            (<Drawer>drawer).prepare(self)
        return self.drawers[:count]

    def commit(self):
        cdef Py_ssize_t index, count = 0
        cdef const Path* path
        cdef list changes = []
        for index in range(self.hypotheses.size):
            path = &self.hypotheses.paths[index]
            if self.hypotheses.prompts[path.prompt].cancelled:
                continue
            if self.picks[index].token == NO_TOKEN:
                changes.append((self.place_of(path), self.hypotheses.outcome(path, DEAD_END)))
            elif self.hypotheses.reason_for(&self.picks[index]) != LIVE:
                changes.append((self.place_of(path), self.hypotheses.outcome_of(&self.picks[index])))
            else:
                self.picks[count] = self.picks[index]
                count += 1
        self.hypotheses.advance(self.picks, count)
        for index, outcome in changes:
            self.finished[index] = outcome

    cdef Py_ssize_t place_of(self, const Path* path) noexcept:
        return path.prompt * self.n + path.sample

    def cancel(self, Py_ssize_t prompt):
        self.finished[prompt * self.n : (prompt + 1) * self.n] = self.outcomes(prompt, CANCELLED)
        self.hypotheses.prompts[prompt].cancelled = True

    def outcomes(self, Py_ssize_t prompt, reason=LIVE):
        cdef list outcomes = self.finished[prompt * self.n : (prompt + 1) * self.n]
        cdef Py_ssize_t index, first, count
        cdef const Path* path
        first, count = self.hypotheses.live_in(prompt)
        for index in range(first, first + count):
            path = &self.hypotheses.paths[index]
            outcomes[path.sample] = self.hypotheses.outcome(path, reason)
        return outcomes


@cython.final
cdef class Drawer(Worker):
    cdef Hypotheses hypotheses
    cdef RowEdits edits
    cdef Distribution distribution
    cdef const Filters* filters
    cdef bint filters_per_prompt
    cdef const double* uniforms
    cdef Candidate* picks
    cdef Py_ssize_t chunk, first, prepared

    def __init__(self, Hypotheses hypotheses):
        self.hypotheses, self.ranker = hypotheses, Ranker()
        self.edits = RowEdits(hypotheses, self.ranker, False)
        self.distribution = Distribution(self.ranker, self.edits.listed)

    cdef void prepare(self, Samples samples) noexcept:
        self.rows, self.prepared, self.halted = self.hypotheses.rows, -1, False
        self.filters, self.filters_per_prompt = samples.filters, samples.filters_per_prompt
        self.uniforms, self.picks, self.chunk = samples.uniforms, samples.picks, samples.chunk

    def solve(self, Py_ssize_t item):
        self.first = item * self.chunk
        self.run(min(self.chunk, self.hypotheses.size) * (200 + 0.5 * self.rows.width))

    cdef int search(self) except -1 nogil:
        cdef Py_ssize_t index
        cdef const Path* path
        cdef Candidate* pick
        for index in range(self.first, min(self.first + self.chunk, self.hypotheses.size)):
            path, pick = &self.hypotheses.paths[index], &self.picks[index]
            if self.hypotheses.prompts[path.prompt].cancelled:
                continue
            if path.row != self.prepared:  # at first, the samples of a prompt share a row
                self.filter(path)
            self.spend(self.rows.width)
            pick.parent, pick.token = <int32_t>index, NO_TOKEN
            if self.distribution.total:
                pick.token = self.distribution.draw(self.uniforms[index])
                pick.log_prob = self.ranker.log_prob(self.ranker.value_of(pick.token))
                pick.score = pick.total = path.draft.total + pick.log_prob
        return 0

    cdef int filter(self, const Path* path) except -1 nogil:
        cdef const Filters* filters = self.filters + (path.prompt if self.filters_per_prompt else 0)
        if self.edits.reads_whole_row():
            self.read(path.row)
            self.distribution.take_logs_if_needed(filters)
        else:
            self.edits.point_at(path)
        self.edits.apply(path, True)
        self.distribution.filter(filters, self.edits.dense, self.edits.mask)
        self.prepared = path.row
        return 0
