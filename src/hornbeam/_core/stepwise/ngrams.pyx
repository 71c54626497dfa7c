"""The n-grams that each hypothesis has used.

Every distinct context and n-gram has an id, which all hypotheses share. Each holds only a table,
as cheap to fork as any table of counts. That chains the n-grams it has used from their context:
an entry is the id of the next in the chain, or LAST.
"""

cimport cython
from libc.stdint cimport INT32_MAX

from hornbeam._core.base.bits cimport clear_bit
from hornbeam._core.base.hashing cimport split_mix
from hornbeam._core.base.memory cimport out_of_memory
from hornbeam._core.search.history cimport START, Node

cdef enum:
    LAST = -1


@cython.final
cdef class NGrams(Owner):
    def __init__(self):
        self.text, self.tables = History(), Counts()
        self.tables.clear(INT32_MAX)

    cdef int make_room(self, Py_ssize_t tokens) except -1 nogil:
        """Allocate for so many calls of `start` or `append`, which can then not fail."""
        cdef Py_ssize_t places = max(self.places, 64), most = self.size + 2 * tokens
        cdef int32_t window
        self.text.make_room(tokens)
        self.tables.make_room(2 * tokens)
        while places < 2 * most:
            places *= 2
        if places == self.places:
            return 0
        if places > INT32_MAX:
            out_of_memory(places * sizeof(Window))
        self.reserve(&self.windows, (places // 2 + 1) * sizeof(Window))
        self.reserve_zeroed(&self.index, places * sizeof(int32_t))
        self.places = places
        for window in range(1, <int32_t>self.size + 1):
            place_for(self, self.windows[window])[0] = window
        return 0

    cdef Grams start(self, int32_t n) noexcept nogil:
        return Grams(START, context_at(self, START, n), 0)

    cdef void append(self, Grams* grams, int32_t n, int32_t token) noexcept nogil:
        cdef int32_t gram, first
        if grams.context:
            gram = id_of(self, gram_after(grams.context, token))
            if not self.tables.get(grams.used, gram):  # a prompt may repeat itself
                first = self.tables.get(grams.used, grams.context)
                self.tables.add(&grams.used, gram, first or LAST)
                self.tables.add(&grams.used, grams.context, gram - first)
        grams.node = self.text.append(grams.node, token)
        grams.context = context_at(self, grams.node, n)

    cdef bint would_recur(self, Grams grams, int32_t token) noexcept nogil:
        cdef int32_t gram = grams.context and place_for(self, gram_after(grams.context, token))[0]
        return gram and self.tables.get(grams.used, gram)

    cdef void hide_recurring(self, Grams grams, uint64_t* mask) noexcept nogil:
        """Clear the bit of each token that `would_recur`."""
        cdef int32_t gram = self.tables.get(grams.used, grams.context)
        while gram > 0:
            clear_bit(mask, self.windows[gram].token)
            gram = self.tables.get(grams.used, gram)


cdef inline Window gram_after(int32_t context, int32_t token) noexcept nogil:
    return Window(<uint32_t>split_mix(<uint64_t>context << 32, token), context, token)


cdef int32_t context_at(NGrams self, int32_t node, int32_t n) noexcept nogil:
    cdef uint64_t mixed = n
    cdef int32_t _, at = node
    for _ in range(n - 1):
        if at == START:
            return 0
        mixed, at = split_mix(mixed, self.text.nodes[at].token), self.text.nodes[at].parent
    return id_of(self, Window(<uint32_t>mixed, node, -n))


cdef inline int32_t id_of(NGrams self, Window window) noexcept nogil:
    cdef int32_t* place = place_for(self, window)
    if not place[0]:
        self.size += 1
        self.windows[self.size], place[0] = window, <int32_t>self.size
    return place[0]


cdef inline int32_t* place_for(NGrams self, Window window) noexcept nogil:
    cdef Py_ssize_t place = window.hash & (self.places - 1)
    while self.index[place] and not are_equal(
        self.text.nodes, self.windows[self.index[place]], window
    ):
        place = (place + 1) & (self.places - 1)
    return &self.index[place]


cdef inline bint are_equal(const Node* text, Window a, Window b) noexcept nogil:
    cdef int32_t _
    if a.hash != b.hash or a.token != b.token:
        return False
    if a.token >= 0:
        return a.source == b.source
    for _ in range(-a.token - 1):
        if text[a.source].token != text[b.source].token:
            return False
        a.source, b.source = text[a.source].parent, text[b.source].parent
    return True
