# Sets of tokens as bit masks, in the whole blocks that the kernels read.

from libc.stdint cimport uint64_t

from hornbeam._core.base.kernels cimport HB_WORDS, hb_blocks


cdef inline size_t mask_bytes(Py_ssize_t tokens) noexcept nogil:
    return hb_blocks(tokens) * HB_WORDS * sizeof(uint64_t)


cdef inline bint has_bit(const uint64_t* mask, Py_ssize_t token) noexcept nogil:
    return (mask[token >> 6] >> (token & 63)) & 1


cdef inline void set_bit(uint64_t* mask, Py_ssize_t token) noexcept nogil:
    mask[token >> 6] |= <uint64_t>1 << (token & 63)


cdef inline void clear_bit(uint64_t* mask, Py_ssize_t token) noexcept nogil:
    mask[token >> 6] &= ~(<uint64_t>1 << (token & 63))
