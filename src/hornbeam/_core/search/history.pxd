cimport cython
from libc.stdint cimport int32_t

from hornbeam._core.base.memory cimport Owner

cdef enum:
    START = -1  # the node before every first token

cdef struct Node:
    int32_t parent, token


@cython.final
cdef class History(Owner):
    cdef Node* nodes
    cdef int32_t* cursors
    cdef Py_ssize_t size, room

    cdef int make_room(self, Py_ssize_t additions) except -1 nogil
    cdef list paths(self, int32_t first, Py_ssize_t count, Py_ssize_t length)

    cdef inline int32_t append(self, int32_t parent, int32_t token) noexcept nogil:
        self.nodes[self.size] = Node(parent, token)
        self.size += 1
        return <int32_t>(self.size - 1)
