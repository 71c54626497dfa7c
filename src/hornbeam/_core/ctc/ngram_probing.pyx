"""N-grams in a hash table for each order: KenLM's probing binaries, and all ARPA files."""

cimport cython

from hornbeam._core.ctc.ngram_tables cimport Entry, NgramState

cdef enum:
    LEAST_REACH = 1 << 16


@cython.final
cdef class ProbingTables(NgramTables):
    def __init__(self, int order):
        self.order = order
        self.buffers = {}

    def set_unigrams(self, const unsigned char[::1] data):
        self.buffers[1] = data
        self.unigrams = <Unigram*>&data[0]

    def set_table(self, int order, const unsigned char[::1] data, uint64_t count):
        """Take the buckets of one order, which hold about `count` n-grams."""
        cdef HashTable* table = &self.tables[order]
        self.buffers[order] = data
        table.start = <char*>&data[0]
        table.stride = self.bucket_size(order)
        table.buckets = data.shape[0] // table.stride
        # Runs of full buckets grow as 1 / (1 - load)^2. One this long has a chance of e^-64.
        cdef double crowding = <double>table.buckets / (table.buckets - count)
        cdef double longest = max(<double>LEAST_REACH, 128 * crowding * crowding)
        table.reach = <uint64_t>min(longest, <double>table.buckets)

    def bucket_size(self, int order):
        return sizeof(Bucket) - (sizeof(float) if order == self.order else 0)

    cdef int match(self, const NgramState* state, int32_t word, Entry* entries) noexcept nogil:
        cdef uint64_t place, key = word
        cdef const HashTable* table
        cdef const Bucket* bucket
        cdef int n
        entries[0] = Entry(word, self.unigrams[word].probability, self.unigrams[word].backoff)
        for n in range(1, state.length + 1):
            table = &self.tables[n + 1]
            key = extend_key(key, state.words[n - 1])
            place = probe(table, key, key % table.buckets)
            bucket = bucket_at(table, place)
            if bucket.key != key:
                return n
            entries[n].place, entries[n].probability = place, bucket.probability
            entries[n].backoff = bucket.backoff if n + 1 < self.order else 0
        return state.length + 1
