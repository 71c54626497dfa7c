from libc.stdint cimport int32_t, int64_t, uint8_t

from hornbeam._core.base.memory cimport Owner
from hornbeam._core.stepwise.stop_strings cimport Automaton
from hornbeam._core.stepwise.token_set cimport TokenSet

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
    int32_t text  # a state of the automaton
    int32_t choice  # a node of the trie
    bint has_text

cdef struct Stopping:
    Py_ssize_t max_tokens, min_tokens
    TokenSet eos
    double budget
    const double* costs

    const Automaton* strings
    TokenSet named  # the special tokens whose names are stop strings
    const uint8_t* pieces
    const int64_t* piece_starts
    Py_ssize_t piece_count
    bint trims_start

    # The children of node n are nodes first_child[n] to first_child[n + 1], sorted by their tokens.
    const int32_t* first_child
    const int32_t* choice_tokens


cdef int read_stopping(Owner owner, Stopping* stopping, rules, vocabulary) except -1
cdef Reason follow(
    const Stopping* stopping, Progress* progress, int32_t token, Py_ssize_t length
) noexcept nogil
cdef str name_of(Reason reason)
