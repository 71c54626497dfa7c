cimport cython
from libc.stdint cimport int32_t, uint8_t

from hornbeam._core.base.memory cimport Owner

cdef enum:
    TRIE_ROOT = 1
    OFF_TRIE = 0  # where no word begins like this; every byte leads from it to itself

cdef struct TrieNode:
    int32_t base  # the child for a byte lies at base + byte, if its parent is this node
    int32_t parent
    int32_t word  # the id of the word that ends here, or -1
    float best  # the highest score of the words that begin like this; -inf off the trie


@cython.final
cdef class WordTrie(Owner):
    cdef TrieNode* nodes
    cdef Py_ssize_t size, top, first_free

    cdef inline int32_t step(self, int32_t node, uint8_t byte) noexcept nogil:
        cdef int32_t child = self.nodes[node].base + byte
        return child * (self.nodes[child].parent == node)  # else OFF_TRIE, without a branch

    cdef inline int32_t walk(
        self, int32_t node, const uint8_t* text, Py_ssize_t length
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(length):
            node = self.step(node, text[i])
        return node
