from hornbeam._core.base.memory cimport Owner
from hornbeam._core.base.worker cimport Worker
from hornbeam._core.stepwise.hypotheses cimport Hypotheses


cdef class Engine(Owner):
    cdef readonly Hypotheses hypotheses
    cdef Py_ssize_t most_threads
    cdef list workers

    cdef Worker make_worker(self)
    cdef int prepare(self, Py_ssize_t threads, uniforms) except -1
    cdef int commit(self) except -1
