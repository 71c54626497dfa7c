"""Beam search, a step at a time: `expand` each prompt, in any thread, then `commit` them all."""

cimport cython
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport INFINITY
from libc.string cimport memcpy

from operator import itemgetter

from hornbeam._core.search.hypothesis cimport Hypothesis
from hornbeam._core.stepwise.expansion cimport Expander, Group
from hornbeam._core.search.heap cimport Candidate, Heap, beats
from hornbeam._core.stepwise.hypotheses cimport Hypotheses
from hornbeam._core.base.memory cimport Owner
from hornbeam._core.search.scoring cimport Scoring, norm_at, score_of, scoring_from, would_repeat
from hornbeam._core.stepwise.stopping cimport CANCELLED, DEAD_END, LIVE, Reason

cdef object score_key = itemgetter(0)


cdef list best_first(list outcomes):
    return sorted(outcomes, key=score_key, reverse=True)  # stable, so the earlier wins a tie


@cython.final
cdef class Beams(Owner):
    cdef readonly Hypotheses hypotheses
    cdef Py_ssize_t k, n_best
    cdef str early_stopping
    cdef bint can_gain  # a further token can raise a score
    cdef Scoring scoring
    cdef list finished  # the outcomes of each prompt
    cdef list expanders
    cdef Group* groups
    cdef Py_ssize_t group_count
    cdef Candidate* candidates
    cdef Candidate* picks

    def __init__(self, plan, options):
        self.scoring = scoring_from(options.scoring)
        self.hypotheses = Hypotheses(plan, 1, self.scoring.lambda_cov != 0)
        self.k, self.n_best = min(options.k, PY_SSIZE_T_MAX), min(options.n_best, PY_SSIZE_T_MAX)
        self.early_stopping = options.early_stopping
        self.can_gain = plan.penalties._rewards or self.scoring.lambda_cov < 0
        self.finished = [[] for _ in plan.prompts]
        self.expanders = []
        self.reserve(&self.groups, len(plan.prompts) * sizeof(Group))

    def begin(self, scores, allowed):
        """Take in a step's arguments, and return how many prompts there are to expand."""
        self.hypotheses.begin(scores, allowed)
        cdef Py_ssize_t index, prompt, room = 0
        cdef Group* group = NULL
        self.group_count = 0
        for index in range(self.hypotheses.size):
            prompt = self.hypotheses.paths[index].prompt
            if self.hypotheses.prompts[prompt].cancelled:
                continue
            if not group or group.prompt != prompt:
                group = &self.groups[self.group_count]
                group.prompt, group.first, group.count = prompt, index, 0
                self.group_count += 1
            group.count += 1
        for index in range(self.group_count):
            room += 2 * self.width_of(&self.groups[index])
        self.reserve(&self.candidates, room * sizeof(Candidate))
        self.reserve(&self.picks, room // 2 * sizeof(Candidate))
        for index in range(self.group_count):
            group = &self.groups[index]
            room -= 2 * self.width_of(group)
            group.live = Heap(self.candidates + room, 0, self.width_of(group))
            group.ending = Heap(group.live.items + group.live.capacity, 0, group.live.capacity)
        return self.group_count

    cdef Py_ssize_t width_of(self, const Group* group) noexcept:
        return min(self.k, group.count * self.hypotheses.rows.width)

    def workers(self, Py_ssize_t count):
        while len(self.expanders) < count:
            self.expanders.append(Expander(self.hypotheses))
        for expander in self.expanders:
            (<Expander>expander).prepare(self.groups, &self.scoring)
        return self.expanders[:count]

    def commit(self):
        cdef Py_ssize_t index, count = 0
        cdef const Group* group
        cdef list changes = [], finished
        for index in range(self.group_count):
            group = &self.groups[index]
            finished = self.finish(group)
            if finished is not self.finished[group.prompt]:
                changes.append((group.prompt, finished))
            if group.live.size and not self.is_done(&group.live, finished):
                memcpy(self.picks + count, group.live.items, group.live.size * sizeof(Candidate))
                count += group.live.size
        self.hypotheses.advance(self.picks, count)
        for index, finished in changes:
            self.finished[index] = finished

    cdef list finish(self, const Group* group):
        """The prompt's outcomes, with those of this step that rank among the first k."""
        cdef list finished = self.finished[group.prompt], new = []
        cdef Py_ssize_t index, ahead = 0
        cdef const Candidate* ending
        for index in range(min(group.ending.size, self.n_best)):
            ending = &group.ending.items[index]
            while ahead < group.live.size and beats(&group.live.items[ahead], ending):
                ahead += 1
            if index + ahead < self.k:
                new.append(self.hypotheses.outcome_of(ending))
        if not (new or finished or group.live.size):
            new = self.as_they_stand(group.first, group.count, DEAD_END)
        return best_first(finished + new)[: self.n_best] if new else finished

    cdef bint is_done(self, const Heap* live, list finished) except -1:
        if len(finished) < self.n_best:
            return False
        cdef double worst = finished[self.n_best - 1][0]
        if self.early_stopping == "heuristic":
            return live.items[0].score <= worst
        if self.early_stopping == "exact":
            return not self.can_gain and self.best_in_reach(live) <= worst
        return True

    cdef double best_in_reach(self, const Heap* live) noexcept:
        """Were further tokens free. The norm is monotone, so only the two ends need trying."""
        cdef double best = -INFINITY
        cdef double norm = norm_at(&self.scoring, self.hypotheses.stopping.max_tokens)
        cdef const Candidate* pick
        cdef Py_ssize_t index, repeats
        cdef Hypothesis draft
        for index in range(live.size):
            pick = &live.items[index]
            draft = self.hypotheses.paths[pick.parent].draft
            repeats = draft.repeats
            repeats += would_repeat(self.hypotheses.counts.get(draft.counts, pick.token))
            best = max(best, pick.score, score_of(&self.scoring, norm, pick.total, repeats))
        return best

    cdef list as_they_stand(self, Py_ssize_t first, Py_ssize_t count, Reason reason):
        return [
            self.hypotheses.outcome(&self.hypotheses.paths[index], reason)
            for index in range(first, first + count)
        ]

    cdef list with_live(self, Py_ssize_t prompt, Reason reason):
        cdef Py_ssize_t first, count
        first, count = self.hypotheses.live_in(prompt)
        return best_first(self.finished[prompt] + self.as_they_stand(first, count, reason))

    def cancel(self, Py_ssize_t prompt):
        self.finished[prompt] = self.with_live(prompt, CANCELLED)[: self.n_best]
        self.hypotheses.prompts[prompt].cancelled = True

    def outcomes(self, Py_ssize_t prompt):
        return self.with_live(prompt, LIVE)
