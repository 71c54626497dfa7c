cimport cython
from libc.stdint cimport int32_t, uint8_t

from hornbeam._core.base.memory cimport Owner
from hornbeam._core.ctc.ngram_words cimport WordTrie

cdef enum:
    GAP = 0xFF  # as in `Alphabet.spellings`

cdef struct Spelling:
    const uint8_t* text
    Py_ssize_t size


@cython.final
cdef class Spellings(Owner):
    cdef tuple texts  # which own the bytes
    cdef Spelling* of_tokens
    cdef WordTrie trie

    cdef bint marks_ends(self) noexcept

    cdef inline bint starts_with_gap(self, int32_t token) noexcept nogil:
        return self.of_tokens[token].size and self.of_tokens[token].text[0] == GAP

    cdef inline bint ends_word(self, int32_t token) noexcept nogil:
        """Whether it has letters and then a gap."""
        cdef Spelling spelling = self.of_tokens[token]
        return spelling.size > 1 and spelling.text[spelling.size - 1] == GAP
