# A semaphore that one thread waits on. It spins before it sleeps, as waking takes some 50 us.

from hornbeam._core.base.atomics cimport hb_fetch_add, hb_peek, hb_swap_if, idle


cdef extern from "pythread.h" nogil:
    void* PyThread_allocate_lock()
    bint PyThread_acquire_lock_timed(void* lock, long long microseconds, bint interruptible)
    void PyThread_release_lock(void* lock)

cdef enum:
    FOREVER = -1
    SPINS = 8192  # about 150 us, which spans the Python between two steps

cdef struct Semaphore:
    int count  # -1 while the waiter sleeps
    void* lock  # locked, but to wake the sleeper


cdef inline bint set_up(Semaphore* semaphore) noexcept nogil:
    if not semaphore.lock:
        semaphore.lock = PyThread_allocate_lock()
        return semaphore.lock and PyThread_acquire_lock_timed(semaphore.lock, FOREVER, False)
    return True


cdef inline void post(Semaphore* semaphore) noexcept nogil:
    if hb_fetch_add(&semaphore.count, 1) < 0:
        PyThread_release_lock(semaphore.lock)


cdef inline bint wait(Semaphore* semaphore, long long microseconds) noexcept nogil:
    """Return False if the time runs out."""
    cdef int spin
    for spin in range(SPINS):
        if hb_peek(&semaphore.count):
            break
        idle(spin)
    if hb_fetch_add(&semaphore.count, -1) > 0:
        return True
    if PyThread_acquire_lock_timed(semaphore.lock, microseconds, False):
        return True
    if hb_swap_if(&semaphore.count, -1, 0):
        return False
    return PyThread_acquire_lock_timed(semaphore.lock, FOREVER, False)  # a post came just in time
