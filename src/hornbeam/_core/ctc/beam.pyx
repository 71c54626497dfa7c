"""CTC prefix beam search (Hannun et al., 2014), as begin, feed and finish.

Without a scorer, a prefix is a list of tokens. With one it is a text and its last token, and is
ranked by its log-probability plus the scorer's outlook.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.string cimport memset

from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.rows cimport Rows
from hornbeam._core.ctc.alignments cimport START
from hornbeam._core.ctc.collection cimport collect
from hornbeam._core.ctc.frame cimport Emission
from hornbeam._core.ctc.prefix cimport (
    NONE,
    Fingerprint,
    Mass,
    add,
    extendable,
    followed_by,
    is_same,
    no_mass,
    scaled,
    sum_up,
)
from hornbeam._core.ctc.recombination cimport drop_unfinished, recombine
from hornbeam._core.search.heap cimport beats, merge, offer, sort

cdef enum:
    SHORT_RUN = 128  # a run this many times shorter than the ranking waits for more to merge
    PLACES_EACH = 8  # in a hash table, for each prefix; at least, and less than twice that
    PATIENCE = 8  # with a word that is not being completed, in margins


@cython.final
cdef class CtcBeam(Worker):
    """`make_result` is given tokens, score, frames and ends, and then what is known besides."""

    def __init__(self, scores, make_result, options, Scorer scorer=None):
        self.rows, self.ranker, self.alignments = Rows(scores), Ranker(), Alignments()
        self.k, self.n_best, self.given_blank, self.prune = options
        self.make_result, self.scorer = make_result, scorer
        self.drops_beaten = self.n_best == 1 and self.prune < INFINITY
        # A scorer can raise almost any token into the beam, so sorting them would spare few.
        self.frame = Frame(self.ranker, self.prune, scorer and scorer.forbids, scorer is None)
        cdef Py_ssize_t room = self.k + SPARED
        cdef Py_ssize_t state_size = 0 if scorer is None else scorer.state_size
        self.reserve(&self.prefixes, 2 * room * sizeof(Prefix))
        self.reserve(&self.states, (2 * room + 1) * state_size)
        self.reserve(&self.stayed, room * sizeof(Endings))
        self.reserve(&self.by_text, 3 * PLACES_EACH * room * sizeof(int32_t))
        self.reserve(&self.candidates, 2 * room * sizeof(Candidate))
        self.beam = Beam(self.prefixes, self.states, 0, 0, 0)
        self.spare = Beam(self.prefixes + room, self.states + room * state_size, 0, 0, 0)
        self.trial = <State*>(self.states + 2 * room * state_size)
        self.ranking = Heap(self.candidates, 0, self.k)
        self.offers = Heap(self.candidates + room, 0, self.k)

    def solve(self, Py_ssize_t item):
        self.rows.open(item)
        self.begin()
        self.feed()
        return self.finish()

    cdef void begin(self) noexcept nogil:
        cdef Prefix* empty = self.beam.prefixes
        memset(empty, 0, sizeof(Prefix))
        empty.mass = Endings(Mass(0, 0, START), no_mass(), Mass(0, 0, START))
        empty.own, empty.last = Fingerprint(1, 1), NONE
        if self.scorer is not None:
            empty.state = <State*>self.beam.states
            self.scorer.start(empty.state)
            empty.own, empty.outlook = empty.state.text, empty.state.outlook
        self.beam.size, self.beam.frames, self.beam.stalled = 1, 0, 0
        self.alignments.clear()

    cdef int feed(self) except -1:
        """Go on through the item that `rows` is open at."""
        self.frame.blank = <int32_t>self.rows.column(self.given_blank)
        return self.run(self.estimate_work())

    cdef double estimate_work(self) noexcept:
        return self.rows.length * (100 + 0.25 * self.rows.width + 10 * self.k)

    cdef int search(self) except -1 nogil:
        cdef Py_ssize_t row
        for row in range(self.rows.length):
            self.spend(50 + 0.25 * self.rows.width + 50 * self.beam.size)
            self.frame.read(self.rows, row)
            if self.beam.size:  # if not, the rest is still checked
                step(self)
            self.beam.frames += 1
        return 0

    cdef list finish(self):
        cdef Py_ssize_t rank
        cdef Prefix* prefix
        cdef Candidate candidate
        if self.scorer is not None:
            end_texts(self)
        self.ranking.size = 0
        for rank in range(self.beam.size):
            prefix = &self.beam.prefixes[rank]
            candidate = Candidate(score_of(prefix), 0, 0, 0, <int32_t>rank, NONE)
            if candidate.score > -INFINITY:
                offer(&self.ranking, &candidate)
        sort(&self.ranking)
        return [
            result(self, &self.beam.prefixes[self.ranking.items[rank].parent])
            for rank in range(min(self.ranking.size, self.n_best))
        ]


cdef result(CtcBeam self, const Prefix* prefix):
    cdef Mass total = prefix.mass.total
    tokens, frames, ends = self.alignments.read(total.run, self.beam.frames, self.frame.blank)
    self.spend(200 * len(tokens))
    if self.scorer is not None:
        besides = self.scorer.describe(prefix.state)
    else:  # the `[]` of a ragged batch has no columns to check labels against
        besides = (None, self.rows.width, self.frame.blank) if self.rows.width else ()
    return self.make_result(tokens, total.log_prob, frames, ends, *besides)


cdef void end_texts(CtcBeam self) noexcept nogil:
    """Score each prefix as a whole text, and sum those that are then the same."""
    cdef Py_ssize_t rank
    cdef Prefix* prefix
    for rank in range(self.beam.size):
        prefix = &self.beam.prefixes[rank]
        self.scorer.finish(prefix.state)
        prefix.own, prefix.outlook = prefix.state.text, prefix.state.outlook
        prefix.mass.in_blank, prefix.mass.in_token = prefix.mass.total, no_mass()
    merge_prefixes(self, False)


cdef inline double score_of(const Prefix* prefix) noexcept nogil:
    return prefix.mass.total.log_prob + prefix.outlook


cdef inline int step(CtcBeam self) except -1 nogil:
    cdef bint is_scored = self.scorer is not None
    if self.alignments.size > self.alignments.crowded:
        collect(self.alignments, &self.beam, &self.saved)
    self.alignments.make_room(2 * self.beam.size + self.k + SPARED)
    if not self.frame.next():
        pass_blank(self)
        return 0
    expand(self, is_scored)
    advance(self, is_scored)
    if is_scored:
        merge_prefixes(self, self.drops_beaten)
        if self.beam.stalled > PATIENCE * self.prune:
            drop_unfinished(&self.beam)
    return 0


cdef inline int expand(CtcBeam self, bint is_scored) except -1 nogil:
    """Rank the candidates for the beam after this frame."""
    self.ranking.size, self.best, self.floor = 0, -INFINITY, -DBL_MAX
    self.surest.score = self.finisher.score = -INFINITY
    offer_stays(self, is_scored)
    while offer_extensions(self, is_scored) and self.frame.next():
        self.spend(50 + 20 * self.beam.size)
    end_run(self)
    return 0


cdef void pass_blank(CtcBeam self) noexcept nogil:
    """Many frames offer nothing but the blank, which leaves the beam in order."""
    cdef Prefix* prefixes = self.beam.prefixes
    cdef Py_ssize_t rank, size = self.beam.size
    cdef Endings* mass
    for rank in range(size):
        mass = &prefixes[rank].mass
        mass.total = through_blank(self, mass)
        mass.in_blank, mass.in_token = mass.total, no_mass()
    cdef double floor = -DBL_MAX
    if self.scorer is None:  # rounding may have moved the margin
        floor = max(floor, score_of(prefixes) - self.prune)
    while size and score_of(&prefixes[size - 1]) < floor:
        size -= 1
    self.beam.size = size


cdef inline Mass through_blank(CtcBeam self, const Endings* before) noexcept nogil:
    cdef Mass mass = scaled(&before.total, self.frame.of_blank)
    if mass.run != before.in_blank.run:
        mass.run = self.alignments.append(mass.run, self.frame.blank, self.beam.frames)
    return mass


cdef inline Mass through_token(
    CtcBeam self, const Prefix* parent, int32_t token, double log_prob
) noexcept nogil:
    cdef Mass mass = scaled(extendable(parent, token), log_prob)
    mass.run = self.alignments.append(mass.run, token, self.beam.frames)
    return mass


cdef inline void offer_stays(CtcBeam self, bint is_scored) noexcept nogil:
    """A prefix stays through a blank or its last token, and gains what its parent passes on."""
    cdef bint has_blank = self.frame.of_blank > -INFINITY
    cdef Candidate next = Candidate(0, INFINITY, 0, 0, 0, NONE)  # staying wins a tie
    cdef Prefix* prefix = self.beam.prefixes
    cdef Endings* stay = self.stayed
    cdef double of_last
    cdef Mass gained
    cdef int32_t rank
    self.places = 0
    for rank in range(<int32_t>self.beam.size):
        prefix.passed = NONE
        of_last = -INFINITY if prefix.last == NONE else self.frame.of_token(prefix.last)
        if has_blank or of_last > -INFINITY:
            stay.in_blank = through_blank(self, &prefix.mass) if has_blank else no_mass()
            if of_last == -INFINITY:
                stay.in_token, stay.total = no_mass(), stay.in_blank
            else:
                stay.in_token = scaled(&prefix.mass.in_token, of_last)
                if link_to_parent(self, prefix, rank):
                    gained = through_token(self, prefix.parent, prefix.last, of_last)
                    add(&stay.in_token, &gained, is_scored)
                sum_up(stay, is_scored)
            next.parent, next.total = rank, stay.total.log_prob
            next.score = next.total + prefix.outlook if is_scored else next.total
            consider(self, next, prefix.state, is_scored)
        prefix, stay = prefix + 1, stay + 1
    end_run(self)


cdef inline bint link_to_parent(CtcBeam self, Prefix* heir, int32_t rank) noexcept nogil:
    """Return False if the parent is not in the beam."""
    cdef Prefix* prefixes = self.beam.prefixes
    cdef Py_ssize_t other
    if not self.places:
        clear_tables(self)
        for other in range(self.beam.size - 1, -1, -1):
            place_for(self, &prefixes[other].own)[0] = <int32_t>other
    other = place_for(self, &heir.of_parent)[0]
    if other == NONE:
        return False
    heir.parent, heir.next_heir = &prefixes[other], first_heir(self, heir.last)[0]
    first_heir(self, heir.last)[0] = rank
    return True


cdef inline void clear_tables(CtcBeam self) noexcept nogil:
    cdef Py_ssize_t places = PLACES_EACH
    while places < PLACES_EACH * self.beam.size:
        places *= 2
    memset(self.by_text, NONE, (places + places // PLACES_EACH) * sizeof(int32_t))
    self.places, self.heirs = places, self.by_text + places


cdef inline int32_t* place_for(CtcBeam self, const Fingerprint* wanted) noexcept nogil:
    cdef Py_ssize_t mask = self.places - 1, place = wanted.low & mask
    cdef int32_t* ranks = self.by_text
    while ranks[place] != NONE and not is_same(&self.beam.prefixes[ranks[place]].own, wanted):
        place = (place + 1) & mask
    return &ranks[place]


cdef inline int32_t* first_heir(CtcBeam self, int32_t token) noexcept nogil:
    return &self.heirs[token & (<size_t>self.places // PLACES_EACH - 1)]


cdef inline bint offer_extensions(CtcBeam self, bint is_scored) noexcept nogil:
    """Extend prefixes by the frame's token at hand. Return False if no later token could matter."""
    cdef Emission emission = self.frame.at_hand
    cdef Prefix* prefixes = self.beam.prefixes
    cdef int32_t rank, token = emission.token
    cdef Candidate next = Candidate(0, emission.value, 0, emission.log_prob, 0, token)
    cdef double rise = 0, most_rise = 0
    cdef Prefix* prefix = prefixes
    cdef bint may_be_stuck = is_scored and self.scorer.forbids, is_way_out
    if is_scored:
        rise, most_rise = self.scorer.rise(token), self.scorer.most_rise
    next.score = score_of(prefixes) + emission.log_prob + most_rise
    if not could_enter(self, &next) and not (may_be_stuck and is_within_margin(self, &next)):
        return not self.frame.is_ordered
    rank = first_heir(self, token)[0] if self.places else NONE
    while rank != NONE:
        if prefixes[rank].last == token:
            prefixes[rank].parent.passed = token
        rank = prefixes[rank].next_heir

    for rank in range(<int32_t>self.beam.size):
        next.parent, next.score = rank, prefix.mass.total.log_prob + emission.log_prob
        if is_scored:
            next.score += prefix.outlook + rise
        # A full beam must not hide the way out of a word that the best prefix is stuck in.
        is_way_out = may_be_stuck and rank == 0 and is_within_margin(self, &next)
        if not could_enter(self, &next) and not is_way_out:
            break
        if prefix.passed != token:
            next.score = next.total = extendable(prefix, token).log_prob + emission.log_prob
            if not is_scored:
                consider(self, next, NULL, False)
            elif is_way_out or next.total + self.scorer.ceiling(prefix.state, token) >= self.floor:
                self.scorer.extend(prefix.state, token, self.trial)
                next.score += self.trial.outlook
                consider(self, next, self.trial, True)
        prefix += 1
    if self.offers.size * SHORT_RUN > self.ranking.size:
        end_run(self)
    return True


