from libc.stdint cimport uint64_t


cdef inline uint64_t split_mix(uint64_t state, uint64_t position) noexcept nogil:
    """The number at a position of the SplitMix64 stream (Steele, Lea and Flood, 2014)."""
    cdef uint64_t z = state + (position + 1) * <uint64_t>0x9E3779B97F4A7C15ULL
    z = (z ^ (z >> 30)) * <uint64_t>0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * <uint64_t>0x94D049BB133111EBULL
    return z ^ (z >> 31)
