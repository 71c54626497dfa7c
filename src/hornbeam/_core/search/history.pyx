"""The tokens of all hypotheses as one tree of back-pointers, so that none is ever copied."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_New, PyList_SetItem
from cpython.ref cimport Py_INCREF
from libc.stdint cimport INT32_MAX

from hornbeam._core.base.memory cimport out_of_memory
from hornbeam._core.base.results cimport BETWEEN_SIGNAL_CHECKS


@cython.final
cdef class History(Owner):
    cdef int make_room(self, Py_ssize_t additions) except -1 nogil:
        """Allocate for so many calls of `append`, which can then not fail."""
        cdef Py_ssize_t needed = self.size + additions
        if needed > self.room:
            if needed > INT32_MAX:
                out_of_memory(needed * sizeof(Node))
            self.reserve(&self.nodes, needed * sizeof(Node))
            self.room = needed
        return 0

    cdef list paths(self, int32_t first, Py_ssize_t count, Py_ssize_t length):
        """The last `length` tokens on the way to each of `count` neighbouring nodes.

        They are traced together: their nodes lie side by side, and mostly share one int object.
        """
        cdef Py_ssize_t position, index, unchecked = 0
        cdef list paths = [PyList_New(length) for _ in range(count)]
        cdef int32_t shared = -1
        cdef Node node
        self.reserve(&self.cursors, count * sizeof(int32_t))
        for index in range(count):
            self.cursors[index] = <int32_t>(first + index)
        token = None
        for position in range(length - 1, -1, -1):
            for index in range(count):
                node = self.nodes[self.cursors[index]]
                self.cursors[index] = node.parent
                if node.token != shared:
                    token = shared = node.token
                Py_INCREF(token)
                PyList_SetItem(paths[index], position, token)
            unchecked += count
            if unchecked >= BETWEEN_SIGNAL_CHECKS:
                unchecked = PyErr_CheckSignals()
        return paths
