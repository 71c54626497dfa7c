from libc.stdint cimport int32_t, uint16_t

from hornbeam._core.base.kernels cimport HB_PLACES, hb_trellis
from hornbeam._core.ctc.emissions cimport Emissions

# The states that can lead to `place` by the frame before `end`, as a frame gains one place at most.
cdef struct Cone:
    Py_ssize_t end, place

# The kernel's moves for the frames from `frame` on, and in each the places from `place` on.
cdef struct Moves:
    uint16_t* words
    Py_ssize_t frame, place, stride


cdef class Trellis(Emissions):
    cdef hb_trellis band
    cdef double floor  # states at or below it are dropped
    cdef double work  # done so far, in places times frames
    cdef double* scores  # the band's two arrays
    cdef int32_t* columns
    cdef float* skips
    cdef char* stack  # of checkpoints, each after its scores
    cdef Py_ssize_t stacked

    cdef int lay_out(self) except -1 nogil
    cdef void start(self, double floor) noexcept nogil
    cdef Py_ssize_t advance(
        self, Py_ssize_t frame, Py_ssize_t end, Cone cone, const Moves* moves
    ) except -1 nogil
    cdef int push(self) except -1 nogil
    cdef void pop(self) noexcept nogil
    cdef double score_of(self, Py_ssize_t state) noexcept nogil


cdef inline Py_ssize_t lowest_place(Cone cone, Py_ssize_t frame) noexcept nogil:
    """The start of the lowest group of places that the cone has just before `frame`."""
    return max(0, cone.place - 1 - (cone.end - frame)) // HB_PLACES * HB_PLACES


cdef inline Py_ssize_t group_end(Py_ssize_t place) noexcept nogil:
    return (place // HB_PLACES + 1) * HB_PLACES
