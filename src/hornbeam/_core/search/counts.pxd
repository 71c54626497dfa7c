cimport cython
from libc.stdint cimport int32_t, uint32_t

from hornbeam._core.base.memory cimport Owner

cdef enum:
    DIGIT_BITS = 4
    FAN_OUT = 1 << DIGIT_BITS

cdef struct Branch:
    int32_t slots[FAN_OUT]  # branches below, or counts at the lowest level

cdef struct Usage:
    int32_t owners
    uint32_t filled  # a bit for each slot that is not 0

cdef struct Count:
    int32_t key, count


@cython.final
cdef class Counts(Owner):
    cdef Branch* branches
    cdef Usage* usage
    cdef Py_ssize_t used, room
    cdef int32_t free
    cdef int top_shift

    cdef void clear(self, Py_ssize_t keys) noexcept nogil
    cdef int make_room(self, Py_ssize_t additions) except -1 nogil
    cdef int32_t add(self, int32_t* table, int32_t key, int32_t amount) noexcept nogil
    cdef void drop(self, int32_t table) noexcept nogil
    cdef Py_ssize_t list_all(self, int32_t table, Count* out) noexcept nogil

    cdef inline void share(self, int32_t table) noexcept nogil:
        if table:
            self.usage[table].owners += 1

    cdef inline int32_t get(self, int32_t table, int32_t key) noexcept nogil:
        cdef int shift = self.top_shift
        while shift >= 0:
            table = self.branches[table].slots[(key >> shift) & (FAN_OUT - 1)]
            shift -= DIGIT_BITS
        return table
