"""Words by their bytes, in a double-array trie (Aoe, 1989): a step is one addition and one test."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX
from libc.string cimport memset

from hornbeam._core.base.memory cimport out_of_memory

cdef enum:
    BYTES = 256
    FREE = -1  # the parent of a place that no node has taken
    FEW = 24  # words that are sooner sorted by insertion than by counting

cdef struct Suffix:
    const uint8_t* rest  # ends in a zero byte
    int32_t word

# A node that is yet to get its children, and the words that pass through it.
cdef struct Pending:
    int32_t node, first, stop


@cython.final
cdef class WordTrie(Owner):
    """`words` has each word followed by a zero byte, and `scores` a number for each.

    A word's id is its place in that list. Empty words are left out, and of equal ones the first
    counts.
    """

    def __init__(self, bytes words not None, const float[:] scores not None):
        self.top = self.first_free = BYTES  # so that no base is negative
        extend(self, BYTES)
        Builder(self, words, scores).build(scores)

    def find(self, bytes word not None):
        """Return the id of a word, or -1."""
        return self.nodes[self.walk(TRIE_ROOT, word, len(word))].word


cdef int extend(WordTrie trie, Py_ssize_t base) except -1:
    """Make room for every child that a node with this base could have."""
    cdef Py_ssize_t i, size = base + 2 * BYTES
    if size > INT32_MAX:
        out_of_memory(size * sizeof(TrieNode))
    trie.reserve(&trie.nodes, size * sizeof(TrieNode))
    for i in range(trie.size, size):
        trie.nodes[i] = TrieNode(0, FREE, -1, -INFINITY)
    trie.size = size
    return 0


cdef inline Py_ssize_t find_base(WordTrie trie, const uint8_t* labels, int count) except -1:
    """Find free places for children. Only children without siblings fill the holes further back."""
    while trie.nodes[trie.first_free].parent != FREE:
        trie.first_free += 1
    cdef Py_ssize_t base = trie.first_free - labels[0]
    cdef int i = 1
    if count > 1:
        base, i = max(trie.first_free, trie.top - BYTES // 4) - labels[0], 0
    while i < count:
        if trie.nodes[base + labels[i]].parent == FREE:
            i += 1
        else:
            base, i = base + 1, 0
    trie.top = max(trie.top, base + labels[count - 1] + 1)
    if trie.top + BYTES >= trie.size:
        extend(trie, trie.top)
    return base


cdef int add_chain(WordTrie trie, int32_t node, Suffix suffix, float score) except -1:
    """Spell out the rest of the only word that passes through a node. Most nodes are made here."""
    cdef int32_t base, child
    while suffix.rest[0]:
        base = <int32_t>find_base(trie, suffix.rest, 1)
        child = base + suffix.rest[0]
        trie.nodes[node].base = base
        trie.nodes[child].parent, trie.nodes[child].best = node, score
        node = child
        suffix.rest += 1
    trie.nodes[node].word = suffix.word
    return 0


@cython.final
cdef class Builder(Owner):
    """Sorts the words by one byte after another, depth first, and makes a node of each run."""

    cdef WordTrie trie
    cdef Suffix* suffixes
    cdef Suffix* spare
    cdef Pending* pending
    cdef Py_ssize_t waiting

    def __init__(self, WordTrie trie, bytes words, const float[:] scores):
        cdef const uint8_t* text = words
        cdef int32_t word, count = 0
        assert words.count(b"\0") == len(scores)
        self.trie = trie
        self.reserve(&self.suffixes, len(scores) * sizeof(Suffix))
        self.reserve(&self.spare, len(scores) * sizeof(Suffix))
        self.reserve(&self.pending, (len(scores) + 1) * sizeof(Pending))
        for word in range(scores.shape[0]):
            self.suffixes[count] = Suffix(text, word)
            count += text[0] != 0
            while text[0]:
                text += 1
            text += 1
        self.pending[0], self.waiting = Pending(TRIE_ROOT, 0, count), 1

    cdef int build(self, const float[:] scores) except -1:
        cdef Pending run
        cdef Py_ssize_t i, done = 0
        cdef float best
        while self.waiting:
            self.waiting -= 1
            run = self.pending[self.waiting]
            best = -INFINITY
            for i in range(run.first, run.stop):
                best = max(best, scores[self.suffixes[i].word])
            self.trie.nodes[run.node].best = best
            if run.stop - run.first == 1:
                add_chain(self.trie, run.node, self.suffixes[run.first], best)
            else:
                self.sort(self.suffixes + run.first, run.stop - run.first)
                self.branch(run)
            done += 1
            if done % 4096 == 0:
                PyErr_CheckSignals()
        return 0

    cdef void sort(self, Suffix* suffixes, Py_ssize_t count) noexcept:
        """Order suffixes by their first bytes, stably."""
        cdef int32_t[BYTES + 1] starts
        cdef Py_ssize_t i, j
        cdef Suffix moved
        if count <= FEW:
            for i in range(1, count):
                moved, j = suffixes[i], i
                while j and suffixes[j - 1].rest[0] > moved.rest[0]:
                    suffixes[j] = suffixes[j - 1]
                    j -= 1
                suffixes[j] = moved
            return
        memset(starts, 0, sizeof(starts))
        for i in range(count):
            self.spare[i] = suffixes[i]
            starts[suffixes[i].rest[0] + 1] += 1
        for i in range(BYTES):
            starts[i + 1] += starts[i]
        for i in range(count):
            j = self.spare[i].rest[0]
            suffixes[starts[j]] = self.spare[i]
            starts[j] += 1

    cdef int branch(self, Pending run) except -1:
        """Give a node the word that ends at it, and a child for each byte that follows."""
        cdef uint8_t[BYTES] labels
        cdef Pending* children = self.pending + self.waiting
        cdef int32_t i, count = 0
        cdef uint8_t byte
        for i in range(run.first, run.stop):
            byte = self.suffixes[i].rest[0]
            self.suffixes[i].rest += 1
            if byte:
                if not count or byte != labels[count - 1]:
                    labels[count], children[count].first = byte, i
                    count += 1
                children[count - 1].stop = i + 1
            elif i == run.first:
                self.trie.nodes[run.node].word = self.suffixes[i].word
        if not count:
            return 0
        cdef int32_t base = <int32_t>find_base(self.trie, labels, count)
        self.trie.nodes[run.node].base = base
        for i in range(count):
            children[i].node = base + labels[i]
            self.trie.nodes[children[i].node].parent = run.node
        self.waiting += count
        return 0
