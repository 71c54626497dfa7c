# The contract is in csrc/atomics.h.

cdef extern from "atomics.h" nogil:
    int hb_peek(int* place)
    int hb_fetch_add(int* place, int amount)
    bint hb_swap_if(int* place, int expected, int value)
    void hb_pause()
    void hb_yield()


cdef inline void idle(unsigned spin) noexcept nogil:
    """One turn of a busy wait. The thread that is waited for may need this very core."""
    if spin % 128 == 127:
        hb_yield()
    else:
        hb_pause()
