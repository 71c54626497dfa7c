"""A table of counts for each hypothesis, which costs nothing to fork however long it has grown.

A table is a radix tree over the keys, named by the index of its root; 0 is the empty table. Tables
share branches, and a branch is copied only when one of several owners writes to it. So a
hypothesis with one child hands its table on as it is, and a fork copies one path from the root.
"""

cimport cython
from libc.stdint cimport INT32_MAX
from libc.string cimport memset

from hornbeam._core.base.kernels cimport hb_lowest_bit
from hornbeam._core.base.memory cimport out_of_memory


@cython.final
cdef class Counts(Owner):
    def __init__(self):
        self.used = 1
        self.make_room(16)
        memset(self.branches, 0, sizeof(Branch))
        self.usage[0] = Usage(0, 0)

    cdef void clear(self, Py_ssize_t keys) noexcept nogil:
        """Forget all tables. From now on keys are below `keys`."""
        self.used, self.free, self.top_shift = 1, 0, 0
        while (keys - 1) >> self.top_shift >= FAN_OUT:
            self.top_shift += DIGIT_BITS

    cdef int make_room(self, Py_ssize_t additions) except -1 nogil:
        """Allocate for so many calls of `add`, which can then not fail."""
        cdef Py_ssize_t needed = self.used + additions * (self.top_shift // DIGIT_BITS + 1)
        if needed > self.room:
            needed += needed // 2
            if needed > INT32_MAX:
                out_of_memory(needed * sizeof(Branch))
            self.reserve(&self.branches, needed * sizeof(Branch))
            self.reserve(&self.usage, needed * sizeof(Usage))
            self.room = needed
        return 0

    cdef int32_t add(self, int32_t* table, int32_t key, int32_t amount) noexcept nogil:
        """Raise a count in the caller's table, and return what it was."""
        cdef int32_t* slot = table
        cdef int shift = self.top_shift, digit
        cdef int32_t branch
        while shift >= 0:
            branch = slot[0]
            if self.usage[branch].owners != 1:
                branch = slot[0] = copy(self, branch, shift)
            digit = (key >> shift) & (FAN_OUT - 1)
            self.usage[branch].filled |= 1 << digit
            slot = &self.branches[branch].slots[digit]
            shift -= DIGIT_BITS
        slot[0] += amount
        return slot[0] - amount

    cdef void drop(self, int32_t table) noexcept nogil:
        if table:
            release(self, table, self.top_shift)

    cdef Py_ssize_t list_all(self, int32_t table, Count* out) noexcept nogil:
        """Write out the counts that are not 0, in the order of their keys; return how many."""
        return walk(self, table, self.top_shift, 0, out) - out


cdef inline int32_t copy(Counts counts, int32_t branch, int shift) noexcept nogil:
    """Trade a share in a branch for a copy of one's own."""
    cdef int32_t own = counts.free
    cdef uint32_t filled = counts.usage[branch].filled
    if own:
        counts.free = counts.branches[own].slots[0]
    else:
        own = <int32_t>counts.used
        counts.used += 1
    counts.branches[own] = counts.branches[branch]
    counts.usage[own] = Usage(1, filled)
    counts.usage[branch].owners -= branch != 0
    while shift and filled:
        counts.usage[counts.branches[own].slots[hb_lowest_bit(filled)]].owners += 1
        filled &= filled - 1
    return own


cdef inline void release(Counts counts, int32_t branch, int shift) noexcept nogil:
    counts.usage[branch].owners -= 1
    if not counts.usage[branch].owners:
        recycle(counts, branch, shift)


cdef void recycle(Counts counts, int32_t branch, int shift) noexcept nogil:
    cdef uint32_t filled = counts.usage[branch].filled
    while shift and filled:
        release(counts, counts.branches[branch].slots[hb_lowest_bit(filled)], shift - DIGIT_BITS)
        filled &= filled - 1
    counts.branches[branch].slots[0] = counts.free
    counts.free = branch


cdef Count* walk(Counts counts, int32_t branch, int shift, int32_t key, Count* out) noexcept nogil:
    cdef uint32_t filled = counts.usage[branch].filled
    cdef int32_t digit, below
    while filled:
        digit = hb_lowest_bit(filled)
        filled &= filled - 1
        below = counts.branches[branch].slots[digit]
        if shift:
            out = walk(counts, below, shift - DIGIT_BITS, key | digit << shift, out)
        else:
            out[0] = Count(key | digit, below)
            out += 1
    return out
