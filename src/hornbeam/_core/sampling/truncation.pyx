"""Top-k, top-p and min-p, without sorting.

The tokens kept so far are those still in the row, above a pivot, and a short list. To keep fewer,
the pivot is bisected with vector passes until only a narrow band of tokens is in doubt; that band
moves to the list, where the exact cut is made. Weights are relative to the best token's.
"""

cimport cython
from libc.math cimport INFINITY, NAN, exp, log
from libc.string cimport memcpy, memset

from hornbeam._core.base.kernels cimport HB_BLOCK
from hornbeam._core.base.rows cimport PROBS
from hornbeam._core.sampling.cutoff cimport Probe, inside, secant
from hornbeam._core.sampling.token_list cimport ListedToken

cdef enum:
    NARROW_BAND = 2 * HB_BLOCK
    TRUSTED_GUESSES = 6  # after which every other pivot is a midpoint


@cython.final
cdef class Truncation(Owner):
    def __init__(self, Ranker ranker, TokenList listed):
        self.ranker, self.listed = ranker, listed

    cdef void start(self, double temperature, bint dense, const uint64_t* mask) noexcept nogil:
        """With the listed tokens and, if `dense`, those of the ranker's row that `mask` shows."""
        self.top = self.ranker.descend(mask) if dense else -INFINITY
        self.temperature, self.mask, self.dense = temperature, mask, self.top > -INFINITY
        self.maxima = self.ranker.tree + self.ranker.leaves
        self.pivot, self.held = hb_pivot(-INFINITY, 0), hb_tally(0, 0, -INFINITY, -INFINITY)

    cdef int shortlist(self, Py_ssize_t most) except -1 nogil:
        """Move the row's best few tokens to the list, and drop the rest."""
        cdef Py_ssize_t index, first = self.listed.size
        cdef bint is_probs = self.ranker.kind == PROBS
        if most >= self.ranker.row.size:
            list_band(self, hb_pivot(0 if is_probs else -INFINITY, 0), hb_pivot(INFINITY, 0), most)
        else:
            self.listed.make_room(most)
            while self.listed.size - first < most and self.ranker.next():
                self.listed.append(self.ranker.token, self.ranker.value, 0)
        if is_probs:
            for index in range(first, self.listed.size):
                self.listed.items[index].value = log(self.listed.items[index].value)
        self.dense, self.top = False, -INFINITY
        return 0

    cdef int weigh(self, double least_share) except -1 nogil:
        """Tokens below `least_share` of the best one's weight may be left out."""
        cdef ListedToken* items = self.listed.items
        cdef Py_ssize_t index, blocks = self.ranker.blocks
        self.peak = self.top
        for index in range(self.listed.size):
            self.peak = max(self.peak, items[index].value)
        for index in range(self.listed.size):
            items[index].weight = weight_of(self, items[index].value)
        if not self.dense:
            return 0
        self.reserve(&self.weights, blocks * HB_BLOCK * (4 if is_single(self) else 8))
        self.reserve(&self.sums, blocks * sizeof(double))
        self.scale = weight_of(self, self.top) / self.ranker.kernels.weigh(
            &self.ranker.row,
            self.mask,
            self.maxima,
            self.top,
            self.temperature,
            value_with(self, least_share),
            self.weights,
            self.sums,
        )
        self.held.count = self.ranker.row.size  # at most, until a probe has counted
        for index in range(blocks):
            self.held.mass += self.sums[index]
        return 0

    cdef int keep_count(self, Py_ssize_t count) except -1 nogil:
        if not self.dense:
            if count < self.listed.size:
                self.listed.keep_best(count, False)
            return 0
        cdef Probe everything = probe(self, self.pivot, False, self.sums)
        self.held = everything.tally
        return cut(self, count, everything.level, False, NAN) if count < everything.level else 0

    cdef int keep_mass(self, double share) except -1 nogil:
        cdef Py_ssize_t index
        cdef double whole = self.held.mass * self.scale if self.dense else 0
        for index in range(self.listed.size):
            whole += self.listed.items[index].weight
        if not self.dense:
            self.listed.keep_best(share * whole, True)
            return 0
        # A peaked row's cut is usually above this first guess, where few blocks need reading.
        return cut(self, share * whole, whole, True, value_with(self, (1 - share) * whole / 300))

    cdef void keep_likely(self, double least_share) noexcept nogil:
        cdef double least = value_with(self, least_share)
        cdef Py_ssize_t index, kept = 0
        for index in range(self.listed.size):
            self.listed.items[kept] = self.listed.items[index]
            kept += self.listed.items[index].value >= least
        self.listed.size = kept
        if self.dense and least > self.pivot.value:
            self.pivot = hb_pivot(least, self.ranker.blocks)
            probe(self, self.pivot, True, self.sums)

    cdef void sum_blocks(self, double* sums) noexcept nogil:
        cdef Py_ssize_t index
        for index in range(self.ranker.blocks):
            sums[index] = self.sums[index] * self.scale if self.dense else 0
        for index in range(self.listed.size):
            sums[self.listed.items[index].token // HB_BLOCK] += self.listed.items[index].weight

    cdef void unpack(self, Py_ssize_t block, double factor, double* weights) noexcept nogil:
        """The weights of a block times `factor`, with 0 for the tokens that are not in the row."""
        if self.dense and -INFINITY < self.maxima[block] >= self.pivot.value:
            factor *= self.scale
            self.ranker.kernels.unpack(
                &self.ranker.row, self.mask, self.weights, self.pivot, block, factor, weights
            )
        else:
            memset(weights, 0, HB_BLOCK * sizeof(double))


cdef inline double weight_of(Truncation self, double value) noexcept nogil:
    return exp((value - self.peak) / self.temperature)


cdef inline double value_with(Truncation self, double weight) noexcept nogil:
    return self.peak + self.temperature * (log(weight) - share_slack()) if weight else -INFINITY


cdef inline bint is_single(Truncation self) noexcept nogil:
    return self.ranker.kernels == self.ranker.target.in_float32


cdef int cut(
    Truncation self, double goal, double whole, bint by_weight, double guess
) except -1 nogil:
    """Keep the fewest best tokens whose weight, or number, reaches `goal` out of the `whole`."""
    cdef Py_ssize_t blocks = self.ranker.blocks, band = max(<Py_ssize_t>NARROW_BAND, blocks)
    cdef Probe low = Probe(self.pivot, self.held, whole)
    cdef Probe high = Probe(hb_pivot(INFINITY, 0), hb_tally(0, 0, INFINITY, self.top), 0)
    cdef Probe last = high, before
    cdef double past
    cdef int tries = 0
    self.reserve(&self.trial_sums, blocks * sizeof(double))
    memset(self.sums, 0, blocks * sizeof(double))
    while low.tally.count - high.tally.count > band and high.tally.next > -INFINITY:
        before = last
        last = probe(self, inside(&low, &high, guess, blocks), by_weight, self.trial_sums)
        if last.level >= goal:
            low = last
        else:
            high = last
            memcpy(self.sums, self.trial_sums, blocks * sizeof(double))
        tries += 1

        # Aim a little past the goal, so that the bracket closes from both sides.
        past = band / 4.0 * (weight_of(self, last.pivot.value) if by_weight else 1)
        guess = secant(&before, &last, goal - past if last.level >= goal else goal + past, whole)
        if by_weight and low.tally.least == -INFINITY:
            if tries == 1:
                guess = last.pivot.value - 2 * self.temperature
            elif tries > 3:
                guess = NAN
            # All tokens lighter than this, together, are less than what is to be left out.
            guess = max(value_with(self, (whole - goal) / low.tally.count), guess)
        elif (tries > TRUSTED_GUESSES and tries % 2) or not guess <= high.tally.next:
            guess = NAN

    cdef Py_ssize_t first = self.listed.size
    list_band(self, low.pivot, high.pivot, band)
    copy_weights(self, first)
    self.pivot, self.held = high.pivot, high.tally
    self.listed.keep_best(goal - level_of(self, &high.tally, by_weight), by_weight)
    return 0


cdef inline double level_of(Truncation self, const hb_tally* tally, bint by_weight) noexcept nogil:
    return tally.mass * self.scale if by_weight else tally.count


cdef Probe probe(Truncation self, hb_pivot pivot, bint by_weight, double* sums) noexcept nogil:
    cdef hb_tally tally = self.ranker.kernels.tally(
        &self.ranker.row, self.mask, self.maxima, self.weights, pivot, sums
    )
    cdef double level = level_of(self, &tally, by_weight)
    cdef const ListedToken* listed
    cdef Py_ssize_t index
    cdef bint above
    for index in range(self.listed.size):
        listed = &self.listed.items[index]
        above = (listed.value > pivot.value) | (
            (listed.value == pivot.value) & (listed.token < pivot.block * HB_BLOCK)
        )
        level += above * (listed.weight if by_weight else 1)
    return Probe(pivot, tally, level)


cdef int list_band(Truncation self, hb_pivot low, hb_pivot high, Py_ssize_t most) except -1 nogil:
    self.reserve(&self.band, most * sizeof(int32_t))
    cdef Py_ssize_t index, count = self.ranker.kernels.collect(
        &self.ranker.row, self.mask, self.maxima, low, high, self.band
    )
    self.listed.make_room(count)
    for index in range(count):
        self.listed.append(self.band[index], self.ranker.value_of(self.band[index]), 0)
    return 0


cdef void copy_weights(Truncation self, Py_ssize_t first) noexcept nogil:
    """Give newly listed tokens the very weights that the probes summed."""
    cdef Py_ssize_t index
    cdef ListedToken* listed
    for index in range(first, self.listed.size):
        listed = &self.listed.items[index]
        if is_single(self):
            listed.weight = self.scale * (<float*>self.weights)[listed.token]
        else:
            listed.weight = self.scale * (<double*>self.weights)[listed.token]
