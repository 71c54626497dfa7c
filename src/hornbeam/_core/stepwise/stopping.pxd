cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from hornbeam._core.stepwise.stop_strings cimport Matcher
from hornbeam._core.base.memory cimport Owner

cdef enum Reason:
    LIVE
    EOS
    STOP
    BUDGET
    CHOICE
    LENGTH
    DEAD_END
    CANCELLED

# How far a hypothesis is on its way to each kind of end.
cdef struct Progress:
    double spent
    int32_t text  # a state of the matcher
    int32_t choice  # a node of the trie
    bint has_text


@cython.final
cdef class Stopping(Owner):
    cdef object plan  # keeps the arrays below alive
    cdef Py_ssize_t max_tokens, min_tokens
    cdef uint64_t* eos
    cdef double budget
    cdef const double* costs

    cdef Matcher matcher
    cdef const uint8_t* pieces
    cdef const int64_t* piece_starts
    cdef Py_ssize_t piece_count

    # The children of node n are nodes first_child[n] to first_child[n + 1], sorted by their tokens.
    cdef const int32_t* first_child
    cdef const int32_t* choice_tokens

    cdef Reason follow(self, Progress* progress, int32_t token, Py_ssize_t length) noexcept nogil


cdef str name_of(Reason reason)
