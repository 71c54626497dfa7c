"""Fills hash tables with n-grams, one order after another.

Look-ups start at the last word and extend to the left, so they need each n-gram's suffix; and a
state forgets words that are no n-gram's context. A pruned model may lack either, and then gets an
entry without a probability in its place.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN
from libc.string cimport memcpy

import numpy as np

from hornbeam._core.ctc.ngram_probing cimport Bucket, HashTable, bucket_at, extend_key, probe

cdef enum:
    SLACK = BATCH * MOST_ORDER  # the most entries that one batch adds to a table
    BYTES_BETWEEN_CHECKS = 1 << 24

cdef struct Lookup:
    uint64_t key, place


@cython.final
cdef class TableBuilder:
    def __init__(self, int order):
        self.tables = ProbingTables(order)

    def resize(self, int order, uint64_t count):
        """Make room for so many n-grams of an order, and move those that it has."""
        cdef HashTable* table = &self.tables.tables[order]
        cdef HashTable old = table[0]
        cdef const Bucket* bucket
        cdef uint64_t place
        _kept_alive = self.tables.buffers.get(order)
        buckets = (3 * (count + SLACK) // 2) | 1  # odd, as a key's low bits are poorly mixed
        self.tables.set_table(order, zeros(buckets * self.tables.bucket_size(order)), count)
        for place in range(old.buckets):
            bucket = bucket_at(&old, place)
            if bucket.key:
                memcpy(find(table, look_ahead(table, bucket.key)), bucket, old.stride)
            if place * sizeof(Bucket) % BYTES_BETWEEN_CHECKS == 0:
                PyErr_CheckSignals()

    cdef int add(self, const Ngram* ngrams, int count, int order) except -1 nogil:
        """Add a batch of n-grams of one order above 1. Of equal ones, the first counts."""
        cdef HashTable* table = &self.tables.tables[order]
        cdef HashTable* below = table - 1
        cdef Lookup[BATCH] wholes, suffixes, contexts
        cdef const int32_t* words
        cdef Bucket* bucket
        cdef uint64_t suffix
        cdef int i
        for i in range(2, order + 1):
            if 5 * (self.filled[i] + SLACK) > 4 * self.tables.tables[i].buckets:
                with gil:
                    self.resize(i, self.filled[i] * 3 // 2)

        for i in range(count):
            words = &ngrams[i].words[0]
            suffix = key_of(words + 1, order - 1)
            wholes[i] = look_ahead(table, extend_key(suffix, words[0]))
            if order > 2:
                suffixes[i] = look_ahead(below, suffix)
                contexts[i] = look_ahead(below, key_of(words, order - 1))

        for i in range(count):
            words = &ngrams[i].words[0]
            bucket = find(table, wholes[i])
            if bucket.key:
                continue
            bucket.key, bucket.probability = wholes[i].key, ngrams[i].probability
            if order < self.tables.order:
                bucket.backoff = ngrams[i].backoff
            self.filled[order] += 1
            if order > 2 and find(below, suffixes[i]).key:
                bucket = find(below, contexts[i])
                if bucket.key:
                    bucket.backoff = as_context(bucket.backoff)
                    continue
            link(self, words, order)
        return 0


cdef void link(TableBuilder builder, const int32_t* words, int order) noexcept nogil:
    """See that an n-gram's suffix and context exist, and mark the context as one."""
    cdef Bucket* context
    if order == 2:
        builder.tables.unigrams[words[0]].backoff = as_context(
            builder.tables.unigrams[words[0]].backoff
        )
    else:
        require(builder, words + 1, order - 1)
        context = require(builder, words, order - 1)
        context.backoff = as_context(context.backoff)


cdef Bucket* require(TableBuilder builder, const int32_t* words, int order) noexcept nogil:
    cdef HashTable* table = &builder.tables.tables[order]
    cdef uint64_t key = key_of(words, order)
    cdef Bucket* bucket = find(table, look_ahead(table, key))
    if not bucket.key:
        bucket[0] = Bucket(key, NAN, -0.0)
        builder.filled[order] += 1
        link(builder, words, order)
    return bucket


cdef inline float as_context(float backoff) noexcept nogil:
    return backoff if backoff else 0  # and not -0.0


cdef inline uint64_t key_of(const int32_t* words, int order) noexcept nogil:
    cdef uint64_t key = words[order - 1]
    cdef int i
    for i in range(order - 2, -1, -1):
        key = extend_key(key, words[i])
    return key


cdef inline Lookup look_ahead(const HashTable* table, uint64_t key) noexcept nogil:
    cdef uint64_t place = key % table.buckets
    prefetch(bucket_at(table, place))
    prefetch(<char*>bucket_at(table, place) + 2 * sizeof(Bucket))  # a run may cross a cache line
    return Lookup(key, place)


cdef inline Bucket* find(const HashTable* table, Lookup lookup) noexcept nogil:
    return bucket_at(table, probe(table, lookup.key, lookup.place))


cdef zeros(Py_ssize_t size):
    """NumPy asks for huge pages. Written now, each faults once, not for a read and for a write."""
    data = np.empty(size, np.uint8)
    for start in range(0, size, BYTES_BETWEEN_CHECKS):
        data[start:start + BYTES_BETWEEN_CHECKS] = 0
        PyErr_CheckSignals()
    return data
