cimport cython
from libc.stdint cimport int32_t, uint64_t

from hornbeam._core.ctc.ngram_probing cimport ProbingTables
from hornbeam._core.ctc.ngram_tables cimport MOST_ORDER

cdef extern from *:
    """
    #ifdef __GNUC__
    #define prefetch(address) __builtin_prefetch(address)
    #else
    #define prefetch(address) ((void)(address))
    #endif
    """
    void prefetch(const void* address) nogil

cdef enum:
    BATCH = 64  # n-grams whose cache misses overlap

cdef struct Ngram:
    int32_t words[MOST_ORDER]
    float probability, backoff


@cython.final
cdef class TableBuilder:
    cdef readonly ProbingTables tables
    cdef uint64_t filled[MOST_ORDER + 1]  # by order

    cdef int add(self, const Ngram* ngrams, int count, int order) except -1 nogil
