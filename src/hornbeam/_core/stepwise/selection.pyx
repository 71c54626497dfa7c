"""Which of a beam's extensions stay live, and which of those that end are kept.

With required phrases the slots are shared among banks, by the tokens that an extension still needs
(Post and Vilar, 2018). Extensions of a hypothesis that would rather end have banks of their own,
which get only spare slots: otherwise a finished sentence rambles on to fit a phrase in.
"""

from hornbeam._core.search.heap cimport Candidate, beats, push, sort


cdef void select(Beam* beam, Py_ssize_t k, Py_ssize_t length) noexcept nogil:
    """Leave in `live` and `ending`, best first, the extensions to `length` tokens that count."""
    cdef Py_ssize_t index
    sort(&beam.ending)
    if beam.banks:
        for index in range(bank_count(beam.rules)):
            sort(&beam.banks[index])
        drop_late_endings(beam, k)
        fill_from_banks(beam, beam.rules.stopping.max_tokens - length)
    sort(&beam.live)
    if not beam.banks:
        drop_late_endings(beam, k)


cdef void drop_late_endings(Beam* beam, Py_ssize_t k) noexcept nogil:
    """An ending counts if it is among the k best extensions that need no more tokens."""
    cdef const Candidate* ending
    cdef Py_ssize_t ahead
    while beam.ending.size:
        ending = &beam.ending.items[beam.ending.size - 1]
        ahead = count_better(heap_for(beam, 0, False), ending)
        if beam.banks:
            ahead += count_better(heap_for(beam, 0, True), ending)
        if beam.ending.size + ahead <= k:
            return
        beam.ending.size -= 1


cdef inline Py_ssize_t count_better(const Heap* ranked, const Candidate* other) noexcept nogil:
    cdef Py_ssize_t first = 0, end = ranked.size, middle
    while first < end:
        middle = (first + end) // 2
        if beats(&ranked.items[middle], other):
            first = middle + 1
        else:
            end = middle
    return first


cdef void fill_from_banks(Beam* beam, Py_ssize_t tokens_left) noexcept nogil:
    cdef const Candidate* rescued = NULL
    # Until an output has finished, the beam keeps a hypothesis that has room for what it needs.
    if not (beam.has_finished or beam.ending.size or nearest(beam, False, tokens_left)):
        rescued = nearest(beam, True, tokens_left)
    if rescued:
        push(&beam.live, rescued)
    go_round(beam, False, rescued)
    go_round(beam, True, rescued)


cdef const Candidate* nearest(Beam* beam, bint overdue, Py_ssize_t most_needed) noexcept nogil:
    cdef Py_ssize_t needed
    for needed in range(min(most_needed, beam.rules.phrases.size) + 1):
        if heap_for(beam, needed, overdue).size:
            return heap_for(beam, needed, overdue).items
    return NULL


cdef void go_round(Beam* beam, bint overdue, const Candidate* taken) noexcept nogil:
    """Give each bank a slot in turn, the nearest to done first, while any has extensions left."""
    cdef Py_ssize_t needed, rank = 0, longest = 1
    cdef const Heap* bank
    while rank < longest:
        for needed in range(beam.rules.phrases.size + 1):
            if beam.live.size == beam.live.capacity:
                return
            bank = heap_for(beam, needed, overdue)
            longest = max(longest, bank.size)
            if rank < bank.size and bank.items + rank != taken:
                push(&beam.live, bank.items + rank)
        rank += 1
