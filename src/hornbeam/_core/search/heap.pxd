# The best few of a stream of candidates, and the one rule for ties.
#
# A small heap is simply kept sorted: candidates mostly arrive in order, so that costs least.
# A large one is a binary heap with the worst at its root, from when it is full until it is sorted.

from libc.stdint cimport int32_t

cdef enum:
    MOST_KEPT_SORTED = 256

cdef struct Candidate:
    double score
    double value  # of the token in its row; it breaks ties
    double total  # the sum of log-probabilities behind the score
    double log_prob  # the token's own
    int32_t parent, token

cdef struct Heap:
    Candidate* items
    Py_ssize_t size, capacity


cdef inline bint beats(const Candidate* a, const Candidate* b) noexcept nogil:
    if a.score != b.score:
        return a.score > b.score
    if a.parent != b.parent:
        return a.parent < b.parent
    if a.value != b.value:
        return a.value > b.value
    return a.token < b.token


cdef inline const Candidate* worst(const Heap* heap) noexcept nogil:
    """The candidate that a full heap would lose next."""
    return heap.items + (heap.size - 1 if heap.capacity <= MOST_KEPT_SORTED else 0)


cdef inline bint admits(const Heap* heap, const Candidate* candidate) noexcept nogil:
    return heap.size < heap.capacity or beats(candidate, worst(heap))


cdef inline void push(Heap* heap, const Candidate* candidate) noexcept nogil:
    """Add a candidate that the heap admits."""
    cdef Py_ssize_t at
    if heap.capacity <= MOST_KEPT_SORTED:
        heap.size += heap.size < heap.capacity
        at = heap.size - 1
        while at and beats(candidate, &heap.items[at - 1]):
            heap.items[at] = heap.items[at - 1]
            at -= 1
        heap.items[at] = candidate[0]
    elif heap.size == heap.capacity:
        sink(heap.items, heap.size, 0, candidate[0])
    else:
        heap.items[heap.size] = candidate[0]
        heap.size += 1
        if heap.size == heap.capacity:
            heapify(heap)


cdef inline void offer(Heap* heap, const Candidate* candidate) noexcept nogil:
    if admits(heap, candidate):
        push(heap, candidate)


cdef inline void sort(Heap* heap) noexcept nogil:
    """Put the items in order, best first. Nothing more may be pushed until the heap is emptied."""
    cdef Py_ssize_t end
    cdef Candidate moved
    if heap.capacity <= MOST_KEPT_SORTED:
        return
    if heap.size < heap.capacity:
        heapify(heap)
    for end in range(heap.size - 1, 0, -1):
        moved = heap.items[end]
        heap.items[end] = heap.items[0]
        sink(heap.items, end, 0, moved)


cdef inline void merge(Heap* ranking, const Heap* run) noexcept nogil:
    """Merge one sorted heap into another, which stays sorted and drops what it has no room for."""
    cdef Py_ssize_t old = ranking.size, new = run.size
    cdef const Candidate* moved
    while new:
        if old and beats(&run.items[new - 1], &ranking.items[old - 1]):
            old -= 1
            moved = &ranking.items[old]
        else:
            new -= 1
            moved = &run.items[new]
        if old + new < ranking.capacity:
            ranking.items[old + new] = moved[0]
    ranking.size = min(ranking.capacity, ranking.size + run.size)


cdef inline void heapify(Heap* heap) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(heap.size // 2 - 1, -1, -1):
        sink(heap.items, heap.size, at, heap.items[at])


cdef inline void sink(
    Candidate* items, Py_ssize_t size, Py_ssize_t at, Candidate candidate
) noexcept nogil:
    cdef Py_ssize_t child = 2 * at + 1
    while child < size:
        child += child + 1 < size and beats(&items[child], &items[child + 1])
        if not beats(&candidate, &items[child]):
            break
        items[at] = items[child]
        at, child = child, 2 * child + 1
    items[at] = candidate
