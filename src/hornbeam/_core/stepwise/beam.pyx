"""Beam search, a step at a time: expand each hypothesis, finish those that end, and advance."""

cimport cython
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from operator import itemgetter

from hornbeam._core.base.worker cimport Worker
from hornbeam._core.search.heap cimport Candidate, Heap
from hornbeam._core.search.scoring cimport Scoring, norm_at, score_of, scoring_from
from hornbeam._core.stepwise.engine cimport Engine
from hornbeam._core.stepwise.expansion cimport Expander, Expansion
from hornbeam._core.stepwise.hypotheses cimport LiveHypothesis
from hornbeam._core.stepwise.selection cimport Beam, bank_count
from hornbeam._core.stepwise.stopping cimport CANCELLED, DEAD_END, LIVE, Reason

cdef object score_key = itemgetter(0)


cdef list best_first(list outcomes):
    return sorted(outcomes, key=score_key, reverse=True)  # stable, so the earlier wins a tie


@cython.final
cdef class BeamEngine(Engine):
    cdef Expansion expansion
    cdef Py_ssize_t n_best  # of each group
    cdef str early_stopping
    cdef object text_of  # of an outcome, if equal texts count once
    cdef list finished  # the outcomes of each group of each prompt

    cdef Beam* beams
    cdef Py_ssize_t beam_count
    cdef Heap* banks
    cdef Candidate* candidates  # the memory of all heaps
    cdef Candidate* picks

    def __init__(self, settings, options, text_of):
        self.expansion.scoring = scoring_from(options.scoring)
        Engine.__init__(self, settings, options.groups, self.expansion.scoring.lambda_cov != 0)
        self.expansion.k = min(options.k // options.groups, PY_SSIZE_T_MAX)
        self.expansion.diversity = options.diversity
        self.n_best = min(options.n_best, <object>self.expansion.k)
        self.early_stopping, self.text_of = options.early_stopping, text_of
        self.finished = [[]] * self.hypotheses.size
        self.reserve(&self.beams, self.hypotheses.size * sizeof(Beam))

    cdef Worker make_worker(self):
        cdef Expander expander = Expander(self.hypotheses)
        expander.step = &self.expansion
        return expander

    cdef int prepare(self, Py_ssize_t threads, _) except -1:
        find_beams(self)
        empty_heaps(self)
        self.expansion.norm = norm_at(&self.expansion.scoring, self.hypotheses.length + 1)
        self.expansion.by_prompt = self.hypotheses.groups > 1 or self.beam_count >= 3 * threads
        return 0

    cdef int commit(self) except -1:
        cdef Py_ssize_t index, count = 0
        cdef const Beam* beam
        cdef list changes = [], finished
        for index in range(self.beam_count):
            beam = &self.beams[index]
            finished = self.finish(beam)
            if finished is not self.finished[beam.place]:
                changes.append((beam.place, finished))
            if beam.live.size and not self.is_done(beam, finished):
                memcpy(self.picks + count, beam.live.items, beam.live.size * sizeof(Candidate))
                count += beam.live.size
        self.hypotheses.advance(self.picks, count)
        for index, finished in changes:
            self.finished[index] = finished
        return 0

    cdef list finish(self, const Beam* beam):
        """The beam's outcomes, with those of this step."""
        cdef Py_ssize_t index, count = beam.ending.size
        if self.text_of is None and not self.expansion.diversity:  # then the first are the best
            count = min(count, self.n_best)
        new = [self.hypotheses.outcome_of(&beam.ending.items[index]) for index in range(count)]
        if not (new or beam.has_finished or beam.live.size):
            new = self.as_they_stand(beam.place, DEAD_END)
        return self.keep_best(beam.place, new) if new else self.finished[beam.place]

    cdef list keep_best(self, Py_ssize_t place, list new):
        if self.text_of is None:
            return best_first(self.finished[place] + new)[: self.n_best]
        cdef dict by_text = {}
        prompt = place // self.hypotheses.groups
        new = [(*outcome, self.text_of(self.hypotheses, prompt, outcome)) for outcome in new]
        for outcome in best_first(self.finished[place] + new):
            by_text.setdefault(outcome[len(outcome) - 1], outcome)
        return list(by_text.values())[: self.n_best]

    cdef bint is_done(self, const Beam* beam, list finished) except -1:
        if len(finished) < self.n_best:
            return False
        cdef double worst = finished[self.n_best - 1][0]
        if self.early_stopping == "heuristic":
            return self.best_at(beam, self.hypotheses.length + 1) <= worst
        if self.early_stopping == "eager":
            return True
        if beam.rules.penalties.rewards or self.expansion.scoring.lambda_cov < 0:
            return False
        # The norm is monotone, so only the two ends need trying.
        return worst >= max(
            self.best_at(beam, self.hypotheses.length + 1),
            self.best_at(beam, beam.rules.stopping.max_tokens),
        )

    cdef double best_at(self, const Beam* beam, Py_ssize_t length) noexcept:
        """The best live score at a length, were further tokens free."""
        cdef const Scoring* scoring = &self.expansion.scoring
        cdef double best = -INFINITY, norm = norm_at(scoring, length)
        cdef const Candidate* pick
        cdef Py_ssize_t index
        for index in range(beam.live.size):
            pick = &beam.live.items[index]
            repeats = self.hypotheses.repeats_after(pick)
            best = max(best, score_of(scoring, norm, pick.total, repeats))
        return best

    cdef list as_they_stand(self, Py_ssize_t place, Reason reason):
        cdef Py_ssize_t first, count, index
        first, count = self.hypotheses.live_in(place)
        return [
            self.hypotheses.outcome(&self.hypotheses.live[index], reason)
            for index in range(first, first + count)
        ]

    def cancel(self, Py_ssize_t prompt):
        first, end = prompt * self.hypotheses.groups, (prompt + 1) * self.hypotheses.groups
        self.finished[first:end] = [
            self.keep_best(place, self.as_they_stand(place, CANCELLED))
            for place in range(first, end)
        ]
        self.hypotheses.cancelled[prompt] = True

    def outcomes(self, Py_ssize_t prompt):
        """Of all of a prompt's groups, finished or live, best first."""
        places = range(prompt * self.hypotheses.groups, (prompt + 1) * self.hypotheses.groups)
        found = [outcome[:5] for place in places for outcome in self.finished[place]]
        for place in places:
            found += self.as_they_stand(place, LIVE)
        return best_first(found)


cdef int find_beams(BeamEngine self) except -1:
    cdef Py_ssize_t index, place
    cdef const LiveHypothesis* hypothesis
    cdef Beam* beam = NULL
    self.reserve_zeroed(&self.expansion.beam_of, self.hypotheses.size * sizeof(Beam*))
    self.beam_count = 0
    for index in range(self.hypotheses.size):
        hypothesis = &self.hypotheses.live[index]
        place = self.hypotheses.place_of(hypothesis)
        if self.hypotheses.cancelled[hypothesis.prompt]:
            continue
        if not beam or beam.place != place:
            beam = &self.beams[self.beam_count]
            memset(beam, 0, sizeof(Beam))
            beam.rules, beam.place = hypothesis.rules, place
            beam.has_finished = self.finished[place]
            self.beam_count += 1
        beam.unexpanded += 1
        self.expansion.beam_of[index] = beam
    return 0


cdef int empty_heaps(BeamEngine self) except -1:
    cdef Py_ssize_t index, bank, banks = 0, picks = 0, room = 0
    cdef Beam* beam
    for index in range(self.beam_count):
        beam = &self.beams[index]
        beam.live.capacity = min(self.expansion.k, beam.unexpanded * self.hypotheses.rows.width)
        banks += bank_count(beam.rules)
        picks += beam.live.capacity
        room += beam.live.capacity * (2 + bank_count(beam.rules))
    self.reserve(&self.banks, banks * sizeof(Heap))
    self.reserve(&self.picks, picks * sizeof(Candidate))
    self.reserve(&self.candidates, room * sizeof(Candidate))

    cdef Candidate* free = self.candidates
    for index in range(self.beam_count):
        beam = &self.beams[index]
        beam.live = take_heap(&free, beam.live.capacity)
        beam.ending = take_heap(&free, beam.live.capacity)
        if bank_count(beam.rules):
            banks -= bank_count(beam.rules)
            beam.banks = self.banks + banks
            for bank in range(bank_count(beam.rules)):
                beam.banks[bank] = take_heap(&free, beam.live.capacity)
    return 0


cdef inline Heap take_heap(Candidate** free, Py_ssize_t capacity) noexcept:
    free[0] += capacity
    return Heap(free[0] - capacity, 0, capacity)
