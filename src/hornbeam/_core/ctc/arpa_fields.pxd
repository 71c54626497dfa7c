# The fields of a line of an ARPA file. Each function stops at the end of the line, though it may
# look up to 8 bytes further, so the text must end in a line break and padding.

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, NAN, pow
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from hornbeam._core.base.hashing cimport split_mix
from hornbeam._core.base.kernels cimport hb_lowest_bit

ctypedef const uint8_t* Text

cdef extern from *:
    """
    static const double TENTHS[] = {1, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10,
                                    1e-11, 1e-12, 1e-13, 1e-14, 1e-15};
    #define EACH_BYTE(value) (0x0101010101010101ULL * (value))
    """
    const double[16] TENTHS
    uint64_t EACH_BYTE(int value) nogil


cdef inline bint is_gap(uint8_t byte) noexcept nogil:
    return byte == c" " or byte == c"\t"


cdef inline bint is_break(uint8_t byte) noexcept nogil:
    return byte == c"\n" or byte == c"\r"


cdef inline bint ends_field(uint8_t byte) noexcept nogil:
    return is_gap(byte) or is_break(byte)


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return c"0" <= byte <= c"9"


cdef inline Text skip_gaps(Text text) noexcept nogil:
    while is_gap(text[0]):
        text += 1
    return text


cdef inline uint64_t eight_bytes(Text text) noexcept nogil:
    cdef uint64_t block
    memcpy(&block, text, 8)
    return block


cdef inline Text read_word(Text text, uint64_t* hash) noexcept nogil:
    """Hash a word, eight bytes at a time, and return its end."""
    cdef uint64_t block, low, mixed = 0
    cdef int length
    while True:
        block = eight_bytes(text)
        low = (block - EACH_BYTE(0x21)) & ~block & EACH_BYTE(0x80)  # spaces and control codes
        if low:
            length = hb_lowest_bit(low) >> 3
            if ends_field(text[length]):
                hash[0] = split_mix(mixed ^ (block & ((<uint64_t>1 << 8 * length) - 1)), 0)
                return text + length
            # Any other control code belongs to the word, and the next block starts after it.
            block, text = block << (56 - 8 * length), text + length - 7
        mixed = split_mix(mixed ^ block, 0)
        text += 8


cdef inline Text read_number(Text text, float* number) noexcept nogil:
    """Read a decimal number or an infinity, and return its end. Anything else gives NaN."""
    cdef bint negative = text[0] == c"-"
    cdef Text start = text + (negative or text[0] == c"+")
    cdef uint64_t digits = 0
    cdef int64_t places = 0
    cdef double size
    text = read_digits(start, &digits, &places)
    places -= text - start
    if text[0] == c".":
        start += 1
        text += 1
        if digits < 1_000_000:
            text = read_eight_digits(text, &digits, &places)
        text = read_digits(text, &digits, &places)
    if text == start:
        text = read_infinity(text, &size)
    else:
        if text[0] | 0x20 == c"e":
            text = read_exponent(text, &places)
        size = digits * (TENTHS[places] if 0 <= places < 16 else pow(10, min(-places, 99)))
    if not ends_field(text[0]):
        size = NAN
    number[0] = <float>(INFINITY if size > FLT_MAX else size) * (-1 if negative else 1)
    return text


cdef inline Text read_digits(Text text, uint64_t* digits, int64_t* places) noexcept nogil:
    """Append the digits that fit, and count them. A number is `digits / 10 ** places`."""
    while is_digit(text[0]):
        if digits[0] < 100_000_000_000_000ULL:
            digits[0] = 10 * digits[0] + (text[0] - c"0")
            places[0] += 1
        text += 1
    return text


cdef inline Text read_eight_digits(Text text, uint64_t* digits, int64_t* places) noexcept nogil:
    """Append up to eight decimals, filled up with zeros, with no branch on how many there are."""
    cdef uint64_t block = eight_bytes(text) ^ EACH_BYTE(c"0")
    cdef uint64_t others = (block | block + EACH_BYTE(0x76)) & EACH_BYTE(0x80)
    cdef int length = hb_lowest_bit(others) >> 3 if others else 8
    block &= ((others & (0 - others)) >> 7) - 1
    # Neighbouring digits are joined into pairs, then fours, then all eight.
    block = (block * 10 + (block >> 8)) & 0x00FF00FF00FF00FFULL
    block = (block * 100 + (block >> 16)) & 0x0000FFFF0000FFFFULL
    digits[0] = digits[0] * 100_000_000 + ((block * 10_000 + (block >> 32)) & 0xFFFFFFFFULL)
    places[0] += 8
    return text + length


cdef inline Text read_exponent(Text text, int64_t* places) noexcept nogil:
    cdef bint negative = text[1] == c"-"
    cdef Text start = text + 1 + (negative or text[1] == c"+")
    cdef uint64_t exponent = 0
    cdef int64_t length = 0
    cdef Text end = read_digits(start, &exponent, &length)
    places[0] += <int64_t>exponent if negative else -<int64_t>exponent
    return end if length else text


cdef inline Text read_infinity(Text text, double* size) noexcept nogil:
    cdef uint64_t lower = eight_bytes(text) | EACH_BYTE(0x20)
    cdef const char* name = b"infinity"
    cdef uint64_t difference = lower ^ eight_bytes(<Text>name)
    if difference & 0xFFFFFF:
        size[0] = NAN
        return text
    size[0] = INFINITY
    return text + (3 if difference else 8)
