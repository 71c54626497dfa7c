"""Beam search over a matrix.

All hypotheses share a row, so its tokens are offered to them best first, and a hypothesis drops out
once not even the kindest coverage term could get its next token into the heap.

Tokens that are known to get the harsher term in every hypothesis are "plain", and are ranked apart
from the "hopeful" rest. Otherwise rows that keep favouring the same tokens would have to step over
all that were used so far, each time.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from hornbeam._core.search.hypothesis cimport Hypothesis, count_token, fork
from hornbeam._core.base.bits cimport clear_bit, mask_bytes, set_bit
from hornbeam._core.search.counts cimport Counts
from hornbeam._core.search.heap cimport Candidate, Heap, admits, push, sort
from hornbeam._core.search.history cimport START, History
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.results cimport hypothesis
from hornbeam._core.base.rows cimport PROBS, Rows
from hornbeam._core.search.scoring cimport Scoring, norm_at, score_of, scoring_from, would_repeat
from hornbeam._core.base.worker cimport Worker


cdef struct Tie:
    int32_t token
    bint helped  # some hypothesis gave it the kinder coverage term


@cython.final
cdef class MatrixBeam(Worker):
    cdef object result_type
    cdef Py_ssize_t k, size
    cdef Scoring scoring
    cdef double norm
    cdef Hypothesis* beam
    cdef Hypothesis* spare
    cdef int32_t* contenders
    cdef Tie* ties
    cdef Py_ssize_t tie_count
    cdef Heap heap
    cdef Counts counts
    cdef History history
    cdef uint64_t* hopeful
    cdef uint64_t* plain
    cdef int32_t* demoted
    cdef Py_ssize_t demotions

    def __init__(self, scores, result_type, double floor, Py_ssize_t k, scoring):
        self.rows, self.result_type = Rows(scores), result_type
        self.ranker = Ranker(floor if self.rows.kind == PROBS else -INFINITY)
        self.counts, self.history = Counts(), History()
        self.k, self.scoring = k, scoring_from(scoring)

    def solve(self, Py_ssize_t item):
        self.rows.open(item)
        if not self.rows.length:
            return []
        self.run(self.estimate_work())
        if not self.size:
            return []
        cdef list paths = self.history.paths(self.beam[0].node, self.size, self.rows.length)
        return [
            hypothesis(self.result_type, paths[rank], self.beam[rank].score)
            for rank in range(self.size)
        ]

    cdef double estimate_work(self) noexcept:
        return self.rows.length * (0.1 * self.rows.width + 30 * self.k)

    cdef int search(self) except -1 nogil:
        cdef Py_ssize_t row
        self.start()
        for row in range(self.rows.length):
            self.read(row)
            self.norm = norm_at(&self.scoring, row + 1)
            self.expand()
            self.advance()
        return 0

    cdef int start(self) except -1 nogil:
        cdef size_t size = mask_bytes(self.rows.width)
        self.reserve(&self.hopeful, size)
        self.reserve(&self.plain, size)
        memset(self.hopeful, 0xFF if self.scoring.lambda_cov >= 0 else 0, size)
        memset(self.plain, 0 if self.scoring.lambda_cov >= 0 else 0xFF, size)
        self.counts.clear(self.rows.width)
        self.history.size = self.heap.capacity = 0
        self.reserve(&self.beam, sizeof(Hypothesis))
        self.beam[0], self.size = Hypothesis(0, 0, START, 0, 0), 1
        return 0

    cdef int expand(self) except -1 nogil:
        """Fill the heap with the best extensions of the beam."""
        cdef Py_ssize_t index, width = max(1, min(self.k, self.size * self.rows.width))
        if width > self.heap.capacity:
            self.reserve(&self.heap.items, width * sizeof(Candidate))
            self.reserve(&self.beam, width * sizeof(Hypothesis))
            self.reserve(&self.spare, width * sizeof(Hypothesis))
            self.reserve(&self.contenders, width * sizeof(int32_t))
            self.reserve(&self.ties, width * sizeof(Tie))
            self.heap.capacity = width
        self.heap.size = self.demotions = 0
        self.offer_tokens(True)
        if self.scoring.lambda_cov:
            self.offer_tokens(False)
        for index in range(self.demotions):
            clear_bit(self.hopeful, self.demoted[index])
            set_bit(self.plain, self.demoted[index])
        sort(&self.heap)
        return 0

    cdef int offer_tokens(self, bint hopeful) except -1 nogil:
        # Whether a token of this group repeats, in the best case.
        cdef bint best_case = hopeful == (self.scoring.lambda_cov < 0)
        cdef Py_ssize_t index, count, left = 0
        cdef Candidate next
        next.token, next.value = 0, self.ranker.peak
        next.log_prob = self.ranker.log_prob(next.value)
        for index in range(self.size):
            self.contenders[left] = <int32_t>index
            left += self.could_enter(&next, <int32_t>index, best_case)
        if left:
            self.ranker.descend(self.hopeful if hopeful else self.plain)
        while left and self.next_ties():
            next.value = self.ranker.value
            next.log_prob = self.ranker.log_prob(next.value)
            count, left = left, 0
            for index in range(count):
                next.token = self.ties[0].token
                if not self.could_enter(&next, self.contenders[index], best_case):
                    continue
                self.contenders[left] = next.parent
                left += 1
                self.offer(&next, self.ties, best_case)
                if self.tie_count > 1:
                    self.offer_other_ties(&next, best_case)
            self.spend(50 + 50 * (count + left * self.tie_count))
            if hopeful and left:
                for index in range(self.tie_count):
                    if not self.ties[index].helped:
                        self.demote_if_plain(self.ties[index].token, best_case)
        return 0

    cdef inline bint next_ties(self) noexcept nogil:
        """Take the ranker's next token, and some of those that equal it."""
        self.tie_count = 0
        while self.tie_count < self.heap.capacity and self.ranker.next():
            self.ties[self.tie_count] = Tie(self.ranker.token, False)
            self.tie_count += 1
            if self.ranker.upcoming() != self.ranker.value:
                break
        return self.tie_count != 0

    cdef inline bint offer(self, Candidate* next, Tie* tie, bint best_case) noexcept nogil:
        """Given a candidate that could enter in the best case, return whether it did."""
        cdef bint helped = self.repeats_in(next.parent, tie.token) == best_case
        tie.helped |= helped
        if not helped and not self.could_enter(next, next.parent, not best_case):
            return False
        push(&self.heap, next)
        return True

    cdef void offer_other_ties(self, Candidate* next, bint best_case) noexcept nogil:
        """A parent takes its ties together, as it wins them over the next parent's."""
        cdef bint worst_case_fits = True
        cdef Py_ssize_t index
        cdef int32_t token, table = self.beam[next.parent].counts
        for index in range(1, self.tie_count):
            token = self.ties[index].token
            if worst_case_fits or would_repeat(self.counts.get(table, token)) == best_case:
                next.token = token
                if not self.could_enter(next, next.parent, best_case):
                    return
                worst_case_fits &= self.offer(next, &self.ties[index], best_case)

    cdef inline bint could_enter(
        self, Candidate* next, int32_t parent, bint repeats
    ) noexcept nogil:
        """Score a token as an extension of `parent`, and return whether the heap would take it."""
        cdef const Hypothesis* source = &self.beam[parent]
        next.parent, next.total = parent, source.total + next.log_prob
        next.score = score_of(&self.scoring, self.norm, next.total, source.repeats + repeats)
        return admits(&self.heap, next) and next.score > -INFINITY

    cdef inline bint repeats_in(self, Py_ssize_t rank, int32_t token) noexcept nogil:
        return would_repeat(self.counts.get(self.beam[rank].counts, token))

    cdef int demote_if_plain(self, int32_t token, bint best_case) except -1 nogil:
        cdef Py_ssize_t rank
        for rank in range(self.size):
            if self.repeats_in(rank, token) == best_case:
                return 0
        self.reserve(&self.demoted, (self.demotions + 1) * sizeof(int32_t))
        self.demoted[self.demotions] = token
        self.demotions += 1
        return 0

    cdef int advance(self) except -1 nogil:
        """Make the candidates in the heap the beam."""
        cdef Py_ssize_t rank
        cdef const Candidate* picks = self.heap.items
        self.history.make_room(self.heap.size)
        self.counts.make_room(self.heap.size)
        for rank in range(self.heap.size):
            self.spare[rank] = fork(self.history, &self.beam[picks[rank].parent], &picks[rank])
            self.counts.share(self.spare[rank].counts)
        for rank in range(self.size):
            self.counts.drop(self.beam[rank].counts)
        self.size = self.heap.size
        for rank in range(self.size):
            self.beam[rank] = self.spare[rank]
            if self.scoring.lambda_cov:
                count_token(self.counts, &self.beam[rank], picks[rank].token)
                set_bit(self.hopeful, picks[rank].token)
                clear_bit(self.plain, picks[rank].token)
        return 0
