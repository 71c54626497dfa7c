# The score of a hypothesis, for every beam search and for exhaustive search.

from libc.math cimport pow
from libc.stdint cimport int32_t

# In a table of counts each use in the output adds USED, and standing in the prompt adds PROMPTED.
cdef enum:
    PROMPTED = 1
    USED = 2

cdef struct Scoring:
    double alpha, lambda_cov
    double offset, divisor


cdef inline Scoring scoring_from(options) except *:
    cdef double alpha = options.alpha
    if options.length_norm == "power":
        return Scoring(alpha, options.lambda_cov, 0, 1)
    return Scoring(alpha, options.lambda_cov, 5, pow(6, alpha))  # Wu et al. 2016, equation 14


cdef inline double norm_at(const Scoring* scoring, Py_ssize_t length) noexcept nogil:
    return pow(scoring.offset + length, scoring.alpha) / scoring.divisor


cdef inline double score_of(
    const Scoring* scoring, double norm, double total, Py_ssize_t repeats
) noexcept nogil:
    return total / norm - scoring.lambda_cov * repeats


cdef inline bint would_repeat(int32_t count) noexcept nogil:
    """Only a token's second use adds to the repeats."""
    return count // USED == 1
