from libc.stdint cimport int32_t


cdef inline Py_ssize_t place_of(const int32_t* keys, Py_ssize_t size, int32_t key) noexcept nogil:
    """In a sorted array, the index of the last entry that is at most `key`."""
    cdef Py_ssize_t first = 0, half
    while size > 1:
        half = size // 2
        first += half if keys[first + half] <= key else 0
        size -= half
    return first
