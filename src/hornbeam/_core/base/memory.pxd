cdef enum:
    MOST_BLOCKS = 16

cdef struct Block:
    void** field
    char* start
    size_t size, capacity


cdef class Owner:
    cdef Block blocks[MOST_BLOCKS]
    cdef int block_count

    cdef int reserve(self, void* field, size_t size) except -1 nogil
    cdef int reserve_zeroed(self, void* field, size_t size) except -1 nogil


cdef int out_of_memory(size_t size) except -1 nogil
