# A prefix of the output, and the arithmetic of its alignments.

from libc.math cimport INFINITY, exp, log1p
from libc.stdint cimport int32_t, uint64_t

from hornbeam._core.ctc.alignments cimport START

cdef enum:
    NONE = -1

# Of a sequence. By it, a prefix that is pruned and comes back is still known to its children.
cdef struct Fingerprint:
    uint64_t low, high

# Some alignments of a prefix.
cdef struct Mass:
    double log_prob  # of their sum
    float share  # the logarithm of the best one's share in it, or 0 if shares are not tracked
    int32_t run  # the last of that one

cdef struct Endings:
    Mass in_blank, in_token, total

# What the search sees of a scorer's state, which begins with it.
cdef struct State:
    double outlook  # added to a prefix's log-probability, for ranking; -inf if it is impossible
    double sure  # the same, without the hope of a bonus that may come to nothing
    Fingerprint text  # prefixes with the same text are summed
    uint64_t future  # a hash of all that later terms depend on
    bint can_end  # here, and other words could follow

cdef struct Prefix:
    Fingerprint own, of_parent  # of its tokens; with a scorer, of its text
    Endings mass
    double outlook
    State* state
    int32_t last
    # For one frame, in which a parent may pass mass on to heirs that are in the beam already.
    int32_t passed  # the token at hand, if it has done so for that
    int32_t next_heir
    Prefix* parent

# The prefixes after some frames, best first.
cdef struct Beam:
    Prefix* prefixes
    char* states  # the scorer's
    Py_ssize_t size
    int32_t frames
    double stalled  # the log-probability that the best has lost while it stood inside a word


cdef inline Fingerprint followed_by(Fingerprint before, uint64_t symbol) noexcept nogil:
    cdef uint64_t low = (before.low + symbol + 1) * <uint64_t>0xBF58476D1CE4E5B9ULL
    low ^= low >> 32
    return Fingerprint(low, before.high * <uint64_t>0x9E3779B97F4A7C15ULL + low)


cdef inline bint is_same(const Fingerprint* a, const Fingerprint* b) noexcept nogil:
    return a.low == b.low and a.high == b.high


cdef inline Mass no_mass() noexcept nogil:
    return Mass(-INFINITY, 0, START)


cdef inline Mass scaled(const Mass* mass, double log_prob) noexcept nogil:
    return Mass(mass.log_prob + log_prob, mass.share, mass.run)


cdef inline void add(Mass* mass, const Mass* more, bint with_shares) noexcept nogil:
    """Without shares, the alignment that is kept is that of the larger mass."""
    if more.log_prob == -INFINITY:
        return
    if mass.log_prob == -INFINITY:
        mass[0] = more[0]
        return
    cdef double high = max(mass.log_prob, more.log_prob), low = min(mass.log_prob, more.log_prob)
    cdef double best = mass.log_prob, other = more.log_prob
    if with_shares:
        best, other = best + mass.share, other + more.share
    mass.run = more.run if other > best else mass.run
    mass.log_prob = high + log1p(exp(low - high))
    if with_shares:
        mass.share = <float>(max(best, other) - mass.log_prob)


cdef inline void sum_up(Endings* endings, bint with_shares) noexcept nogil:
    endings.total = endings.in_blank
    add(&endings.total, &endings.in_token, with_shares)


cdef inline const Mass* extendable(const Prefix* prefix, int32_t token) noexcept nogil:
    """The alignments that `token` makes longer. Without a blank between, a repeat would merge."""
    return &prefix.mass.in_blank if token == prefix.last else &prefix.mass.total
