"""All stop strings as one automaton over bytes (Aho and Corasick, 1975): one look-up a byte."""

cimport cython


@cython.final
cdef class Matcher(Owner):
    def __init__(self, list strings):
        cdef bytes joined = b"".join(strings)
        cdef uint8_t byte
        cdef Automaton* automaton = &self.automaton
        automaton.width = 1
        for byte in joined:
            if not automaton.columns[byte]:
                automaton.columns[byte] = <int32_t>automaton.width
                automaton.width += 1
        self.reserve_zeroed(&automaton.moves, (len(joined) + 1) * automaton.width * sizeof(int32_t))
        self.reserve_zeroed(&automaton.states, (len(joined) + 1) * sizeof(State))
        plant(automaton, strings)
        complete(automaton)

    def feed(self, int32_t state, bytes text):
        """Read on from `state`, which is 0 at first, up to the end of the first match.

        Return the new state, the number of bytes read, how many of the last ones are or could
        become a stop string, and the index of the string that matched or None.
        """
        cdef Py_ssize_t read = read_to_match(&self.automaton, &state, text, len(text))
        cdef State reached = self.automaton.states[state]
        return state, read, reached.depth, reached.match - 1 if reached.match else None


cdef void plant(Automaton* automaton, list strings) except *:
    """Build the trie of the strings."""
    cdef int32_t state, count = 1
    cdef int32_t* move
    cdef uint8_t byte
    for number, string in enumerate(strings, 1):
        state = 0
        for byte in <bytes>string:
            move = &automaton.moves[state * automaton.width + automaton.columns[byte]]
            if not move[0]:
                automaton.states[count].depth = automaton.states[state].depth + 1
                move[0] = count
                count += 1
            state = move[0]
        automaton.states[state].match = number


cdef void complete(Automaton* automaton) except *:
    """Breadth first, give each state the moves and the match of its longest proper suffix."""
    cdef int32_t state, suffix, fallback
    cdef Py_ssize_t column
    cdef int32_t* move
    cdef list queue = [(0, 0)]
    for state, suffix in queue:
        if not automaton.states[state].match and automaton.states[suffix].match:
            automaton.states[state] = automaton.states[suffix]
        for column in range(automaton.width):
            move = &automaton.moves[state * automaton.width + column]
            fallback = automaton.moves[suffix * automaton.width + column] if state else 0
            if move[0]:
                queue.append((move[0], fallback))
            else:
                move[0] = fallback
