# With two states, a table of scores, the way back through it and the list would each cost about as
# much as the search. So a step keeps a bit for each state's source, and the rest works on words.

from cpython.exc cimport PyErr_CheckSignals
from cpython.sequence cimport PySequence_InPlaceConcat
from libc.stdint cimport uint64_t

cdef enum:
    WORD = 64

# For up to WORD steps, the last in the lowest bit: the best source of state 0, and of state 1.
cdef struct Sources:
    uint64_t of_0, of_1


cdef inline Sources take_steps(
    const double* moves, const double* emissions, Py_ssize_t count, double* scores
) noexcept nogil:
    """Advance two scores. `moves` are the transitions, row by row."""
    cdef double in_0 = scores[0], in_1 = scores[1], from_0, from_1, best
    cdef Sources sources = Sources(0, 0)
    cdef const double* end = emissions + 2 * count
    while emissions < end:
        from_0, from_1 = in_0 + moves[0], in_1 + moves[2]
        sources.of_0, best = 2 * sources.of_0 + (from_1 > from_0), max(from_1, from_0)
        from_0, from_1 = in_0 + moves[1], in_1 + moves[3]
        sources.of_1 = 2 * sources.of_1 + (from_1 > from_0)
        in_0, in_1 = best + emissions[0], max(from_1, from_0) + emissions[1]
        emissions += 2
    scores[0], scores[1] = in_0, in_1
    return sources


cdef inline uint64_t trace_steps(Sources sources, uint64_t last) noexcept nogil:
    """The state before each step, given the one after the last.

    A bit is `of_0`, flipped where the sources differ and the bit below is set. That is the carry
    chain of an adder, and is solved as one is, by doubling the reach of each bit.
    """
    cdef uint64_t passes = sources.of_0 ^ sources.of_1, states = sources.of_0 ^ (passes & last)
    cdef int power
    for power in range(6):
        states ^= passes & (states << (1 << power))
        passes &= passes << (1 << power)
    return states


cdef inline void trace_words(
    const Sources* sources, Py_ssize_t steps, uint64_t last, uint64_t* path
) noexcept nogil:
    """Fill `path` with a bit for each position, from the highest bit of the first word on."""
    cdef Py_ssize_t word = steps // WORD
    path[word] = (2 * trace_steps(sources[word], last) + last) << (WORD - 1 - steps % WORD)
    for word in range(word - 1, -1, -1):
        path[word] = trace_steps(sources[word], path[word + 1] >> (WORD - 1))


cdef inline list list_of_bits(const uint64_t* words, Py_ssize_t size, tuple octets):
    """Each word's bits, highest first. `octets` has those of each byte, to be added at once."""
    cdef list result = []
    cdef size_t index
    for index in range(<size_t>(size + 7) // 8):
        PySequence_InPlaceConcat(result, octets[(words[index // 8] >> (56 - index % 8 * 8)) & 255])
        if not index & 0xFFFF:
            PyErr_CheckSignals()
    del result[size:]
    return result
