"""Memory with an owner, so that no error path leaks."""

from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, realloc
from libc.string cimport memmove, memset


# The slack of a block would hide small overruns from AddressSanitizer, so it is marked.
cdef extern from *:
    """
    #ifdef __SANITIZE_ADDRESS__
    #include <sanitizer/asan_interface.h>
    #define mark_usable(part, size, whole, whole_size) \\
        (ASAN_POISON_MEMORY_REGION(whole, whole_size), ASAN_UNPOISON_MEMORY_REGION(part, size))
    #else
    #define mark_usable(part, size, whole, whole_size)
    #endif
    """
    void mark_usable(void* part, size_t size, void* whole, size_t whole_size) nogil

cdef enum:
    ALIGNMENT = 64  # a cache line, and the widest vector


cdef int out_of_memory(size_t size) except -1 nogil:
    with gil:
        raise MemoryError(f"hornbeam cannot allocate {size:,} bytes")


cdef class Owner:
    """A base class whose pointer fields grow on request and are freed with the object."""

    def __dealloc__(self):
        cdef int i
        for i in range(self.block_count):
            free(self.blocks[i].start)

    cdef int reserve(self, void* field, size_t size) except -1 nogil:
        """Make the pointer at `field` point to at least `size` bytes, keeping what it held."""
        cdef Block* block = self.blocks
        cdef Block* end = self.blocks + self.block_count
        while block < end and block.field != field:
            block += 1
        if block == end:
            assert self.block_count < MOST_BLOCKS
            block.field = <void**>field
            self.block_count += 1
        elif block.start and size <= block.size:
            return 0
        if not block.start or size > block.capacity:
            grow(block, max(size, block.capacity + block.capacity // 2))
        block.size = size
        mark_usable(block.field[0], size, block.start, block.capacity + ALIGNMENT)
        return 0

    cdef int reserve_zeroed(self, void* field, size_t size) except -1 nogil:
        self.reserve(field, size)
        memset((<void**>field)[0], 0, size)
        return 0


cdef int grow(Block* block, size_t capacity) except -1 nogil:
    cdef size_t old_offset = <uintptr_t>block.field[0] - <uintptr_t>block.start
    cdef char* start = <char*>realloc(block.start, capacity + ALIGNMENT)
    if not start:
        return out_of_memory(capacity)
    cdef size_t offset = (0 - <uintptr_t>start) % ALIGNMENT
    if offset != old_offset:
        memmove(start + offset, start + old_offset, block.size)
    block.start, block.capacity = start, capacity
    block.field[0] = start + offset
    return 0
