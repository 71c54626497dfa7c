# Prefixes that a scorer cannot tell apart are summed, and those that cannot win are dropped.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from hornbeam._core.ctc.prefix cimport NONE, Beam, Endings, Prefix, add, is_same, no_mass, sum_up


cdef inline Py_ssize_t recombine(
    Prefix* prefixes, Py_ssize_t size, int32_t* table, Py_ssize_t places, bint drops_beaten
) noexcept nogil:
    """Return how many prefixes are left. `table` is an empty hash table of so many places."""
    cdef Py_ssize_t rank, place, kept = 0
    cdef Prefix* prefix
    cdef uint64_t key
    for rank in range(size):
        prefix = &prefixes[rank]
        key = prefix.state.future if drops_beaten else prefix.own.low
        place = key & (places - 1)
        while table[place] != NONE and not yields(prefix, &prefixes[table[place]], drops_beaten):
            place = (place + 1) & (places - 1)
        if table[place] == NONE:
            table[place] = <int32_t>kept
            if kept < rank:
                prefixes[kept] = prefix[0]
            kept += 1
    return kept


cdef inline void drop_unfinished(Beam* beam) noexcept nogil:
    """Keep only the prefixes that can end, if any can.

    One that waits for a rare token to complete its word loses as much in each frame as those
    that skip the word, so it would hold them below the margin for ever.
    """
    cdef Py_ssize_t rank, kept = 0
    for rank in range(beam.size):
        if beam.prefixes[rank].state.can_end:
            beam.prefixes[kept] = beam.prefixes[rank]
            kept += 1
    beam.size, beam.stalled = kept or beam.size, 0


cdef inline bint yields(Prefix* prefix, Prefix* better, bint drops_beaten) noexcept nogil:
    """Give a better prefix with the same text what it can take. Return True if the rest can go."""
    if is_same(&prefix.own, &better.own):
        return hand_over(&prefix.mass, &better.mass, prefix.last == better.last)
    return drops_beaten and prefix.state.future == better.state.future and is_beaten(prefix, better)


cdef inline bint hand_over(Endings* mass, Endings* to, bint ends_alike) noexcept nogil:
    add(&to.in_blank, &mass.in_blank, True)
    if ends_alike:
        add(&to.in_token, &mass.in_token, True)
    sum_up(to, True)
    mass.in_blank, mass.total = no_mass(), mass.in_token
    return ends_alike or mass.in_token.log_prob == -INFINITY


cdef inline bint is_beaten(const Prefix* prefix, const Prefix* better) noexcept nogil:
    """In each ending. This is not exact, as either may yet gain from its parent."""
    cdef double lead = better.outlook - prefix.outlook
    cdef bint ends_alike = better.last == prefix.last
    cdef double in_token = better.mass.in_token.log_prob if ends_alike else -INFINITY
    return (
        better.mass.in_blank.log_prob + lead >= prefix.mass.in_blank.log_prob
        and in_token + lead >= prefix.mass.in_token.log_prob
    )
