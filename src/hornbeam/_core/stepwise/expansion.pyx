"""Finds the best extensions of each live hypothesis. It changes nothing but its beam's heaps."""

cimport cython
from libc.math cimport INFINITY

from hornbeam._core.base.bits cimport has_bit
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.rows cimport LOGITS
from hornbeam._core.base.spin_lock cimport acquire, release
from hornbeam._core.search.heap cimport Candidate, Heap, admits, offer, push
from hornbeam._core.search.scoring cimport score_of, would_repeat
from hornbeam._core.stepwise.penalties cimport penalise
from hornbeam._core.stepwise.phrases cimport ROOT, moves_from, needed_after, state_after
from hornbeam._core.stepwise.selection cimport heap_for, select
from hornbeam._core.stepwise.stopping cimport LIVE
from hornbeam._core.stepwise.token_set cimport TokenSet, holds

cdef double USUAL_BEST = -0.5  # a guess at a row's best log-probability; only speed rests on it


@cython.final
cdef class Expander(Worker):
    def __init__(self, Hypotheses hypotheses):
        self.hypotheses, self.ranker, self.tables = hypotheses, Ranker(), Counts()
        self.edits = RowEdits(hypotheses, self.ranker, True)

    cdef int work_on(self, Py_ssize_t first) except -1 nogil:
        """Expand one hypothesis or, from the first of a prompt, all of its hypotheses."""
        cdef const LiveHypothesis* live = self.hypotheses.live
        cdef Py_ssize_t index, end = first + 1
        if not self.step.beam_of[first]:
            return 0
        if self.step.by_prompt:
            if first and live[first - 1].prompt == live[first].prompt:
                return 0
            while end < self.hypotheses.size and live[end].prompt == live[first].prompt:
                end += 1
        self.tables.clear(self.rows.width)
        self.taken = 0
        for index in range(first, end):
            self.parent, self.beam = &live[index], self.step.beam_of[index]
            self.is_last = self.hypotheses.length + 1 == self.parent.rules.stopping.max_tokens
            # At first the groups of a prompt share its row.
            if (index > first and live[index - 1].row == self.parent.row) or read_row(self):
                expand(self)
            if is_last_expanded(self):
                settle(self)
        return 0


cdef bint read_row(Expander self) except -1 nogil:
    """Return False if the parent turns out to be hopeless."""
    if not self.hypotheses.needs_whole_row(self.parent.rules):
        self.edits.point_at(self.parent.row)
        return True
    if self.rows.kind != LOGITS or could_have_child(self, USUAL_BEST):
        self.read(self.parent.row)
        return True
    # The exponentials are saved if the maxima of the row's blocks show that no token would get in.
    self.spend(self.rows.width)
    self.ranker.skim(self.rows, self.parent.row)
    if not could_have_child(self, self.ranker.log_prob(self.ranker.peak)):
        return False
    self.ranker.normalise()
    return True


cdef bint could_have_child(Expander self, double best_log_prob) noexcept nogil:
    if self.beam.banks or self.parent.rules.penalties.rewards or self.step.scoring.lambda_cov < 0:
        return True
    cdef double score = score_with(self, self.parent.base.total + best_log_prob, False)
    cdef Candidate bound = Candidate(score, INFINITY, 0, 0, -1, -1)  # which wins any tie
    acquire(&self.beam.lock)
    cdef bint could = could_enter(self, &bound, 0)
    release(&self.beam.lock)
    return could


cdef int expand(Expander self) except -1 nogil:
    self.overdue = self.beam.banks and would_rather_end(self)
    self.has_children = False
    # A token that can only lose by having been seen need not be looked up until it is reached.
    cdef bint list_seen = (
        self.parent.rules.penalties.frequency < 0
        or self.parent.rules.penalties.presence < 0
        or self.step.scoring.lambda_cov < 0
    )
    self.edits.apply(self.parent, list_seen)
    if self.edits.dense:
        self.ranker.descend(self.edits.mask)
    acquire(&self.beam.lock)
    try:
        offer_listed(self)
        if self.edits.dense:
            offer_phrase_tokens(self)
            offer_ranked(self)
    finally:
        release(&self.beam.lock)
    if self.has_children and self.hypotheses.log_probs.count:
        self.hypotheses.log_probs.rank(self.parent.row, self.ranker)
    return 0


cdef bint is_last_expanded(Expander self) noexcept nogil:
    acquire(&self.beam.lock)
    self.beam.unexpanded -= 1
    cdef bint is_last = not self.beam.unexpanded
    release(&self.beam.lock)
    return is_last


cdef int settle(Expander self) except -1 nogil:
    select(self.beam, self.step.k, self.hypotheses.length + 1)
    if self.step.diversity:
        note_taken(self, &self.beam.live)
        note_taken(self, &self.beam.ending)
    return 0


cdef bint would_rather_end(Expander self) noexcept nogil:
    cdef TokenSet eos = self.parent.rules.stopping.eos
    cdef Py_ssize_t index
    for index in range(eos.size):
        if self.ranker.value_of(eos.tokens[index]) == self.ranker.peak:
            return True
    return False


