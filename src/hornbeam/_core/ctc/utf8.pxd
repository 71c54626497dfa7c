# Whether bytes make a character, by table 3-7 of the Unicode standard, as Python decodes them.

from libc.stdint cimport uint8_t

# The start of a character whose bytes come in separate tokens.
cdef struct Unfinished:
    uint8_t bytes[4]
    uint8_t size, missing


cdef inline int bytes_after(uint8_t lead) noexcept nogil:
    """How many must follow a byte that is not ASCII; 0 if no character starts with it."""
    return 0 if lead < 0xC2 or lead > 0xF4 else 1 + (lead >= 0xE0) + (lead >= 0xF0)


cdef inline bint continues(const Unfinished* start, uint8_t byte) noexcept nogil:
    cdef uint8_t lead = start.bytes[0] if start.size == 1 else 0
    cdef uint8_t least = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    cdef uint8_t most = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    return least <= byte <= most
