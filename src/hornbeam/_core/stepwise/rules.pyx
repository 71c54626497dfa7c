"""All the rules of one prompt, where a thread can read them without the GIL."""

cimport cython

from hornbeam._core.stepwise.penalties cimport read_penalties
from hornbeam._core.stepwise.phrases cimport read_phrases
from hornbeam._core.stepwise.stopping cimport read_stopping


@cython.final
cdef class RuleTables(Owner):
    def __init__(self, rules, vocabulary, Py_ssize_t width):
        read_penalties(self, &self.rules.penalties, rules.penalties, width)
        read_stopping(self, &self.rules.stopping, rules, vocabulary)
        read_phrases(self, &self.rules.phrases, rules.require)
