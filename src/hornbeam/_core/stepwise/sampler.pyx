"""Sampling, a step at a time: draw for each sample, finish those that end, and advance."""

cimport cython
from libc.stdint cimport int32_t, uint64_t

from hornbeam._core.base.hashing cimport split_mix
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.rows cimport data_of
from hornbeam._core.base.worker cimport Worker
from hornbeam._core.sampling.distribution cimport Distribution, Filters, read_filters
from hornbeam._core.search.heap cimport Candidate
from hornbeam._core.stepwise.engine cimport Engine
from hornbeam._core.stepwise.hypotheses cimport Hypotheses, LiveHypothesis
from hornbeam._core.stepwise.row_edits cimport RowEdits
from hornbeam._core.stepwise.stopping cimport CANCELLED, DEAD_END, LIVE, Reason

cdef enum:
    NO_TOKEN = -1

# What all threads know of a step.
cdef struct Draws:
    Filters* filters
    bint filters_per_prompt
    double* uniforms  # by hypothesis
    Candidate* picks  # likewise


@cython.final
cdef class SampleEngine(Engine):
    cdef Draws draws
    cdef uint64_t* streams  # by prompt
    cdef list finished  # the outcome of each sample of each prompt, or None

    def __init__(self, settings, options):
        Engine.__init__(self, settings, options.n, False)
        self.finished = [None] * self.hypotheses.size
        read_filters(self, &self.draws.filters, options.filters)
        self.draws.filters_per_prompt = len(options.filters) > 1
        self.reserve(&self.draws.uniforms, self.hypotheses.size * sizeof(double))
        self.reserve(&self.draws.picks, self.hypotheses.size * sizeof(Candidate))
        self.reserve(&self.streams, len(options.seeds) * sizeof(uint64_t))
        for prompt, (seed, place) in enumerate(options.seeds):
            self.streams[prompt] = split_mix(split_mix(seed, 0), place)

    cdef Worker make_worker(self):
        cdef Drawer drawer = Drawer(self.hypotheses)
        drawer.draws = &self.draws
        return drawer

    cdef int prepare(self, Py_ssize_t threads, uniforms) except -1:
        cdef const double* given = NULL if uniforms is None else <double*>data_of(uniforms)
        cdef const LiveHypothesis* sample
        cdef Py_ssize_t index
        cdef uint64_t bits
        for index in range(self.hypotheses.size):
            sample = &self.hypotheses.live[index]
            bits = split_mix(self.streams[sample.prompt], sample.group)
            bits = split_mix(bits, self.hypotheses.length)
            self.draws.uniforms[index] = given[index] if given else (bits >> 11) * 2.0**-53
        for drawer in self.workers:
            (<Drawer>drawer).filtered_row = -1
        return 0

    cdef int commit(self) except -1:
        cdef Py_ssize_t index, place, count = 0
        cdef const LiveHypothesis* sample
        cdef Candidate* picks = self.draws.picks
        cdef list changes = []
        for index in range(self.hypotheses.size):
            sample = &self.hypotheses.live[index]
            place = self.hypotheses.place_of(sample)
            if self.hypotheses.cancelled[sample.prompt]:
                continue
            if picks[index].token == NO_TOKEN:
                changes.append((place, self.hypotheses.outcome(sample, DEAD_END)))
            elif self.hypotheses.reason_for(&picks[index]) != LIVE:
                changes.append((place, self.hypotheses.outcome_of(&picks[index])))
            else:
                picks[count] = picks[index]
                count += 1
        self.hypotheses.advance(picks, count)
        for place, outcome in changes:
            self.finished[place] = outcome
        return 0

    def cancel(self, Py_ssize_t prompt):
        cdef Py_ssize_t place, n = self.hypotheses.groups
        self.finished[prompt * n : (prompt + 1) * n] = [
            self.outcome(place, CANCELLED) for place in range(prompt * n, (prompt + 1) * n)
        ]
        self.hypotheses.cancelled[prompt] = True

    def outcome(self, Py_ssize_t place, Reason if_live=LIVE):
        """Of a sample, by its place among those of all prompts."""
        return self.finished[place] or self.hypotheses.outcome(
            &self.hypotheses.live[self.hypotheses.live_in(place)[0]], if_live
        )


@cython.final
cdef class Drawer(Worker):
    cdef Hypotheses hypotheses
    cdef RowEdits edits
    cdef Distribution distribution
    cdef const Draws* draws
    cdef Py_ssize_t filtered_row

    def __init__(self, Hypotheses hypotheses):
        self.hypotheses, self.ranker = hypotheses, Ranker()
        self.edits = RowEdits(hypotheses, self.ranker, False)
        self.distribution = Distribution(self.ranker, self.edits.listed)

    cdef int work_on(self, Py_ssize_t index) except -1 nogil:
        cdef const LiveHypothesis* sample = &self.hypotheses.live[index]
        cdef Candidate* pick = &self.draws.picks[index]
        if self.hypotheses.cancelled[sample.prompt]:
            return 0
        if sample.row != self.filtered_row:  # at first, the samples of a prompt share a row
            self.filter(sample, index == 0 or (sample - 1).row != sample.row)
        self.spend(self.rows.width)
        pick.parent, pick.token = <int32_t>index, NO_TOKEN
        if self.distribution.total:
            pick.token = self.distribution.draw(self.draws.uniforms[index])
            pick.log_prob = self.ranker.log_prob(self.ranker.value_of(pick.token))
            pick.score = pick.total = sample.base.total + pick.log_prob
        return 0

    cdef int filter(self, const LiveHypothesis* sample, bint owns_row) except -1 nogil:
        cdef const Filters* filters = self.draws.filters
        filters += sample.prompt if self.draws.filters_per_prompt else 0
        if self.hypotheses.needs_whole_row(sample.rules):
            self.read(sample.row)
            if self.hypotheses.log_probs.count and owns_row:
                self.hypotheses.log_probs.rank(sample.row, self.ranker)
            if not sample.rules.stopping.first_child:
                self.distribution.take_logs_if_needed(filters)
        else:
            self.edits.point_at(sample.row)
        self.edits.apply(sample, True)
        self.distribution.filter(filters, self.edits.dense, self.edits.mask)
        self.filtered_row = sample.row
        return 0
