"""The n-grams that each hypothesis has used.

One trie, shared by all, gives every window of tokens an exact id: its edges run backwards through
a context of n - 1 tokens, and then on to the token that followed. A hypothesis holds only a set of
those ids, which is as cheap to fork as any table of counts.
"""

cimport cython
from libc.stdint cimport INT32_MAX
from libc.string cimport memcpy

from hornbeam._core.base.bits cimport clear_bit
from hornbeam._core.search.history cimport START
from hornbeam._core.base.memory cimport out_of_memory


@cython.final
cdef class NGrams(Owner):
    def __init__(self, Py_ssize_t n):
        self.n, self.counts = n, Counts()
        self.counts.clear(INT32_MAX)
        self.reserve_zeroed(&self.windows, sizeof(Window))

    cdef int make_room(self, Py_ssize_t tokens) except -1 nogil:
        """Allocate for a `record` and a `context` for so many tokens, which can then not fail."""
        cdef Py_ssize_t index, old = self.places, places = max(old, 64)
        cdef Edge* kept
        self.counts.make_room(tokens)
        while places < 2 * (self.size + tokens * self.n):
            places *= 2
        if places == old:
            return 0
        if places > INT32_MAX:
            out_of_memory(places * sizeof(Edge))
        self.reserve(&self.windows, places * sizeof(Window))
        self.reserve(&self.edges, (places + old) * sizeof(Edge))
        kept = self.edges + places
        memcpy(kept, self.edges, old * sizeof(Edge))
        self.reserve_zeroed(&self.edges, places * sizeof(Edge))
        self.places = places
        for index in range(old):
            if kept[index].target:
                self.find(kept[index].source, kept[index].token)[0] = kept[index]
        return 0

    cdef int32_t context(
        self, History history, int32_t node, const int32_t* prompt, Py_ssize_t size
    ) noexcept nogil:
        """The id of the last n - 1 tokens of a prompt followed by the output up to `node`."""
        cdef int32_t window = 0
        cdef Py_ssize_t _
        for _ in range(self.n - 1):
            if node != START:
                window = follow(self, window, history.nodes[node].token)
                node = history.nodes[node].parent
            elif size:
                size -= 1
                window = follow(self, window, prompt[size])
            else:
                return TOO_SHORT
        return window

    cdef void record(self, Grams* grams, int32_t token) noexcept nogil:
        if grams.context != TOO_SHORT:
            self.counts.add(&grams.seen, follow(self, grams.context, token), 1)

    cdef void hide_recurring(self, Grams grams, uint64_t* mask) noexcept nogil:
        """Clear the bit of each token that `would_recur`."""
        cdef int32_t gram = 0
        if grams.context != TOO_SHORT:
            gram = self.windows[grams.context].first_child
        while gram:
            if self.counts.get(grams.seen, gram):
                clear_bit(mask, self.windows[gram].token)
            gram = self.windows[gram].sibling


cdef inline int32_t follow(NGrams ngrams, int32_t source, int32_t token) noexcept nogil:
    cdef Edge* edge = ngrams.find(source, token)
    if not edge.target:
        ngrams.size += 1
        edge[0] = Edge(source, token, <int32_t>ngrams.size)
        ngrams.windows[edge.target] = Window(token, 0, ngrams.windows[source].first_child)
        ngrams.windows[source].first_child = edge.target
    return edge.target
