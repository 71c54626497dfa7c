"""Lets one thread at a time into a decoder or a stream, and refuses the others.

It makes the call itself, as Ctrl-C can land inside Python's `with` and leave a lock taken for good.

The call is written `lock[function, *arguments]`. Python runs signal handlers as a function starts
and after a call of compiled code, but not after a subscript, an assignment or a `return`. So a
function can record under the lock what it is about to return, and nothing can then lose the result.
"""

cimport cython
from cpython.pythread cimport (
    NOWAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)


@cython.final
cdef class CallLock:
    cdef PyThread_type_lock lock
    cdef str what

    def __cinit__(self, str what):
        self.lock, self.what = PyThread_allocate_lock(), what
        if not self.lock:
            raise MemoryError

    def __dealloc__(self):
        if self.lock:
            PyThread_free_lock(self.lock)

    def __getitem__(self, tuple call not None):
        function, arguments = call[0], call[1:]
        if not PyThread_acquire_lock(self.lock, NOWAIT_LOCK):
            raise RuntimeError(f"this {self.what} is in use by another thread; give each its own")
        try:
            return function(*arguments)
        finally:
            PyThread_release_lock(self.lock)
