"""The hypotheses of a step-wise decoder, with all that penalties and stopping know of them.

A step looks first and commits afterwards. Nothing here changes before `advance`, which allocates
what it needs and then cannot fail, so a step that raises can be tried again.

A finished hypothesis is an outcome: (score, node, length, finish reason, broke the budget).
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import numpy as np

from hornbeam._core.search.hypothesis cimport count_token, fork
from hornbeam._core.search.history cimport START
from hornbeam._core.base.rows cimport data_of, layout_of
from hornbeam._core.search.scoring cimport PROMPTED
from hornbeam._core.stepwise.stopping cimport name_of


@cython.final
cdef class Hypotheses(Owner):
    def __init__(self, plan, Py_ssize_t samples, bint counting):
        self.plan, self.counting = plan, counting
        self.history, self.counts = History(), Counts()
        self.size = len(plan.prompts) * samples
        self.reserve_zeroed(&self.paths, self.size * sizeof(Path))
        self.reserve_zeroed(&self.prompts, len(plan.prompts) * sizeof(Prompt))
        cdef Py_ssize_t index, sample
        cdef Path* path = self.paths
        for index, has_text in enumerate(plan.prompt_has_text):
            for sample in range(samples):
                path.draft.node, path.progress.has_text = START, has_text
                path.prompt = path.row = <int32_t>index
                path.sample = <int32_t>sample
                path += 1

    cdef int begin(self, scores, allowed) except -1:
        self.rows, self.allowed = Rows(scores), allowed
        self.rows.open(0)
        if allowed is not None:
            self.allowed_layout = layout_of(allowed)
        if not self.length:
            fit(self, self.rows.width)
        return 0

    def end(self):
        """Let go of the caller's logits, which may be a view of something far larger."""
        if self.rows is not None:
            self.rows.scores = self.rows.items = None
        self.allowed = None

    cdef (Py_ssize_t, Py_ssize_t) live_in(self, Py_ssize_t prompt) noexcept:
        """The first of a prompt's live hypotheses, and how many there are."""
        cdef Py_ssize_t first = 0, end = self.size, middle
        if self.prompts[prompt].cancelled:
            return 0, 0
        while first < end:
            middle = (first + end) // 2
            if self.paths[middle].prompt < prompt:
                first = middle + 1
            else:
                end = middle
        while end < self.size and self.paths[end].prompt == prompt:
            end += 1
        return first, end - first

    cdef Reason reason_for(self, const Candidate* pick) noexcept nogil:
        cdef Progress progress = self.paths[pick.parent].progress
        return self.stopping.follow(&progress, pick.token, self.length + 1)

    cdef tuple outcome(self, const Path* path, Reason reason):
        """Of a hypothesis as it stands."""
        return path.draft.score, path.draft.node, self.length, name_of(reason), False

    cdef tuple outcome_of(self, const Candidate* pick):
        """Of a hypothesis that `pick` ends."""
        cdef Progress progress = self.paths[pick.parent].progress
        cdef Reason reason = self.stopping.follow(&progress, pick.token, self.length + 1)
        make_history_room(self, 1)
        cdef int32_t node = self.history.append(self.paths[pick.parent].draft.node, pick.token)
        self.log_probs[node] = pick.log_prob
        overspent = progress.spent > self.stopping.budget
        return pick.score, node, self.length + 1, name_of(reason), overspent

    cdef int advance(self, const Candidate* picks, Py_ssize_t count) except -1:
        """Make the picks the live hypotheses."""
        cdef Py_ssize_t index
        cdef tuple step = describe(self, picks, count) if count else None
        make_history_room(self, count)
        self.reserve(&self.paths, count * sizeof(Path))
        self.reserve(&self.spare, count * sizeof(Path))
        self.counts.make_room(count)
        if self.ngrams is not None:
            self.ngrams.make_room(count)

        for index in range(count):
            branch(self, &self.spare[index], &picks[index])
        for index in range(self.size):
            self.counts.drop(self.paths[index].draft.counts)
            if self.ngrams is not None:
                self.ngrams.counts.drop(self.paths[index].grams.seen)
        self.size, self.length, self.step = count, self.length + 1, step
        memcpy(self.paths, self.spare, count * sizeof(Path))
        for index in range(count):
            self.paths[index].row = <int32_t>index
            take_in(self, &self.paths[index], picks[index].token)
        return 0

    def tail(self, int32_t node, Py_ssize_t length):
        """The last `length` tokens on the way to a node."""
        return self.history.paths(node, 1, length)[0]

    def log_probs_to(self, int32_t node):
        cdef list values = []
        while node != START:
            values.append(self.log_probs[node])
            node = self.history.nodes[node].parent
        values.reverse()
        return values


