cimport cython
from libc.stdint cimport int32_t

from hornbeam._core.base.memory cimport Owner

cdef enum:
    START = -1  # before every first run

# A token or the blank, from this frame until the next run starts.
cdef struct Run:
    int32_t parent, token, frame


@cython.final
cdef class Alignments(Owner):
    cdef Run* runs  # a parent comes before its children
    cdef Py_ssize_t size, room, crowded
    cdef int32_t* places  # while collecting: where each run moves to, if it is marked
    cdef int32_t* columns

    cdef void clear(self) noexcept nogil
    cdef int grow(self, Py_ssize_t additions) except -1 nogil
    cdef int unmark(self) except -1 nogil
    cdef void mark(self, int32_t run) noexcept nogil
    cdef void compact(self) noexcept nogil
    cdef tuple read(self, int32_t last, int32_t end, int32_t blank)

    cdef inline int make_room(self, Py_ssize_t additions) except -1 nogil:
        """Allocate for so many calls of `append`, which can then not fail."""
        return self.grow(additions) if self.size + additions > self.room else 0

    cdef inline int32_t append(self, int32_t parent, int32_t token, int32_t frame) noexcept nogil:
        self.runs[self.size] = Run(parent, token, frame)
        self.size += 1
        return <int32_t>(self.size - 1)

    cdef inline int32_t moved(self, int32_t run) noexcept nogil:
        """Where `compact` has put a marked run."""
        return START if run == START else self.places[run]
