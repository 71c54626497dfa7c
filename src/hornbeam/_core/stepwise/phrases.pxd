from libc.stdint cimport int32_t

from hornbeam._core.base.memory cimport Owner
from hornbeam._core.search.counts cimport Counts
from hornbeam._core.stepwise.token_set cimport ABSENT, TokenSet, index_in

cdef enum:
    ROOT = 0

# The tokens that lead to a state finish a phrase, or are `left` tokens short of that.
cdef struct Match:
    int32_t phrase, left
    int32_t size  # of the phrase's shortest alternative

# State s has the moves and matches from first_move[s] and first_match[s] up to those of s + 1.
# A token that it has no move for moves as from the root, or else leads there.
cdef struct Phrases:
    int32_t count
    int32_t size  # the tokens of all phrases end to end; 0 if none are required
    int32_t* first_move
    int32_t* tokens
    int32_t* targets
    int32_t* first_match
    Match* matches

# What one hypothesis has yet to say.
cdef struct Needs:
    int32_t state
    int32_t met  # a table of counts, by phrase
    int32_t unmet  # the size of all the other phrases


cdef int read_phrases(Owner owner, Phrases* phrases, required) except -1
cdef int32_t needed_after(
    const Phrases* phrases, Counts tables, Needs needs, int32_t token
) noexcept nogil
cdef void meet(const Phrases* phrases, Counts tables, Needs* needs, int32_t token) noexcept nogil


cdef inline TokenSet moves_from(const Phrases* phrases, int32_t state) noexcept nogil:
    cdef int32_t first = phrases.first_move[state]
    return TokenSet(phrases.tokens + first, phrases.first_move[state + 1] - first)


cdef inline int32_t state_after(
    const Phrases* phrases, int32_t state, int32_t token
) noexcept nogil:
    cdef Py_ssize_t index = index_in(moves_from(phrases, state), token)
    if index == ABSENT and state != ROOT:
        state, index = ROOT, index_in(moves_from(phrases, ROOT), token)
    return ROOT if index == ABSENT else phrases.targets[phrases.first_move[state] + index]
