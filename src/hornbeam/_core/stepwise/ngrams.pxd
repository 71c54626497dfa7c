cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from hornbeam._core.base.memory cimport Owner
from hornbeam._core.search.counts cimport Counts
from hornbeam._core.search.history cimport History

# A context of n - 1 tokens, or an n-gram.
cdef struct Window:
    uint32_t hash
    int32_t source  # of a context, the node where it was first seen; of an n-gram, its context
    int32_t token  # of a context, -n

# What one hypothesis knows of its n-grams.
cdef struct Grams:
    int32_t node  # in the text
    int32_t context  # the id of its last n - 1 tokens; 0 while there are fewer
    int32_t used  # a table of counts, by the ids of windows


@cython.final
cdef class NGrams(Owner):
    cdef History text  # prompts and outputs alike
    cdef Window* windows  # by id, from 1
    cdef int32_t* index  # an open hash table of ids
    cdef Py_ssize_t size, places
    cdef Counts tables

    cdef int make_room(self, Py_ssize_t tokens) except -1 nogil
    cdef Grams start(self, int32_t n) noexcept nogil
    cdef void append(self, Grams* grams, int32_t n, int32_t token) noexcept nogil
    cdef bint would_recur(self, Grams grams, int32_t token) noexcept nogil
    cdef void hide_recurring(self, Grams grams, uint64_t* mask) noexcept nogil
