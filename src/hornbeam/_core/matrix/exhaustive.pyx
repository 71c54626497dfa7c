"""The true k best sequences, by branch and bound in lexicographic order.

A sequence is known by its place in that order, which the heap takes as its token and so breaks
ties by. Whatever comes later loses a tie, so a branch that can only equal the worst kept is cut.
But first, ties go by the sum of the probabilities that the floor hid, which is the heap's value.
"""

cimport cython
from libc.math cimport INFINITY, pow
from libc.stdint cimport INT32_MAX, int32_t

from hornbeam._core.search.heap cimport Candidate, Heap, admits, push, sort
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.results cimport hypothesis, list_of
from hornbeam._core.base.rows cimport PROBS, Rows
from hornbeam._core.search.scoring cimport Scoring, norm_at, score_of, scoring_from
from hornbeam._core.base.worker cimport Worker

# What a token adds to a sequence, or the sum of that.
cdef struct Worth:
    double log_prob
    double hidden  # the probability, if it is not above the floor

# The sequence in hand, at one position.
cdef struct Level:
    Worth best  # no token of the row has more of either
    Worth total  # of the tokens before
    int32_t repeats, place


@cython.final
cdef class Exhaustive(Worker):
    cdef object result_type
    cdef Py_ssize_t k
    cdef Scoring scoring
    cdef double norm
    cdef Heap heap
    cdef Worth* table  # of all rows but the first, whose tokens are each needed once
    cdef Level* levels
    cdef int32_t* tokens
    cdef int32_t* uses

    def __init__(self, scores, result_type, double floor, Py_ssize_t k, scoring):
        self.rows, self.result_type = Rows(scores), result_type
        self.ranker = Ranker(floor if self.rows.kind == PROBS else -INFINITY)
        self.k, self.scoring = k, scoring_from(scoring)

    def solve(self, Py_ssize_t item):
        self.rows.open(item)
        if not self.rows.length:
            return []
        cdef Py_ssize_t sequences = (<object>self.rows.width) ** (<object>self.rows.length)
        self.heap.size, self.heap.capacity = 0, min(self.k, sequences)
        self.run(self.estimate_work())
        return [self.spell(&self.heap.items[rank]) for rank in range(self.heap.size)]

    cdef double estimate_work(self) noexcept:
        return pow(self.rows.width, self.rows.length) + 50 * self.rows.length

    cdef spell(self, const Candidate* found):
        cdef Py_ssize_t position, place = found.token
        self.spend(200 + 20 * self.rows.length)
        for position in range(self.rows.length - 1, -1, -1):
            self.tokens[position] = <int32_t>(place % self.rows.width)
            place //= self.rows.width
        return hypothesis(self.result_type, list_of(self.tokens, self.rows.length), found.score)

    cdef int search(self) except -1 nogil:
        cdef Py_ssize_t token
        cdef double value, hopeless = -INFINITY
        self.prepare()
        for token in range(self.rows.width):
            value = self.ranker.value_of(token)
            if value > hopeless and not self.explore(<int32_t>token, self.worth_of(value)):
                hopeless = value
        sort(&self.heap)
        return 0

    cdef inline Worth worth_of(self, double value) noexcept nogil:
        return Worth(self.ranker.log_prob(value), value if value <= self.ranker.floor else 0)

    cdef int prepare(self) except -1 nogil:
        """Tabulate the rows, and leave the ranker at the first."""
        cdef Py_ssize_t length = self.rows.length, width = self.rows.width, row, token
        cdef Worth worth
        self.reserve(&self.heap.items, self.heap.capacity * sizeof(Candidate))
        self.reserve(&self.table, (length - 1) * width * sizeof(Worth))
        self.reserve_zeroed(&self.levels, length * sizeof(Level))
        self.reserve(&self.tokens, length * sizeof(int32_t))
        self.reserve_zeroed(&self.uses, (width if length > 1 else 1) * sizeof(int32_t))
        self.norm = norm_at(&self.scoring, length)
        for row in range(length):
            self.read(row)
            self.levels[row].best = self.worth_of(self.ranker.peak)
            if row:
                for token in range(width):
                    worth = self.worth_of(self.ranker.value_of(token))
                    self.table[(row - 1) * width + token] = worth
                    self.levels[row].best.hidden = max(self.levels[row].best.hidden, worth.hidden)
        return self.read(0) if length > 1 else 0

    cdef int explore(self, int32_t first, Worth worth) except -1 nogil:
        """Try every sequence that starts with `first`. Return False if none could have entered."""
        cdef Py_ssize_t width = self.rows.width, last = self.rows.length - 1, depth = 1
        cdef Level* level
        cdef int32_t token
        cdef Level reached = Level(Worth(0, 0), plus(Worth(0, 0), worth), 0, first)
        if not self.is_promising(&reached, 0):
            return False
        if not last:
            return True
        self.enter(0, first, &reached)
        while depth:
            level, token = &self.levels[depth], self.tokens[depth] + 1
            if token == width:
                depth -= 1
                self.uses[self.tokens[depth]] -= 1
                continue
            self.tokens[depth] = token
            reached.total = plus(level.total, self.table[(depth - 1) * width + token])
            reached.repeats = level.repeats + (self.uses[token] == 1)
            reached.place = <int32_t>(level.place * width + token)
            if self.is_promising(&reached, depth) and depth < last:
                self.enter(depth, token, &reached)
                depth += 1
        return True

    cdef inline void enter(self, Py_ssize_t depth, int32_t token, Level* reached) noexcept nogil:
        self.tokens[depth], self.tokens[depth + 1] = token, -1
        self.uses[token] += 1
        reached.best = self.levels[depth + 1].best
        self.levels[depth + 1] = reached[0]

    cdef inline int is_promising(self, const Level* reached, Py_ssize_t depth) except -1 nogil:
        """Whether the heap could take a sequence that starts so. A whole one is handed to it."""
        cdef Py_ssize_t row, left = self.rows.length - 1 - depth, repeats = reached.repeats
        cdef bint full = self.heap.size == self.heap.capacity
        cdef Worth total = reached.total
        self.spend(10)
        if full:  # summed in the order of a real sequence, so that rounding cannot pass the bound
            for row in range(depth + 1, self.rows.length):
                total = plus(total, self.levels[row].best)
        if self.scoring.lambda_cov < 0:
            repeats += left
        cdef double score = score_of(&self.scoring, self.norm, total.log_prob, repeats)
        # A branch is given the last place of all, as it comes after every sequence in the heap.
        cdef Candidate bound = Candidate(
            score, total.hidden, total.log_prob, 0, 0, INT32_MAX if left else reached.place
        )
        if score == -INFINITY or not admits(&self.heap, &bound):
            return False
        if not left:
            self.spend(200)
            push(&self.heap, &bound)
        return True


cdef inline Worth plus(Worth a, Worth b) noexcept nogil:
    return Worth(a.log_prob + b.log_prob, a.hidden + b.hidden)