cdef int offer_listed(Expander self) except -1 nogil:
    cdef Py_ssize_t index
    cdef int32_t token
    self.spend(50 * self.edits.listed.size)
    for index in range(self.edits.listed.size):
        token = self.edits.listed.items[index].token
        consider(self, token, self.edits.listed.items[index].value, self.edits.count_of(token))
    return 0


cdef void offer_phrase_tokens(Expander self) noexcept nogil:
    """However unlikely they are, those that begin a required phrase or go on with one."""
    if not self.parent.needs.unmet:
        return
    cdef TokenSet going_on = TokenSet(NULL, 0)
    if self.parent.needs.state != ROOT:
        going_on = moves_from(&self.parent.rules.phrases, self.parent.needs.state)
    offer_shown(self, going_on, TokenSet(NULL, 0))
    offer_shown(self, moves_from(&self.parent.rules.phrases, ROOT), going_on)


cdef void offer_shown(Expander self, TokenSet tokens, TokenSet offered) noexcept nogil:
    cdef Py_ssize_t index
    cdef int32_t token
    for index in range(tokens.size):
        token = tokens.tokens[index]
        if not holds(offered, token) and (not self.edits.mask or has_bit(self.edits.mask, token)):
            offer_unlisted(self, token, self.ranker.log_prob(self.ranker.value_of(token)))


cdef int offer_ranked(Expander self) except -1 nogil:
    """Go down the row until a token would not get in even without a penalty."""
    cdef int32_t token, unmet = self.parent.needs.unmet
    cdef double log_prob
    cdef Candidate bound
    if unmet and self.is_last:
        return 0
    while self.ranker.next():
        self.spend(100)
        token, log_prob = self.ranker.token, self.ranker.log_prob(self.ranker.value)
        bound = candidate(self, token, log_prob, False)
        if not could_enter(self, &bound, unmet):
            break
        if not (unmet and state_after(&self.parent.rules.phrases, self.parent.needs.state, token)):
            offer_unlisted(self, token, log_prob)
    return 0


cdef inline void offer_unlisted(Expander self, int32_t token, double log_prob) noexcept nogil:
    cdef int32_t count = self.edits.count_of(token)
    if not self.edits.would_recur(token, count):
        consider(self, token, penalise(&self.parent.rules.penalties, log_prob, count), count)


cdef inline void consider(
    Expander self, int32_t token, double penalised, int32_t count
) noexcept nogil:
    cdef Candidate next = candidate(self, token, penalised, would_repeat(count))
    cdef int32_t needed = 0
    if self.taken:
        next.score = score_with(
            self, next.total - self.step.diversity * self.tables.get(self.taken, token),
            would_repeat(count),
        )
    if self.parent.needs.unmet:
        needed = needed_after(
            &self.parent.rules.phrases, self.hypotheses.phrases_met, self.parent.needs, token
        )
    if not could_enter(self, &next, needed):
        return
    self.has_children = True
    next.log_prob = self.ranker.log_prob(self.ranker.value_of(token))
    if self.hypotheses.reason_for(&next) == LIVE:
        push(heap_for(self.beam, needed, self.overdue), &next)
    elif not needed:
        offer(&self.beam.ending, &next)


cdef inline Candidate candidate(
    Expander self, int32_t token, double penalised, bint repeats
) noexcept nogil:
    cdef double total = self.parent.base.total + penalised
    # The input itself breaks ties if it can: a logarithm may round two values to one.
    cdef double value = (
        penalised if self.parent.rules.penalties.shifts else self.ranker.value_of(token)
    )
    cdef int32_t parent = <int32_t>(self.parent - self.hypotheses.live)
    return Candidate(score_with(self, total, repeats), value, total, 0, parent, token)


cdef inline double score_with(Expander self, double total, bint repeats) noexcept nogil:
    return score_of(&self.step.scoring, self.step.norm, total, self.parent.base.repeats + repeats)


cdef inline bint could_enter(Expander self, const Candidate* next, int32_t needed) noexcept nogil:
    """What k live extensions beat can neither stay live nor finish."""
    cdef const Heap* rivals = (
        &self.beam.ending if self.is_last else heap_for(self.beam, needed, self.overdue)
    )
    return admits(rivals, next) and next.score > -INFINITY


cdef int note_taken(Expander self, Heap* picks) except -1 nogil:
    """Steer later groups off these tokens (Vijayakumar et al., 2016); give back the true scores."""
    cdef Candidate* pick
    cdef Py_ssize_t index
    self.tables.make_room(picks.size)
    for index in range(picks.size):
        pick = &picks.items[index]
        pick.score = score_of(
            &self.step.scoring, self.step.norm, pick.total, self.hypotheses.repeats_after(pick)
        )
        if not holds(self.beam.rules.stopping.eos, pick.token):
            self.tables.add(&self.taken, pick.token, 1)
    return 0