cdef inline bint could_enter(CtcBeam self, const Candidate* candidate) noexcept nogil:
    if candidate.score != self.floor:
        return candidate.score > self.floor
    return self.ranking.size < self.k or beats(candidate, &self.ranking.items[self.k - 1])


cdef inline bint is_within_margin(CtcBeam self, const Candidate* candidate) noexcept nogil:
    return candidate.score >= self.best - self.prune


cdef inline void consider(
    CtcBeam self, Candidate candidate, const State* state, bint is_scored
) noexcept nogil:
    cdef double sure = candidate.score
    if is_scored:
        sure = candidate.total + state.sure
        if self.scorer.forbids and state.can_end and candidate.score > self.finisher.score:
            self.finisher = candidate
        if sure > self.best:
            self.surest = candidate
    if candidate.score < self.floor:
        return
    self.best, self.floor = max(self.best, sure), max(self.floor, sure - self.prune)
    cdef Heap* run = &self.offers
    if run.size + 1 < self.k and (not run.size or candidate.score < run.items[run.size - 1].score):
        run.items[run.size] = candidate  # as most do, it comes in order
        run.size += 1
    else:
        offer(run, &candidate)


cdef inline void end_run(CtcBeam self) noexcept nogil:
    if not self.offers.size:
        return
    sort(&self.offers)
    if self.ranking.size:
        merge(&self.ranking, &self.offers)
    else:
        self.ranking, self.offers = self.offers, self.ranking
    self.offers.size = 0
    if self.ranking.size == self.k:
        self.floor = max(self.floor, min(self.best, self.ranking.items[self.k - 1].score))


