cimport cython
from libc.stdint cimport int32_t, uint64_t

from hornbeam._core.ctc.ngram_tables cimport MOST_ORDER, NgramTables

cdef packed struct Unigram:
    float probability, backoff

cdef packed struct Bucket:
    uint64_t key  # 0 if it is empty
    float probability
    float backoff  # left out in the highest order

cdef struct HashTable:
    char* start
    uint64_t buckets
    uint64_t reach  # the most buckets to try, as a damaged table may have no empty one
    size_t stride


@cython.final
cdef class ProbingTables(NgramTables):
    cdef Unigram* unigrams
    cdef HashTable tables[MOST_ORDER + 1]  # by order
    cdef dict buffers


cdef inline uint64_t extend_key(uint64_t key, int32_t word) noexcept nogil:
    """The key of an n-gram with one more word on its left. A unigram's key is its word."""
    return (key * 8978948897894561157ULL) ^ ((<uint64_t>word + 1) * 17894857484156487943ULL)


cdef inline Bucket* bucket_at(const HashTable* table, uint64_t place) noexcept nogil:
    return <Bucket*>(table.start + place * table.stride)


cdef inline uint64_t probe(const HashTable* table, uint64_t key, uint64_t place) noexcept nogil:
    """From `place` on, find the bucket that has the key or is empty."""
    cdef uint64_t held = bucket_at(table, place).key, left = table.reach
    while held != key and held and left:
        place = place + 1 if place + 1 < table.buckets else 0
        held = bucket_at(table, place).key
        left -= 1
    return place
