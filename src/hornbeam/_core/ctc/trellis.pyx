"""One frame of a forced alignment: the best score of each state in a band of places.

The floor rises by each frame's best log-probability, which no path can outdo. So a state at or
below the floor has no descendant above it, and the states above it keep their exact scores when the
others are dropped. This holds in floating point too, as rounding keeps the order of sums.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint16_t
from libc.string cimport memcpy

from hornbeam._core.base.kernels cimport HB_PLACES, hb_trellis

cdef enum:
    FRAMES_AT_ONCE = 16  # the band is fitted to its states this often
    VALUES_AT_ONCE = 4096  # of emissions, which then stay in the nearest cache

cdef struct Checkpoint:
    Py_ssize_t low, high
    double floor


cdef class Trellis(Emissions):
    cdef int lay_out(self) except -1 nogil:
        """Give each token its place. The last blank has one too, whose token is another blank."""
        cdef Py_ssize_t place, places = group_end(self.size)
        cdef int32_t token, before = -1
        self.choose_columns()
        self.reserve(&self.scores, (2 * places + HB_PLACES) * sizeof(double))
        self.reserve(&self.columns, places * sizeof(int32_t))
        self.reserve(&self.skips, places * sizeof(float))
        for place in range(places):
            token = self.tokens[min(place, self.size)]
            self.columns[place] = <int32_t>min(place, self.size) if self.picked else token
            self.skips[place] = -INFINITY if token == before else 0
            before = token
        self.band.in_blank, self.band.in_token = self.scores, self.scores + places + HB_PLACES
        self.band.columns, self.band.skips = self.columns, self.skips
        self.band.blank, self.band.width = self.columns[self.size], self.width
        self.work = 0
        return 0

    cdef void start(self, double floor) noexcept nogil:
        """Stand in the first blank, before the first frame."""
        self.floor, self.stacked = floor, 0
        self.band.low = self.band.high = 0
        fit(&self.band, 0, HB_PLACES)
        self.band.in_blank[0] = 0

    cdef Py_ssize_t advance(
        self, Py_ssize_t frame, Py_ssize_t end, Cone cone, const Moves* moves
    ) except -1 nogil:
        """Go on to `end`, or until no state is left; return the frame that was reached."""
        cdef hb_trellis* band = &self.band
        cdef Py_ssize_t count, index, stride = moves.stride if moves else 0
        cdef uint16_t* words = NULL
        while frame < end:
            count = min(end - frame, <Py_ssize_t>FRAMES_AT_ONCE, 1 + VALUES_AT_ONCE // self.width)
            fit(
                band,
                max(band.low, lowest_place(cone, frame)),
                group_end(min(band.high - 1 + count, cone.place)),
            )
            if band.low >= band.high:
                break
            if moves:
                words = moves.words + (frame - moves.frame) * stride
                words += (band.low - moves.place) // HB_PLACES
            self.load(frame, count)
            self.ranker.target.wide.advance(band, self.values, count, words, stride)
            self.work += count * (band.high - band.low)
            self.spend(count * (band.high - band.low))
            if self.floor > -INFINITY:
                for index in range(count):
                    self.floor += self.ceiling(frame + index)
            frame += count
            if not trim(band, self.floor):
                break
        return frame

    cdef int push(self) except -1 nogil:
        """Keep the band as it stands, to go on from it again."""
        cdef Checkpoint checkpoint = Checkpoint(self.band.low, self.band.high, self.floor)
        cdef size_t size = (checkpoint.high - checkpoint.low) * sizeof(double)
        self.reserve(&self.stack, self.stacked + 2 * size + sizeof(Checkpoint))
        memcpy(self.stack + self.stacked, self.band.in_blank + checkpoint.low, size)
        memcpy(self.stack + self.stacked + size, self.band.in_token + checkpoint.low, size)
        memcpy(self.stack + self.stacked + 2 * size, &checkpoint, sizeof(Checkpoint))
        self.stacked += 2 * size + sizeof(Checkpoint)
        return 0

    cdef void pop(self) noexcept nogil:
        cdef Checkpoint checkpoint
        memcpy(&checkpoint, self.stack + self.stacked - sizeof(Checkpoint), sizeof(Checkpoint))
        cdef size_t size = (checkpoint.high - checkpoint.low) * sizeof(double)
        self.stacked -= 2 * size + sizeof(Checkpoint)
        memcpy(self.band.in_blank + checkpoint.low, self.stack + self.stacked, size)
        memcpy(self.band.in_token + checkpoint.low, self.stack + self.stacked + size, size)
        self.band.low, self.band.high = checkpoint.low, checkpoint.high
        self.floor = checkpoint.floor

    cdef double score_of(self, Py_ssize_t state) noexcept nogil:
        """States count from the first blank, so that odd ones are tokens."""
        cdef const double* scores = self.band.in_token if state & 1 else self.band.in_blank
        return scores[state >> 1] if self.band.low <= state >> 1 < self.band.high else -INFINITY


cdef void fit(hb_trellis* band, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    """Move the band's edges. Nothing has reached the places that it gains, or lies below it."""
    cdef Py_ssize_t place
    for place in range(band.high, high):
        band.in_blank[place] = band.in_token[place] = -INFINITY
    band.low, band.high = low, high
    band.in_token[low - 1] = -INFINITY


cdef bint trim(hb_trellis* band, double floor) noexcept nogil:
    """Drop the groups at either edge that have no state above the floor; say if any are left."""
    while band.low < band.high and is_hopeless(band, band.low, floor):
        band.low += HB_PLACES
    while band.low < band.high and is_hopeless(band, band.high - HB_PLACES, floor):
        band.high -= HB_PLACES
    return band.low < band.high


cdef inline bint is_hopeless(const hb_trellis* band, Py_ssize_t first, double floor) noexcept nogil:
    cdef Py_ssize_t place
    for place in range(first, first + HB_PLACES):
        if band.in_blank[place] > floor or band.in_token[place] > floor:
            return False
    return True
