"""What the prefix search asks of something that scores texts."""

from libc.stdint cimport int32_t


cdef class Scorer(Owner):
    """A scorer never changes, so threads may share it. The search holds its states."""

    cdef void start(self, State* state) noexcept nogil:
        """Write the state of the empty text."""

    cdef void copy(self, const State* state, State* to) noexcept nogil:
        pass

    cdef double rise(self, int32_t token) noexcept nogil:
        """The most that a token can add to any outlook."""
        return 0

    cdef double ceiling(self, State* state, int32_t token) noexcept nogil:
        """The most that this state's outlook can be after a token. It is cheaper than `extend`."""
        return state.outlook + self.rise(token)

    cdef void extend(self, State* state, int32_t token, State* child) noexcept nogil:
        """Write the state that follows a token. The old one may keep what it has worked out."""

    cdef void finish(self, State* state) noexcept nogil:
        """End the text, so that its outlook is its whole score."""

    cdef tuple describe(self, const State* state):
        """What a result is to say of a finished text."""
        return ()
