"""All stop strings as one automaton over bytes (Aho and Corasick, 1975): one look-up a byte."""

cimport cython


@cython.final
cdef class Matcher(Owner):
    def __init__(self, list strings):
        cdef bytes joined = b"".join(strings)
        cdef uint8_t byte
        self.width = 1
        for byte in joined:
            if not self.columns[byte]:
                self.columns[byte] = <int32_t>self.width
                self.width += 1
        self.reserve_zeroed(&self.moves, (len(joined) + 1) * self.width * sizeof(int32_t))
        self.reserve_zeroed(&self.states, (len(joined) + 1) * sizeof(State))
        plant(self, strings)
        complete(self)

    def feed(self, int32_t state, bytes text):
        """Read on from `state`, which is 0 at first, up to the end of the first match.

        Return the new state, the number of bytes read, how many of the last ones are or could
        become a stop string, and the index of the string that matched or None.
        """
        cdef Py_ssize_t read = self.advance(&state, text, len(text))
        cdef State reached = self.states[state]
        return state, read, reached.depth, reached.match - 1 if reached.match else None


cdef void plant(Matcher matcher, list strings) except *:
    """Build the trie of the strings."""
    cdef int32_t state, count = 1
    cdef int32_t* move
    cdef uint8_t byte
    for number, string in enumerate(strings, 1):
        state = 0
        for byte in <bytes>string:
            move = &matcher.moves[state * matcher.width + matcher.columns[byte]]
            if not move[0]:
                matcher.states[count].depth = matcher.states[state].depth + 1
                move[0] = count
                count += 1
            state = move[0]
        matcher.states[state].match = number


cdef void complete(Matcher matcher) except *:
    """Breadth first, give each state the moves and the match of its longest proper suffix."""
    cdef int32_t state, suffix, fallback
    cdef Py_ssize_t column
    cdef int32_t* move
    cdef list queue = [(0, 0)]
    for state, suffix in queue:
        if not matcher.states[state].match and matcher.states[suffix].match:
            matcher.states[state] = matcher.states[suffix]
        for column in range(matcher.width):
            move = &matcher.moves[state * matcher.width + column]
            fallback = matcher.moves[suffix * matcher.width + column] if state else 0
            if move[0]:
                queue.append((move[0], fallback))
            else:
                move[0] = fallback
