cimport cython

from hornbeam._core.base.kernels cimport hb_chain, hb_range
from hornbeam._core.base.worker cimport Worker


@cython.final
cdef class Transitions(Worker):
    cdef hb_chain view
    cdef hb_range* ranges
    cdef Py_ssize_t tiles, range_count
    cdef Py_ssize_t* current  # for each tile, the range that the sources have got to
    cdef char* table
    cdef double* start
    cdef double* end
    cdef double* ceilings
    cdef double* row
    cdef readonly Py_ssize_t size  # of the table, in scores; a step's work is in proportion
