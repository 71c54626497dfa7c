"""What each token spells, and so which words the tokens can spell together."""

cimport cython

from hornbeam._core.ctc.ngram_words cimport OFF_TRIE, TRIE_ROOT

import numpy as np


def trie_of(list words):
    """Of words that have no zero byte."""
    return WordTrie(b"\0".join([*words, b""]), np.zeros(len(words), np.float32))


@cython.final
cdef class Spellings(Owner):
    def __init__(self, texts):
        cdef bytes text
        cdef Py_ssize_t token
        self.texts = tuple(texts)
        self.reserve(&self.of_tokens, len(self.texts) * sizeof(Spelling))
        for token, text in enumerate(self.texts):
            self.of_tokens[token] = Spelling(text, len(text))
        self.trie = trie_of([text for text in self.texts if 0 not in text])

    cdef bint marks_ends(self) noexcept:
        """Whether more tokens end a word than start one."""
        cdef Py_ssize_t token, lead = 0
        for token in range(len(self.texts)):
            lead += self.ends_word(token) - self.starts_with_gap(token)
        return lead > 0

    def can_spell(self, bytes phrase not None):
        """Whether some tokens spell just this word, or these words with a gap between each two."""
        cdef bytes padded = b"\xff" + phrase + b"\xff"
        cdef const uint8_t* text = padded
        cdef Py_ssize_t start, at, size = len(padded)
        cdef bytearray marks = bytearray(size + 1)
        cdef uint8_t* is_reached = marks
        cdef int32_t node
        is_reached[1] = True  # the ends of an utterance need no gaps
        for start in range(size):
            # A gap may be spelled twice.
            if is_reached[start] or (text[start] == GAP and is_reached[start + 1]):
                node, at = self.trie.step(TRIE_ROOT, text[start]), start + 1
                while node != OFF_TRIE:
                    is_reached[at] |= self.trie.nodes[node].word >= 0
                    node, at = self.trie.step(node, text[at]), at + 1  # the last byte is a zero
        return is_reached[size - 1] + is_reached[size] > 0
