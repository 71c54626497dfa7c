from libc.stdint cimport int32_t, uint64_t

from hornbeam._core.base.bits cimport has_bit
from hornbeam._core.base.memory cimport Owner
from hornbeam._core.search.scoring cimport USED
from hornbeam._core.stepwise.token_set cimport TokenSet

cdef struct Penalties:
    double frequency, presence, repetition
    int32_t no_repeat_ngram
    bint shifts  # some token's value is changed, rather than just kept or banned
    bint rewards  # a token can gain, by a bias or by having been used
    bint reads_counts, reads_prompt

    uint64_t* unbiased  # a mask; NULL without a bias
    TokenSet biased  # those whose bias is finite
    double* biases


cdef int read_penalties(Owner owner, Penalties* penalties, options, Py_ssize_t width) except -1


cdef inline bint has_bias(const Penalties* penalties, int32_t token) noexcept nogil:
    return penalties.unbiased and not has_bit(penalties.unbiased, token)


cdef inline double penalise(const Penalties* penalties, double value, int32_t count) noexcept nogil:
    """Of a value, bias included, for a token's entry in a table of counts."""
    if count:
        value = value * penalties.repetition if value < 0 else value / penalties.repetition
    if count >= USED:
        value -= penalties.frequency * (count // USED) + penalties.presence
    return value