cdef inline void advance(CtcBeam self, bint is_scored) noexcept nogil:
    """Make the ranked candidates the beam."""
    cdef Candidate* picks = self.ranking.items
    cdef Py_ssize_t rank, size = self.ranking.size
    cdef const Prefix* before
    cdef const Prefix* prefixes = self.beam.prefixes
    cdef Prefix* prefix = self.spare.prefixes
    while size and picks[size - 1].score < self.floor:
        size -= 1
    if is_scored and size:
        size = spare(self, picks, size)
    for rank in range(size):
        before = &prefixes[picks[rank].parent]
        if picks[rank].token == NONE:
            prefix.own, prefix.of_parent, prefix.last = before.own, before.of_parent, before.last
            prefix.mass = self.stayed[picks[rank].parent]
        else:
            prefix.of_parent, prefix.last = before.own, picks[rank].token
            prefix.own = followed_by(before.own, prefix.last)
            prefix.mass.total = through_token(self, before, prefix.last, picks[rank].log_prob)
            prefix.mass.in_blank, prefix.mass.in_token = no_mass(), prefix.mass.total
        prefix.outlook = 0
        prefix += 1
    if is_scored:
        advance_states(self, picks, size)
    self.spare.size, self.spare.frames = size, self.beam.frames
    self.beam, self.spare = self.spare, self.beam


