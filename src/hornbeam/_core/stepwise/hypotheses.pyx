"""The hypotheses of a step-wise decoder, with all that its rules know of them.

A step looks first and commits afterwards. Nothing here changes before `advance`, which allocates
what it needs and then cannot fail, so a step that raises can be tried again.

An outcome stands for an output: (score, last node, length, finish reason, broke the budget).
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import numpy as np

from hornbeam._results import Step

from hornbeam._core.base.rows cimport data_of, layout_of
from hornbeam._core.search.history cimport START
from hornbeam._core.search.hypothesis cimport count_token, fork
from hornbeam._core.search.scoring cimport PROMPTED
from hornbeam._core.stepwise.phrases cimport ROOT, meet
from hornbeam._core.stepwise.rules cimport RuleTables
from hornbeam._core.stepwise.stopping cimport name_of

cdef object empty = np.empty, INTEGER = np.dtype(np.int64), FLOAT = np.dtype(np.float64)


@cython.final
cdef class Hypotheses(Owner):
    def __init__(self, settings, Py_ssize_t groups, bint counts_repeats):
        self.settings, self.groups, self.counts_repeats = settings, groups, counts_repeats
        self.history, self.log_probs = History(), LogProbs(settings.top_log_probs > 0)
        self.size = len(settings.prompts) * groups
        self.reserve_zeroed(&self.live, self.size * sizeof(LiveHypothesis))
        self.reserve_zeroed(&self.cancelled, len(settings.prompts))
        cdef Py_ssize_t prompt, group
        cdef LiveHypothesis* hypothesis = self.live
        for prompt, has_text in enumerate(settings.prompt_has_text):
            for group in range(groups):
                hypothesis.base.node, hypothesis.progress.has_text = START, has_text
                hypothesis.prompt = hypothesis.row = <int32_t>prompt
                hypothesis.group = <int32_t>group
                hypothesis += 1

    cdef int begin(self, scores, allowed) except -1:
        self.rows, self.allowed = Rows(scores), allowed
        self.rows.open(0)
        if allowed is not None:
            self.allowed_layout = layout_of(allowed)
        if not self.length:
            set_up(self, self.rows.width)
        return make_history_room(self, 0)

    cdef void end(self) noexcept:
        """Let go of the caller's logits, which may be a view of something far larger."""
        if self.rows is not None:
            self.rows.scores = self.rows.items = None
        self.allowed = None

    cdef (Py_ssize_t, Py_ssize_t) live_in(self, Py_ssize_t place) noexcept:
        """The first of a group's live hypotheses, and how many there are."""
        cdef Py_ssize_t first = 0, end = self.size, middle
        if self.cancelled[place // self.groups]:
            return 0, 0
        while first < end:
            middle = (first + end) // 2
            if self.place_of(&self.live[middle]) < place:
                first = middle + 1
            else:
                end = middle
        while end < self.size and self.place_of(&self.live[end]) == place:
            end += 1
        return first, end - first

    cdef tuple outcome(self, const LiveHypothesis* hypothesis, Reason reason):
        """Of a hypothesis as it stands."""
        return hypothesis.base.score, hypothesis.base.node, self.length, name_of(reason), False

    cdef tuple outcome_of(self, const Candidate* pick):
        """Of a hypothesis that `pick` ends."""
        cdef const LiveHypothesis* parent = &self.live[pick.parent]
        cdef Progress progress = parent.progress
        cdef Reason reason = follow(&parent.rules.stopping, &progress, pick.token, self.length + 1)
        make_history_room(self, 1)
        cdef int32_t node = self.history.append(parent.base.node, pick.token)
        self.log_probs.keep(node, parent.row, pick.log_prob)
        overspent = progress.spent > parent.rules.stopping.budget
        return pick.score, node, self.length + 1, name_of(reason), overspent

    cdef int advance(self, const Candidate* picks, Py_ssize_t count) except -1:
        """Make the picks the live hypotheses."""
        cdef Py_ssize_t index
        step = describe(self, picks, count) if count else None
        make_room(self, picks, count)

        for index in range(count):
            branch(self, &self.spare[index], &picks[index])
        for index in range(self.size):
            drop_tables(self, &self.live[index])
        self.size, self.length, self.last_step = count, self.length + 1, step
        memcpy(self.live, self.spare, count * sizeof(LiveHypothesis))
        for index in range(count):
            self.live[index].row = <int32_t>index
            take_in(self, &self.live[index], picks[index].token)
        return 0

    def tail(self, int32_t node, Py_ssize_t length):
        """The last `length` tokens on the way to a node."""
        return self.history.paths(node, 1, length)[0]

    def tail_log_probs(self, int32_t node, Py_ssize_t length):
        """Their log-probabilities, and the likeliest tokens in their places if those are kept."""
        cdef list chosen = [], likeliest = []
        cdef Py_ssize_t _
        for _ in range(length):
            chosen.append(self.log_probs.chosen[node])
            if self.log_probs.count:
                likeliest.append(self.log_probs.likeliest_at(node))
            node = self.history.nodes[node].parent
        return chosen[::-1], likeliest[::-1] if self.log_probs.count else None


cdef int set_up(Hypotheses self, Py_ssize_t width) except -1:
    """Make what depends on V. If the first step raises, the next try starts over."""
    cdef dict made = {}  # prompts mostly share one set of rules
    cdef Py_ssize_t prompt, group, most_phrases = 0
    cdef LiveHypothesis* first
    self.counts, self.phrases_met, self.ngrams = Counts(), Counts(), NGrams()
    self.counts.clear(width)
    self.log_probs.count = min(self.settings.top_log_probs, width)
    for prompt, rules in enumerate(self.settings.rules):
        if id(rules) not in made:
            made[id(rules)] = RuleTables(rules, self.settings.vocabulary, width)
        first = &self.live[prompt * self.groups]
        first.rules = &(<RuleTables>made[id(rules)]).rules
        first.needs = Needs(ROOT, 0, first.rules.phrases.size)
        most_phrases = max(most_phrases, first.rules.phrases.count)
        if first.rules.penalties.reads_prompt:
            read_prompt(self, first, self.settings.prompts[prompt])
        for group in range(1, self.groups):
            first[group] = first[0]
            first[group].group = <int32_t>group
            share_tables(self, &first[group])
    self.phrases_met.clear(most_phrases)
    self.tables = list(made.values())
    return 0


cdef int read_prompt(Hypotheses self, LiveHypothesis* hypothesis, list tokens) except -1:
    cdef int32_t token, n = hypothesis.rules.penalties.no_repeat_ngram
    hypothesis.base.counts = 0
    if n:
        self.ngrams.make_room(1)
        hypothesis.grams = self.ngrams.start(n)
    for token in tokens:
        PyErr_CheckSignals()
        if not self.counts.get(hypothesis.base.counts, token):
            self.counts.make_room(1)
            self.counts.add(&hypothesis.base.counts, token, PROMPTED)
        if n:
            self.ngrams.make_room(1)
            self.ngrams.append(&hypothesis.grams, n, token)
    return 0


cdef int make_room(Hypotheses self, const Candidate* picks, Py_ssize_t count) except -1:
    cdef Py_ssize_t index, grams = 0, matches = 0
    cdef const Rules* rules
    for index in range(count):
        rules = self.live[picks[index].parent].rules
        grams += rules.penalties.no_repeat_ngram > 0
        matches += rules.phrases.count
    make_history_room(self, count)
    self.reserve(&self.live, count * sizeof(LiveHypothesis))
    self.reserve(&self.spare, count * sizeof(LiveHypothesis))
    self.counts.make_room(count)
    self.phrases_met.make_room(matches)
    return self.ngrams.make_room(grams) if grams else 0


cdef int make_history_room(Hypotheses self, Py_ssize_t count) except -1:
    self.history.make_room(count)
    return self.log_probs.make_room(self.history.room, self.rows.length)


cdef inline void share_tables(Hypotheses self, const LiveHypothesis* hypothesis) noexcept nogil:
    self.counts.share(hypothesis.base.counts)
    self.ngrams.tables.share(hypothesis.grams.used)
    self.phrases_met.share(hypothesis.needs.met)


cdef inline void drop_tables(Hypotheses self, const LiveHypothesis* hypothesis) noexcept nogil:
    self.counts.drop(hypothesis.base.counts)
    self.ngrams.tables.drop(hypothesis.grams.used)
    self.phrases_met.drop(hypothesis.needs.met)


cdef inline void branch(
    Hypotheses self, LiveHypothesis* child, const Candidate* pick
) noexcept nogil:
    child[0] = self.live[pick.parent]
    child.base = fork(self.history, &child.base, pick)
    self.log_probs.keep(child.base.node, child.row, pick.log_prob)
    share_tables(self, child)


cdef inline void take_in(Hypotheses self, LiveHypothesis* child, int32_t token) noexcept nogil:
    cdef const Rules* rules = child.rules
    follow(&rules.stopping, &child.progress, token, self.length)
    if self.counts_repeats or rules.penalties.reads_counts:
        count_token(self.counts, &child.base, token)
    if rules.penalties.no_repeat_ngram:
        self.ngrams.append(&child.grams, rules.penalties.no_repeat_ngram, token)
    if child.needs.unmet:
        meet(&rules.phrases, self.phrases_met, &child.needs, token)


cdef describe(Hypotheses self, const Candidate* picks, Py_ssize_t count):
    arrays = [empty(count, dtype) for dtype in (INTEGER, INTEGER, INTEGER, FLOAT)]
    cdef int64_t* tokens = <int64_t*>data_of(arrays[0])
    cdef int64_t* parents = <int64_t*>data_of(arrays[1])
    cdef int64_t* prompts = <int64_t*>data_of(arrays[2])
    cdef double* scores = <double*>data_of(arrays[3])
    cdef bint reordered = count != self.rows.length
    cdef const LiveHypothesis* parent
    cdef Py_ssize_t index
    for index in range(count):
        parent = &self.live[picks[index].parent]
        tokens[index], scores[index] = picks[index].token, picks[index].score
        parents[index], prompts[index] = parent.row, parent.prompt
        reordered |= parent.row != index
    return Step(*arrays, reordered)
