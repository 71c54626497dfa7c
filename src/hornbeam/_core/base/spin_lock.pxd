# A lock for threads that hold it for a microsecond or so, without the GIL.

from hornbeam._core.base.atomics cimport hb_peek, hb_swap_if, idle

cdef struct SpinLock:
    int held  # so zeroed memory is a free lock


cdef inline void acquire(SpinLock* lock) noexcept nogil:
    cdef unsigned spin = 0
    while hb_peek(&lock.held) or not hb_swap_if(&lock.held, False, True):
        idle(spin)
        spin += 1


cdef inline void release(SpinLock* lock) noexcept nogil:
    hb_swap_if(&lock.held, True, False)
