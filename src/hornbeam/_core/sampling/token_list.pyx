"""A list of tokens that can be cut down to its best, in linear time."""

cimport cython
from libc.stdint cimport uint64_t


@cython.final
cdef class TokenList(Owner):
    cdef int make_room(self, Py_ssize_t additions) except -1 nogil:
        return self.reserve(&self.items, (self.size + additions) * sizeof(ListedToken))

    cdef void keep_best(self, double goal, bint by_weight) noexcept nogil:
        """Keep the fewest best tokens whose number, or weight, reaches `goal`: a quickselect."""
        cdef ListedToken* items = self.items
        cdef Py_ssize_t kept = 0, end = self.size, split, index
        cdef uint64_t chance = 0
        cdef ListedToken pivot, other
        cdef double gained
        cdef bint better
        if is_ranked(items, end):  # as top-k leaves them
            while kept < end and goal > 0:
                goal -= items[kept].weight if by_weight else 1
                kept += 1
        while kept < end and goal > 0:
            chance = chance * <uint64_t>6364136223846793005ULL + <uint64_t>1442695040888963407ULL
            index = kept + ((chance >> 32) * <uint64_t>(end - kept) >> 32)
            pivot, items[index] = items[index], items[end - 1]
            split, gained = kept, 0
            for index in range(kept, end - 1):  # without a branch, which would be unpredictable
                other = items[index]
                better = outranks(&other, &pivot)
                items[index] = items[split]
                items[split] = other
                split += better
                gained += other.weight * better
            items[end - 1] = items[split]
            items[split] = pivot
            if not by_weight:
                gained = split - kept
            if gained >= goal:
                end = split
            else:
                goal -= gained + (pivot.weight if by_weight else 1)
                kept = split + 1
        self.size = kept


cdef inline bint outranks(const ListedToken* a, const ListedToken* b) noexcept nogil:
    return (a.value > b.value) | ((a.value == b.value) & (a.token < b.token))


cdef inline bint is_ranked(const ListedToken* items, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(1, size):
        if outranks(&items[index], &items[index - 1]):
            return False
    return True
