"""Lets one thread at a time into a decoder, and refuses the others.

It is compiled because Ctrl-C could land inside Python's methods, and leave the turn taken for good.
"""

cimport cython


@cython.final
cdef class Turn:
    cdef bint taken  # guarded by the GIL

    def __enter__(self):
        if self.taken:
            raise RuntimeError("this decoder is in use by another thread; give each its own")
        self.taken = True

    def __exit__(self, *_):
        self.taken = False
