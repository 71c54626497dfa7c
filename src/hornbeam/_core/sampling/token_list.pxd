# A few tokens of a row, held apart from it with values of their own.

cimport cython
from libc.stdint cimport int32_t

from hornbeam._core.base.memory cimport Owner

cdef struct ListedToken:
    double value, weight
    int32_t token


@cython.final
cdef class TokenList(Owner):
    cdef ListedToken* items
    cdef Py_ssize_t size

    cdef int make_room(self, Py_ssize_t additions) except -1 nogil
    cdef void keep_best(self, double goal, bint by_weight) noexcept nogil

    cdef inline void append(self, int32_t token, double value, double weight) noexcept nogil:
        self.items[self.size] = ListedToken(value, weight, token)
        self.size += 1
