# Where to look next for the cut-off of top-k or top-p, between two probes that bracket it.
#
# Any guess inside the bracket is correct; a good one saves a pass over the row. The share of mass,
# or of tokens, above a value is S-shaped in that value, so its log-odds are nearly a straight line.

from libc.math cimport INFINITY, log

from hornbeam._core.base.kernels cimport hb_pivot, hb_tally

# What the row holds above a pivot, and how far that goes, with the listed tokens, towards the goal.
cdef struct Probe:
    hb_pivot pivot
    hb_tally tally
    double level


cdef inline double log_odds(double level, double whole) noexcept nogil:
    return log(level / (whole - level))


cdef inline double secant(const Probe* a, const Probe* b, double aim, double whole) noexcept nogil:
    """The value at which the line through two probes reaches `aim`. It may be NaN."""
    cdef double at_a = log_odds(a.level, whole), at_b = log_odds(b.level, whole)
    cdef double share = (log_odds(aim, whole) - at_a) / (at_b - at_a)
    return a.pivot.value + share * (b.pivot.value - a.pivot.value)


cdef inline hb_pivot inside(
    const Probe* low, const Probe* high, double guess, Py_ssize_t blocks
) noexcept nogil:
    """A pivot that splits the tokens between two probes: at `guess` if it can, else half-way."""
    cdef double bottom = low.tally.least, top = high.tally.next
    cdef Py_ssize_t first, last
    if bottom == top:  # they all tie, so they are split by id
        first = high.pivot.block if high.pivot.value == top else 0
        last = low.pivot.block if low.pivot.value == top else blocks
        return hb_pivot(top, (first + last) // 2)
    if not guess > bottom:
        guess = bottom / 2 + top / 2
    if bottom > -INFINITY and not guess > bottom:
        guess = top
    return hb_pivot(min(guess, top), blocks)
