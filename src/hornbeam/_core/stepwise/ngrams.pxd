cimport cython
from libc.stdint cimport int32_t, uint64_t

from hornbeam._core.search.counts cimport Counts
from hornbeam._core.search.history cimport History
from hornbeam._core.base.memory cimport Owner

cdef enum:
    TOO_SHORT = -1  # the context of a text that has fewer than n - 1 tokens

cdef struct Edge:
    int32_t source, token, target  # a target of 0 marks a free place

# A window of tokens, by its id: the token on its last edge, and its place in the trie (0: none).
cdef struct Window:
    int32_t token, first_child, sibling

# What one hypothesis knows of its n-grams.
cdef struct Grams:
    int32_t context  # the id of its last n - 1 tokens
    int32_t seen  # a table of counts, by the ids of n-grams


@cython.final
cdef class NGrams(Owner):
    cdef Py_ssize_t n, size, places
    cdef Edge* edges
    cdef Window* windows
    cdef Counts counts

    cdef int make_room(self, Py_ssize_t tokens) except -1 nogil
    cdef int32_t context(
        self, History history, int32_t node, const int32_t* prompt, Py_ssize_t size
    ) noexcept nogil
    cdef void record(self, Grams* grams, int32_t token) noexcept nogil
    cdef void hide_recurring(self, Grams grams, uint64_t* mask) noexcept nogil

    cdef inline Edge* find(self, int32_t source, int32_t token) noexcept nogil:
        cdef uint64_t key = (<uint64_t>source << 32 | token) * <uint64_t>0x9E3779B97F4A7C15ULL
        cdef Py_ssize_t place = (key >> 32) & (self.places - 1)
        while self.edges[place].target and (
            self.edges[place].source != source or self.edges[place].token != token
        ):
            place = (place + 1) & (self.places - 1)
        return &self.edges[place]

    cdef inline bint would_recur(self, Grams grams, int32_t token) noexcept nogil:
        if grams.context == TOO_SHORT:
            return False
        cdef int32_t gram = self.find(grams.context, token).target
        return gram and self.counts.get(grams.seen, gram)