cdef Py_ssize_t spare(CtcBeam self, Candidate* picks, Py_ssize_t size) noexcept nogil:
    """Hope must not crowd out the prefix that is best without it, nor leave none that can end."""
    cdef const Candidate* last = &picks[size - 1]
    if self.surest.score > -INFINITY and beats(last, &self.surest):
        picks[size] = self.surest
        size += 1
    cdef const Candidate* finisher = &self.finisher
    cdef const Candidate* newest = &picks[size - 1]
    cdef bint is_kept = newest.parent == finisher.parent and newest.token == finisher.token
    if finisher.score > -INFINITY and beats(last, finisher) and not is_kept:
        picks[size] = self.finisher
        size += 1
    return size


cdef void advance_states(CtcBeam self, const Candidate* picks, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t rank
    cdef Prefix* prefix
    cdef State* before
    cdef double lost
    for rank in range(size):
        prefix, before = &self.spare.prefixes[rank], self.beam.prefixes[picks[rank].parent].state
        prefix.state = <State*>(self.spare.states + rank * self.scorer.state_size)
        if picks[rank].token == NONE:
            self.scorer.copy(before, prefix.state)
        else:
            self.scorer.extend(before, picks[rank].token, prefix.state)
        prefix.own, prefix.outlook = prefix.state.text, prefix.state.outlook
    self.spare.stalled = 0
    if self.scorer.forbids and size and picks.token == NONE:
        prefix = &self.beam.prefixes[picks.parent]
        if not prefix.state.can_end:
            lost = prefix.mass.total.log_prob + self.frame.of_peak - picks.total
            self.spare.stalled = self.beam.stalled + lost


cdef inline void merge_prefixes(CtcBeam self, bint drops_beaten) noexcept nogil:
    clear_tables(self)
    self.beam.size = recombine(
        self.beam.prefixes, self.beam.size, self.by_text, self.places, drops_beaten
    )
