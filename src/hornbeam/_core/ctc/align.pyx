"""The likeliest alignment of a known text, in memory that grows with frames plus tokens.

A short stretch of frames records its moves, two bits for each frame and token, and is traced back
through them. A long one keeps only a few checkpoints. Its parts are then run again, the last one
first, each for just the states that lead to where the path is known to go on.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint16_t

from hornbeam._core.base.kernels cimport HB_PLACES
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.results cimport list_of
from hornbeam._core.base.rows cimport Rows, data_of
from hornbeam._core.ctc.trellis cimport Cone, Moves, Trellis, group_end, lowest_place

cdef enum:
    MOST_MOVES = 1 << 22  # frames times places, in a stretch that records them
    CHECKPOINTS = 32  # in a stretch that does not
    WORTH_BOUNDING = 256  # tokens
    FIRST_MARGIN = 64  # nats


@cython.final
cdef class CtcAligner(Trellis):
    cdef object targets, result_type
    cdef list texts
    cdef double score
    cdef Moves moves
    cdef int32_t* frames
    cdef int32_t* ends

    def __init__(self, targets, result_type):
        self.rows, self.ranker = Rows(targets.scores), Ranker()
        self.targets, self.texts, self.result_type = targets, targets.items, result_type

    def solve(self, Py_ssize_t item):
        self.rows.open(item)
        self.score = -INFINITY
        if self.take_tokens(self.texts[item], self.rows.column(self.targets.blank)):
            self.run(self.estimate_work())
        else:
            self.targets.check(item)
        if self.score == -INFINITY:
            self.targets.no_path(item)
        return self.result()

    cdef double estimate_work(self) noexcept:
        cdef Py_ssize_t size = len(self.texts[self.rows.item])
        return self.rows.length * (20 + 0.25 * (self.rows.width + size))

    cdef bint take_tokens(self, array, Py_ssize_t blank) except -1:
        """Copy the text, and say whether it would pass `Targets.check`."""
        cdef const int64_t* given = <const int64_t*>data_of(array)
        cdef int64_t token, before = -1
        cdef Py_ssize_t place, needed = 0
        self.size = len(array)
        self.reserve(&self.tokens, (self.size + 1) * sizeof(int32_t))
        for place in range(self.size):
            token = given[place]
            if not 0 <= token < self.rows.width or token == blank:
                return False
            self.tokens[place] = <int32_t>token
            needed += 1 + (token == before)
            before = token
        self.tokens[self.size] = <int32_t>blank
        return needed <= self.rows.length

    cdef result(self):
        cdef Py_ssize_t place, size = self.size
        cdef list confidences = [
            self.confidence(self.tokens[place], self.frames[place], self.ends[place])
            for place in range(size)
        ]
        columns = (self.rows.width, self.tokens[size]) if self.rows.width else ()
        return self.result_type(
            list_of(self.tokens, size),
            self.score,
            list_of(self.frames, size),
            list_of(self.ends, size),
            confidences,
            *columns,
        )

    cdef int search(self) except -1 nogil:
        self.lay_out()
        cdef Py_ssize_t state = self.forward()
        if self.score == -INFINITY:
            return self.survey()  # bad input further on is the better thing to report
        self.reserve(&self.frames, self.size * sizeof(int32_t))
        self.reserve_zeroed(&self.ends, self.size * sizeof(int32_t))
        self.trace(0, Cone(self.rows.length, self.size), state)
        return 0

    cdef Py_ssize_t forward(self) except -1 nogil:
        """Set the best score, and return the state that it ends in.

        A sweep finds the best path if that lies within a margin of the best of every frame, and
        otherwise finds none. So the margin is widened, to what the frames so far suggest, until
        one does. Once the failures have cost a share of the whole table, there is no margin.
        """
        cdef Py_ssize_t length = self.rows.length, reached, state
        cdef double margin = INFINITY
        if self.size >= WORTH_BOUNDING:
            self.survey()
            margin = FIRST_MARGIN
        while True:
            self.start(-margin)
            reached = self.sweep(0, Cone(length, self.size))
            state = 2 * self.size
            state -= self.score_of(state - 1) > self.score_of(state)
            self.score = self.score_of(state)
            if self.score > self.floor or margin == INFINITY:
                return state
            margin *= max(2, min(8, 1.5 * length / reached))
            if self.work > 0.25 * length * self.size:
                margin = INFINITY

    cdef Py_ssize_t sweep(self, Py_ssize_t first, Cone cone) except -1 nogil:
        """Advance through a stretch, keeping what `trace` needs; return the frame reached."""
        cdef Py_ssize_t words, frame = first, part = part_length(first, cone)
        if not part:
            self.moves.frame, self.moves.place = first, lowest_place(cone, first)
            self.moves.stride = (group_end(cone.place) - self.moves.place) // HB_PLACES
            words = (cone.end - first) * self.moves.stride
            self.reserve(&self.moves.words, words * sizeof(uint16_t))
            return self.advance(first, cone.end, cone, &self.moves)
        while frame < cone.end and self.band.low < self.band.high:
            self.push()
            frame = self.advance(frame, min(frame + part, cone.end), cone, NULL)
        return frame

    cdef Py_ssize_t trace(self, Py_ssize_t first, Cone cone, Py_ssize_t state) except -1 nogil:
        """From the state in a swept stretch's last frame, return the one before its first."""
        cdef Py_ssize_t start, part = part_length(first, cone)
        if not part:
            return self.follow_moves(cone.end, state)
        while cone.end > first:
            start, cone.place = cone.end - 1 - (cone.end - 1 - first) % part, state >> 1
            self.pop()
            self.sweep(start, cone)
            state = self.trace(start, cone, state)
            cone.end = start
        return state

    cdef Py_ssize_t follow_moves(self, Py_ssize_t end, Py_ssize_t state) noexcept nogil:
        cdef Moves moves = self.moves
        cdef Py_ssize_t frame, place, word
        cdef unsigned bits
        for frame in range(end - 1, moves.frame - 1, -1):
            place = state >> 1
            word = (frame - moves.frame) * moves.stride + <size_t>(place - moves.place) // HB_PLACES
            bits = moves.words[word] >> <size_t>place % HB_PLACES
            if state & 1:
                self.frames[place] = <int32_t>frame
                self.ends[place] = max(self.ends[place], <int32_t>frame + 1)
                if not bits >> HB_PLACES & 1:
                    state -= 1 if bits & 1 or self.skips[place] else 2
            elif not bits & 1:
                state -= 1
        return state


cdef inline Py_ssize_t part_length(Py_ssize_t first, Cone cone) noexcept nogil:
    """The frames from one of a stretch's checkpoints to the next, or 0 if it records its moves."""
    cdef Py_ssize_t length = cone.end - first
    if <double>length * min(length, cone.place) <= MOST_MOVES:
        return 0
    return (length + CHECKPOINTS - 1) // CHECKPOINTS
