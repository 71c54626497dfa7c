# A hypothesis, and how a beam of them moves on by one token.

from libc.stdint cimport int32_t

from hornbeam._core.search.counts cimport Counts
from hornbeam._core.search.heap cimport Candidate
from hornbeam._core.search.history cimport History
from hornbeam._core.search.scoring cimport USED, would_repeat

cdef struct Hypothesis:
    double total, score
    int32_t node  # in the history
    int32_t counts  # a table, which it holds a share in
    int32_t repeats


cdef inline Hypothesis fork(
    History history, const Hypothesis* parent, const Candidate* pick
) noexcept nogil:
    """A child with its parent's counts, in which it has yet to take a share and count its token."""
    cdef int32_t node = history.append(parent.node, pick.token)
    return Hypothesis(pick.total, pick.score, node, parent.counts, parent.repeats)


cdef inline void count_token(Counts counts, Hypothesis* child, int32_t token) noexcept nogil:
    """Best called once the parents have dropped their shares: an only child then copies nothing."""
    child.repeats += would_repeat(counts.add(&child.counts, token, USED))