cdef int fit(Hypotheses self, Py_ssize_t width) except -1:
    """Set up what depends on V. If the first step raises, the next try starts over."""
    self.penalties = Penalties(self.plan.penalties, width)
    self.stopping = Stopping(self.plan, width)
    self.counting |= self.penalties.reads_counts
    self.counts.clear(width)
    if self.plan.penalties.no_repeat_ngram:
        self.ngrams = NGrams(self.plan.penalties.no_repeat_ngram)
    if not self.penalties.reads_prompt:
        return 0

    cdef Py_ssize_t index, start = 0
    self.reserve(&self.prompt_tokens, sum(map(len, self.plan.prompts)) * sizeof(int32_t))
    for index, tokens in enumerate(self.plan.prompts):
        self.prompts[index].start, self.prompts[index].size = start, len(tokens)
        for token in tokens:
            self.prompt_tokens[start] = token
            start += 1
    for index in range(self.size):
        if self.paths[index].sample:
            self.paths[index].draft = self.paths[index - 1].draft
            self.paths[index].grams = self.paths[index - 1].grams
            share(self, &self.paths[index])
        else:
            read_prompt(self, &self.paths[index])
    return 0


cdef int read_prompt(Hypotheses self, Path* path) except -1:
    cdef const int32_t* tokens = self.prompt_tokens + self.prompts[path.prompt].start
    cdef Py_ssize_t index, size = self.prompts[path.prompt].size
    path.draft.counts = path.grams.seen = 0
    for index in range(size):
        if not self.counts.get(path.draft.counts, tokens[index]):
            self.counts.make_room(1)
            self.counts.add(&path.draft.counts, tokens[index], PROMPTED)
    for index in range(size + 1 if self.ngrams is not None else 0):
        self.ngrams.make_room(1)
        path.grams.context = self.ngrams.context(self.history, START, tokens, index)
        if index < size:
            self.ngrams.record(&path.grams, tokens[index])
    return 0


cdef inline void share(Hypotheses self, const Path* path) noexcept nogil:
    self.counts.share(path.draft.counts)
    if self.ngrams is not None:
        self.ngrams.counts.share(path.grams.seen)


cdef inline void branch(Hypotheses self, Path* child, const Candidate* pick) noexcept nogil:
    child[0] = self.paths[pick.parent]
    child.draft = fork(self.history, &child.draft, pick)
    self.log_probs[child.draft.node] = pick.log_prob
    share(self, child)


cdef inline void take_in(Hypotheses self, Path* path, int32_t token) noexcept nogil:
    cdef const Prompt* prompt = &self.prompts[path.prompt]
    self.stopping.follow(&path.progress, token, self.length)
    if self.counting:
        count_token(self.counts, &path.draft, token)
    if self.ngrams is not None:
        self.ngrams.record(&path.grams, token)
        path.grams.context = self.ngrams.context(
            self.history, path.draft.node, self.prompt_tokens + prompt.start, prompt.size
        )


cdef int make_history_room(Hypotheses self, Py_ssize_t count) except -1:
    self.history.make_room(count)
    return self.reserve(&self.log_probs, self.history.room * sizeof(double))


cdef tuple describe(Hypotheses self, const Candidate* picks, Py_ssize_t count):
    arrays = [np.empty(count, dtype) for dtype in (np.int64, np.int64, np.int64, np.float64)]
    cdef int64_t* tokens = <int64_t*>data_of(arrays[0])
    cdef int64_t* parents = <int64_t*>data_of(arrays[1])
    cdef int64_t* prompts = <int64_t*>data_of(arrays[2])
    cdef double* scores = <double*>data_of(arrays[3])
    cdef bint reordered = count != self.rows.length
    cdef const Path* parent
    cdef Py_ssize_t index
    for index in range(count):
        parent = &self.paths[picks[index].parent]
        tokens[index], scores[index] = picks[index].token, picks[index].score
        parents[index], prompts[index] = parent.row, parent.prompt
        reordered |= parent.row != index
    return (*arrays, reordered)
