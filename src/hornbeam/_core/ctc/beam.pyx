"""CTC prefix beam search (Hannun et al., 2014).

A prefix is known by a 128-bit fingerprint of its tokens, so one that is pruned and comes back is
still recognised as the parent of its children. The history holds alignments rather than prefixes:
a node is a token starting at a frame, which can be told from the node's place.
"""

cimport cython
from libc.math cimport INFINITY, exp, log1p
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from hornbeam._core.search.heap cimport Candidate, Heap, beats, merge, offer, sort
from hornbeam._core.search.history cimport START, History
from hornbeam._core.base.hashing cimport split_mix
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.results cimport list_of
from hornbeam._core.base.rows cimport PROBS, Rows
from hornbeam._core.base.bisect cimport place_of
from hornbeam._core.base.worker cimport Worker

cdef enum:
    NONE = -1
    SHORT_RUN = 128  # a run this many times shorter than the ranking waits for more to merge

cdef struct Fingerprint:
    uint64_t low, high

# Some alignments of a prefix: their summed log-probability, and the node of a likely one.
cdef struct Mass:
    double log_prob
    int32_t node
    bint starts_now  # the last token has yet to be appended to that node

cdef struct Endings:
    Mass in_blank, in_token

cdef struct Prefix:
    Fingerprint own, of_parent
    Mass in_blank, in_token  # by what the alignments end in
    double total
    int32_t last
    int32_t parent  # its rank in the beam, for one frame
    bint has_child  # in the beam


cdef inline Fingerprint followed_by(Fingerprint before, int32_t token) noexcept nogil:
    return Fingerprint(split_mix(before.low, token), split_mix(before.high, before.low + token))


cdef inline double log_add(double a, double b) noexcept nogil:
    cdef double high = max(a, b), low = min(a, b)
    return high if low == -INFINITY else high + log1p(exp(low - high))


cdef inline int32_t likely_node(const Prefix* prefix) noexcept nogil:
    if prefix.in_token.log_prob > prefix.in_blank.log_prob:
        return prefix.in_token.node
    return prefix.in_blank.node


cdef inline Mass extension(const Prefix* prefix, int32_t token, double log_prob) noexcept nogil:
    """What passes from a prefix to the one that is longer by `token`.

    All mass that enters a prefix comes through here, so this is where a prefix scorer would add its
    term. The bound in `offer_extensions` holds as long as that term is at most 0.
    """
    if token == prefix.last:  # without a blank between them, the two would merge
        return Mass(prefix.in_blank.log_prob + log_prob, prefix.in_blank.node, True)
    return Mass(prefix.total + log_prob, likely_node(prefix), True)


