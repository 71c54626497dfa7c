cimport cython
from libc.stdint cimport int32_t, uint8_t

from hornbeam._core.base.memory cimport Owner

cdef struct State:
    int32_t depth  # how many of the last bytes could still become a stop string
    int32_t match  # the longest stop string that ends here, counted from 1; 0 for none

cdef struct Automaton:
    int32_t columns[256]  # bytes that occur in no string share column 0
    Py_ssize_t width
    int32_t* moves
    State* states


@cython.final
cdef class Matcher(Owner):
    cdef Automaton automaton


cdef inline Py_ssize_t read_to_match(
    const Automaton* automaton, int32_t* state, const uint8_t* text, Py_ssize_t size
) noexcept nogil:
    """Move `state` over the text, up to the end of the first match; return the bytes read."""
    cdef Py_ssize_t read = 0
    while read < size and not automaton.states[state[0]].match:
        state[0] = automaton.moves[state[0] * automaton.width + automaton.columns[text[read]]]
        read += 1
    return read
