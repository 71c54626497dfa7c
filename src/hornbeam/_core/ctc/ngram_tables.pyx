"""Back-off scoring, over whichever tables hold a model's n-grams."""

from libc.math cimport INFINITY, M_LN10, fabs, isnan, signbit

import numpy as np

MAX_ORDER = MOST_ORDER
UNKNOWN_LOG10 = NO_UNKNOWN


cdef class NgramTables:
    """A subclass looks n-grams up in `match`. Nothing changes after `set_markers`."""

    def set_markers(self, int32_t unknown, int32_t start, int32_t end):
        """Name the ids of <unk>, <s> and </s>. Either of the last two may be -1, for none."""
        cdef NgramState empty = self.start
        self.unknown, self.end = unknown, end
        if start >= 0:
            self.score(&empty, start, &self.start)

    def unigram_scores(self, int32_t count):
        scores = np.empty(count)
        cdef double[::1] out = scores
        cdef NgramState empty, after
        cdef int32_t word
        empty.length = 0
        for word in range(count):
            out[word] = self.score(&empty, word, &after)
        return scores.clip(np.finfo(np.float32).min).astype(np.float32)

    def score_text(self, list words, bint start, bint end):
        cdef NgramState state = self.start, after
        cdef double total = 0
        if not start:
            state.length = 0
        for word in words:
            total += self.score(&state, word, &after)
            state = after
        return total + self.score_end(&state) if end else total

    cdef double score(
        self, const NgramState* state, int32_t word, NgramState* after
    ) noexcept nogil:
        """Return ln P(word | state), and write the state that follows to another place."""
        cdef Entry[MOST_ORDER] entries
        cdef int i, found = self.match(state, word, entries)
        cdef int longest = found - 1, kept = min(found, self.order - 1)
        while longest and isnan(entries[longest].probability):
            longest -= 1
        cdef double total = -fabs(entries[longest].probability)  # KenLM borrows the sign bit
        if self.lacks_unknown and word == self.unknown and not longest:
            total = NO_UNKNOWN
        for i in range(longest, state.length):
            total += state.backoffs[i]

        while kept and entries[kept - 1].backoff == 0 and signbit(entries[kept - 1].backoff):
            kept -= 1
        after.id = entries[kept - 1].place * MOST_ORDER + kept if kept else 0
        after.length = kept
        for i in range(kept):
            after.words[i] = state.words[i - 1] if i else word
            after.backoffs[i] = entries[i].backoff
        return total * M_LN10 if total < INFINITY else -INFINITY  # a damaged file may hold NaN

    cdef double score_end(self, const NgramState* state) noexcept nogil:
        cdef NgramState after
        return self.score(state, self.end, &after) if self.end >= 0 else 0

    cdef int match(self, const NgramState* state, int32_t word, Entry* entries) noexcept nogil:
        """Write the n-grams that end in `word`, shortest first, and return how many: 1 or more."""
        return 0