@cython.final
cdef class CtcBeam(Worker):
    cdef object result_type
    cdef Py_ssize_t k, n_best, given_blank, blank, size, places
    cdef double prune
    cdef double least  # the lowest log-probability that counts in this frame
    cdef double faint  # values below it are surely pruned, so they need no logarithm
    cdef double to_faint  # from a frame's peak: a term, or for probabilities a factor
    cdef double of_blank, of_token
    cdef double best  # of this frame's candidates so far
    cdef Prefix* prefixes  # the memory of the next two
    cdef Prefix* beam
    cdef Prefix* spare
    cdef Endings* stayed  # of each prefix of the beam after this frame, if it gains no token
    cdef int32_t* index  # an open hash table of the beam
    # Each token offers a run of candidates that is nearly in order, so those are merged.
    cdef Heap ranking, offers
    cdef Candidate* candidates  # their memory
    cdef History history
    cdef int32_t* first_nodes  # by frame
    cdef int32_t* frames

    def __init__(self, scores, result_type, options):
        self.rows, self.ranker, self.history = Rows(scores), Ranker(), History()
        self.k, self.n_best, self.given_blank, self.prune = options
        self.result_type = result_type
        self.to_faint = -1.001 * self.prune - 0.001  # a little further, so no rounding matters
        if self.rows.kind == PROBS:
            self.to_faint = exp(self.to_faint)
        self.reserve(&self.prefixes, 2 * self.k * sizeof(Prefix))
        self.beam, self.spare = self.prefixes, self.prefixes + self.k
        self.reserve(&self.stayed, self.k * sizeof(Endings))
        self.reserve(&self.index, 16 * self.k * sizeof(int32_t))
        self.reserve(&self.candidates, 2 * self.k * sizeof(Candidate))
        self.ranking = Heap(self.candidates, 0, self.k)
        self.offers = Heap(self.candidates + self.k, 0, self.k)

    def solve(self, Py_ssize_t item):
        self.rows.open(item)
        self.blank = self.rows.column(self.given_blank)
        self.run(self.rows.length * (100 + 0.25 * self.rows.width + 10 * self.k))
        return [self.transcript(&self.beam[rank]) for rank in range(min(self.size, self.n_best))]

    cdef transcript(self, const Prefix* prefix):
        cdef int32_t node = likely_node(prefix)
        cdef Py_ssize_t first = self.rows.length, frame = self.rows.length
        while node != START:
            first -= 1
            frame = place_of(self.first_nodes, frame, node)
            self.frames[first] = <int32_t>frame
            node = self.history.nodes[node].parent
            self.spend(50)
        cdef Py_ssize_t length = self.rows.length - first
        tokens = self.history.paths(likely_node(prefix), 1, length)[0]
        return self.result_type(tokens, prefix.total, list_of(self.frames + first, length))

    cdef int search(self) except -1 nogil:
        cdef Py_ssize_t frame
        self.start()
        for frame in range(self.rows.length):
            self.first_nodes[frame] = <int32_t>self.history.size
            self.read(frame)
            self.spend(50 * self.size)
            if not self.size:
                continue  # the rest is still checked
            self.open_frame()
            if self.next_token():
                self.expand()
                self.advance()
            else:
                self.pass_blank()
        return 0

    cdef int start(self) except -1 nogil:
        self.reserve(&self.first_nodes, self.rows.length * sizeof(int32_t))
        self.reserve(&self.frames, self.rows.length * sizeof(int32_t))
        memset(self.beam, 0, sizeof(Prefix))
        self.beam.in_blank = Mass(0, START, False)
        self.beam.in_token = Mass(-INFINITY, START, False)
        self.beam.own, self.beam.last = Fingerprint(1, 1), NONE
        self.size, self.history.size = 1, 0
        return 0

    cdef inline void open_frame(self) noexcept nogil:
        cdef double peak = self.ranker.descend(NULL)
        self.least = self.ranker.log_prob(peak) - self.prune
        self.faint = peak * self.to_faint if self.rows.kind == PROBS else peak + self.to_faint
        self.of_blank = self.counted(self.ranker.value_of(self.blank))

    cdef inline double counted(self, double value) noexcept nogil:
        """A value's log-probability, or -inf if it is pruned."""
        cdef double log_prob = -INFINITY if value < self.faint else self.ranker.log_prob(value)
        return log_prob if log_prob >= self.least else -INFINITY

    cdef bint next_token(self) noexcept nogil:
        """Move the ranker to the next token that counts and is not the blank."""
        while self.ranker.upcoming() >= self.faint and self.ranker.next():
            if self.ranker.token != self.blank:
                self.of_token = self.counted(self.ranker.value)
                return self.of_token > -INFINITY
        return False

    cdef void pass_blank(self) noexcept nogil:
        """Most frames offer nothing but the blank, which leaves the beam in order."""
        cdef Prefix* prefix
        cdef Py_ssize_t rank
        for rank in range(self.size):
            prefix = &self.beam[rank]
            prefix.total += self.of_blank
            prefix.in_blank = Mass(prefix.total, likely_node(prefix), False)
            prefix.in_token.log_prob = -INFINITY
        self.best = self.beam[0].total
        while self.size and not self.is_within_margin(self.beam[self.size - 1].total):
            self.size -= 1

    cdef inline bint is_within_margin(self, double total) noexcept nogil:
        return total >= self.best - self.prune and total > -INFINITY

    cdef int expand(self) except -1 nogil:
        """Rank the best prefixes after this frame."""
        self.ranking.size, self.best = 0, -INFINITY
        self.link_parents()
        self.offer_stays()
        while self.offer_extensions() and self.next_token():
            self.spend(50 + 20 * self.size)
        self.end_run()
        return 0

    cdef void link_parents(self) noexcept nogil:
        cdef int32_t rank, parent
        self.places = 4
        while self.places < 8 * self.size:
            self.places *= 2
        memset(self.index, NONE, self.places * sizeof(int32_t))
        for rank in range(<int32_t>self.size):
            self.place_for(self.beam[rank].own)[0] = rank
            self.beam[rank].has_child = False
        for rank in range(<int32_t>self.size):
            self.beam[rank].parent = parent = self.place_for(self.beam[rank].of_parent)[0]
            if parent != NONE:
                self.beam[parent].has_child = True

    cdef inline int32_t* place_for(self, Fingerprint wanted) noexcept nogil:
        cdef Py_ssize_t place = wanted.low & (self.places - 1)
        cdef const Fingerprint* found
        while self.index[place] != NONE:
            found = &self.beam[self.index[place]].own
            if found.low == wanted.low and found.high == wanted.high:
                break
            place = (place + 1) & (self.places - 1)
        return &self.index[place]

    cdef inline bint holds_child(self, const Prefix* prefix, int32_t token) noexcept nogil:
        return prefix.has_child and self.place_for(followed_by(prefix.own, token))[0] != NONE

    cdef void offer_stays(self) noexcept nogil:
        """A prefix stays through a blank or its last token, and gains what its parent passes on."""
        cdef double of_last = -INFINITY, summed
        cdef int32_t rank, last = NONE
        cdef const Prefix* prefix
        cdef Endings* stay
        cdef Mass gained
        for rank in range(<int32_t>self.size):
            prefix, stay = &self.beam[rank], &self.stayed[rank]
            if prefix.last != last:
                last = prefix.last
                of_last = -INFINITY if last == NONE else self.counted(self.ranker.value_of(last))
            stay.in_blank = Mass(prefix.total + self.of_blank, likely_node(prefix), False)
            stay.in_token = Mass(prefix.in_token.log_prob + of_last, prefix.in_token.node, False)
            if prefix.parent != NONE and of_last > -INFINITY:
                gained = extension(&self.beam[prefix.parent], last, of_last)
                summed = log_add(stay.in_token.log_prob, gained.log_prob)
                if gained.log_prob > stay.in_token.log_prob:
                    stay.in_token = gained
                stay.in_token.log_prob = summed
        for rank in range(<int32_t>self.size):
            stay = &self.stayed[rank]
            summed = log_add(stay.in_blank.log_prob, stay.in_token.log_prob)
            self.consider(Candidate(summed, INFINITY, 0, 0, rank, NONE))
        self.end_run()

    cdef bint offer_extensions(self) noexcept nogil:
        """Extend prefixes by the ranker's token. Return False if not even the best one could be."""
        cdef int32_t rank, token = self.ranker.token
        cdef double log_prob = self.of_token
        cdef Candidate next = Candidate(0, self.ranker.value, 0, log_prob, 0, token)
        cdef bint hopeful = False
        for rank in range(<int32_t>self.size):
            next.parent, next.score = rank, self.beam[rank].total + log_prob
            if not self.could_enter(&next):
                break
            hopeful = True
            if not self.holds_child(&self.beam[rank], token):  # which has had this already
                next.score = extension(&self.beam[rank], token, log_prob).log_prob
                self.consider(next)
        if self.offers.size * SHORT_RUN > self.ranking.size:
            self.end_run()
        return hopeful

    cdef inline bint could_enter(self, const Candidate* candidate) noexcept nogil:
        return self.is_within_margin(candidate.score) and (
            self.ranking.size < self.ranking.capacity
            or beats(candidate, &self.ranking.items[self.ranking.size - 1])
        )

    cdef inline void consider(self, Candidate candidate) noexcept nogil:
        if self.could_enter(&candidate):
            self.best = max(self.best, candidate.score)
            offer(&self.offers, &candidate)

    cdef inline void end_run(self) noexcept nogil:
        sort(&self.offers)
        if self.ranking.size:
            merge(&self.ranking, &self.offers)
        else:
            self.ranking, self.offers = self.offers, self.ranking
        self.offers.size = 0

    cdef int advance(self) except -1 nogil:
        """Make the ranked candidates the beam."""
        cdef const Candidate* pick
        cdef Prefix* prefix
        self.history.make_room(self.ranking.size)
        self.size = 0
        while self.size < self.ranking.size:
            pick, prefix = &self.ranking.items[self.size], &self.spare[self.size]
            if not self.is_within_margin(pick.score):
                break
            if pick.token == NONE:
                keep(prefix, &self.beam[pick.parent], &self.stayed[pick.parent], pick.score)
            else:
                extend(prefix, &self.beam[pick.parent], pick)
            if prefix.in_token.starts_now:
                prefix.in_token.node = self.history.append(prefix.in_token.node, prefix.last)
                prefix.in_token.starts_now = False
            self.size += 1
        self.beam, self.spare = self.spare, self.beam
        return 0


cdef inline void keep(
    Prefix* prefix, const Prefix* before, const Endings* endings, double total
) noexcept nogil:
    prefix.own, prefix.of_parent, prefix.last = before.own, before.of_parent, before.last
    prefix.in_blank, prefix.in_token, prefix.total = endings.in_blank, endings.in_token, total


cdef inline void extend(Prefix* child, const Prefix* parent, const Candidate* pick) noexcept nogil:
    child.of_parent, child.last, child.total = parent.own, pick.token, pick.score
    child.own = followed_by(parent.own, pick.token)
    child.in_blank = Mass(-INFINITY, START, False)
    child.in_token = extension(parent, pick.token, pick.log_prob)
