from libc.stdint cimport int32_t, uint64_t

cdef enum:
    MOST_ORDER = 10
    NO_UNKNOWN = -7  # log10 P(<unk>), if the model does not say

# As much of the text so far as the model can still tell apart, latest word first.
cdef struct NgramState:
    uint64_t id  # equal for equal states, and 0 for the empty one
    int32_t length
    int32_t words[MOST_ORDER - 1]
    float backoffs[MOST_ORDER - 1]  # log10, of the contexts of 1, 2, ... words

# One n-gram. Its values are log10, as in the files.
cdef struct Entry:
    uint64_t place  # where it lies among those of its order
    float probability  # NaN if it only leads to longer n-grams
    float backoff  # -0.0 if it has none, and is the context of no longer n-gram


cdef class NgramTables:
    cdef readonly int order
    cdef readonly int32_t unknown, end  # the ids of <unk> and </s>; `end` is -1 if there is none
    cdef NgramState start
    cdef public bint lacks_unknown  # a mapped file holds a placeholder for <unk>

    cdef double score(self, const NgramState* state, int32_t word, NgramState* after) noexcept nogil
    cdef double score_end(self, const NgramState* state) noexcept nogil
    cdef int match(self, const NgramState* state, int32_t word, Entry* entries) noexcept nogil
