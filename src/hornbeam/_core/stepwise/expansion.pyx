"""Finds the best extensions of one prompt's hypotheses. It changes nothing but the two heaps."""

from libc.math cimport INFINITY

from hornbeam._core.search.hypothesis cimport Hypothesis
from hornbeam._core.search.heap cimport Candidate, admits, offer, sort
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.search.scoring cimport norm_at, score_of, would_repeat
from hornbeam._core.stepwise.stopping cimport LIVE


cdef class Expander(Worker):
    def __init__(self, Hypotheses hypotheses):
        self.hypotheses, self.ranker = hypotheses, Ranker()
        self.edits = RowEdits(hypotheses, self.ranker, True)

    cdef void prepare(self, Group* groups, const Scoring* scoring) noexcept:
        self.rows, self.groups, self.scoring = self.hypotheses.rows, groups, scoring[0]
        self.norm, self.halted = norm_at(scoring, self.hypotheses.length + 1), False

    def solve(self, Py_ssize_t index):
        self.group = &self.groups[index]
        self.run(0.2 * self.group.count * self.rows.width)

    cdef int search(self) except -1 nogil:
        cdef bint is_last = self.hypotheses.length + 1 == self.hypotheses.stopping.max_tokens
        # A token that can only lose by having been seen need not be looked up until it is reached.
        cdef bint list_seen = self.hypotheses.penalties.rewards or self.scoring.lambda_cov < 0
        cdef Py_ssize_t parent
        self.gate = &self.group.ending if is_last else &self.group.live
        for parent in range(self.group.first, self.group.first + self.group.count):
            self.parent = <int32_t>parent
            if self.edits.reads_whole_row():
                self.read(parent)
            else:
                self.edits.point_at(&self.hypotheses.paths[parent])
            self.edits.apply(&self.hypotheses.paths[parent], list_seen)
            offer_listed(self)
            if self.edits.dense:
                offer_ranked(self)
        sort(&self.group.live)
        sort(&self.group.ending)
        return 0


cdef int offer_listed(Expander self) except -1 nogil:
    cdef Py_ssize_t index
    cdef int32_t token
    self.spend(50 * self.edits.listed.size)
    for index in range(self.edits.listed.size):
        token = self.edits.listed.items[index].token
        consider(self, token, self.edits.listed.items[index].value, self.edits.count_of(token))
    return 0


cdef int offer_ranked(Expander self) except -1 nogil:
    """Go down the row until a token would not get in even without a penalty."""
    cdef Candidate bound
    cdef double log_prob
    cdef int32_t token, count
    self.ranker.descend(self.edits.mask)
    while self.ranker.next():
        self.spend(100)
        token, log_prob = self.ranker.token, self.ranker.log_prob(self.ranker.value)
        if not could_enter(self, &bound, token, log_prob, False):
            break
        count = self.edits.count_of(token)
        if not self.edits.would_recur(token, count):
            consider(self, token, self.hypotheses.penalties.apply(log_prob, count), count)
    return 0


cdef inline bint could_enter(
    Expander self, Candidate* next, int32_t token, double penalised, bint repeats
) noexcept nogil:
    cdef const Hypothesis* draft = &self.hypotheses.paths[self.parent].draft
    next.parent, next.token, next.total = self.parent, token, draft.total + penalised
    next.score = score_of(&self.scoring, self.norm, next.total, draft.repeats + repeats)
    # The input itself breaks ties if it can: a logarithm may round two values to one.
    next.value = penalised if self.hypotheses.penalties.shifts else self.ranker.value_of(token)
    return admits(self.gate, next) and next.score > -INFINITY


cdef inline void consider(
    Expander self, int32_t token, double penalised, int32_t count
) noexcept nogil:
    cdef Candidate next
    if could_enter(self, &next, token, penalised, would_repeat(count)):
        next.log_prob = self.ranker.log_prob(self.ranker.value_of(token))
        if self.hypotheses.reason_for(&next) == LIVE:
            offer(&self.group.live, &next)
        else:
            offer(&self.group.ending, &next)
