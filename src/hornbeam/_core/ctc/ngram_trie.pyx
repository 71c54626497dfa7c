"""N-grams in the bit-packed trie of KenLM's binaries, which runs from the last word leftwards.

The caller has checked that each order lies within the file. What it holds is not trusted.
"""

cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from hornbeam._core.ctc.ngram_tables cimport MOST_ORDER, Entry, NgramState, NgramTables

cdef enum:
    GUESSES = 6  # by interpolation, which is quick only if the words are evenly spread

cdef packed struct Unigram:
    float probability, backoff
    uint64_t children

# Where a value lies in an entry. Offsets are bytes from the start of the file.
cdef struct Field:
    int shift, bits
    uint64_t centres  # the offset of the floats that a quantised value picks from, or 0

cdef struct Level:
    uint64_t entries, count
    int width
    Field word, probability, backoff, children
    # With compressed pointers, the first entry that has each value of the bits cut from `children`
    uint64_t high_starts, highs


@cython.final
cdef class TrieTables(NgramTables):
    cdef const unsigned char[::1] data
    cdef const unsigned char* file
    cdef const Unigram* unigrams
    cdef uint64_t words
    cdef Level levels[MOST_ORDER + 1]  # by order

    def __init__(self, const unsigned char[::1] data, uint64_t unigrams, uint64_t words, levels):
        """`levels` has a dict with the fields of `Level` for each order from 2."""
        self.data, self.file = data, &data[0]
        self.unigrams, self.words = <const Unigram*>(self.file + unigrams), words
        self.order = len(levels) + 1
        for order, level in enumerate(levels, 2):
            self.levels[order] = level

    cdef int match(self, const NgramState* state, int32_t word, Entry* entries) noexcept nogil:
        cdef const Unigram* unigram = &self.unigrams[word]
        cdef uint64_t place, first = unigram.children, stop = unigram[1].children
        cdef const Level* level
        cdef int n
        entries[0] = Entry(word, unigram.probability, unigram.backoff)
        for n in range(1, state.length + 1):
            level = &self.levels[n + 1]
            place = self.find(level, first, min(stop, level.count), state.words[n - 1])
            if place == level.count:
                return n
            entries[n] = Entry(
                place,
                self.value(level, place, &level.probability),
                self.value(level, place, &level.backoff),
            )
            if n < state.length:
                first, stop = self.children(level, place), self.children(level, place + 1)
        return state.length + 1

    cdef inline uint64_t find(
        self, const Level* level, uint64_t first, uint64_t stop, uint64_t word
    ) noexcept nogil:
        """Return the place of a word among siblings, or the level's count."""
        cdef uint64_t place, held, low = 0, high = self.words  # they lie from low to below high
        cdef int tries = 0
        while first < stop:
            if tries < GUESSES:
                place = first + (word - low) * (stop - first) // (high - low)
            else:
                place = first + (stop - first) // 2
            tries += 1
            held = self.bits(level, place, &level.word)
            if held == word:
                return place
            if held < word:
                first, low = place + 1, held + 1
            else:
                stop, high = place, held
        return level.count

    cdef inline uint64_t children(self, const Level* level, uint64_t place) noexcept nogil:
        """Return where an entry's children start in the next level."""
        cdef uint64_t start, half, high = 0, left = level.highs
        while left > 1:
            half = left // 2
            memcpy(&start, self.file + level.high_starts + 8 * (high + half), 8)
            high += half if start <= place else 0
            left -= half
        return high << level.children.bits | self.bits(level, place, &level.children)

    cdef inline float value(
        self, const Level* level, uint64_t place, const Field* field
    ) noexcept nogil:
        cdef uint32_t bits = <uint32_t>self.bits(level, place, field)
        cdef float value
        if field.centres:
            memcpy(&value, self.file + field.centres + sizeof(float) * bits, sizeof(float))
        else:
            memcpy(&value, &bits, sizeof(float))
        return value

    cdef inline uint64_t bits(
        self, const Level* level, uint64_t place, const Field* field
    ) noexcept nogil:
        cdef uint64_t window, bit = place * level.width + field.shift
        memcpy(&window, self.file + level.entries + bit // 8, 8)
        return window >> (bit % 8) & ((<uint64_t>1 << field.bits) - 1)
