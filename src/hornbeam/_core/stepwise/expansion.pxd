from libc.stdint cimport int32_t

from hornbeam._core.search.heap cimport Heap
from hornbeam._core.stepwise.hypotheses cimport Hypotheses
from hornbeam._core.search.scoring cimport Scoring
from hornbeam._core.stepwise.row_edits cimport RowEdits
from hornbeam._core.base.worker cimport Worker

# The live hypotheses of one prompt, and their best extensions.
cdef struct Group:
    Py_ssize_t prompt, first, count
    Heap live, ending


cdef class Expander(Worker):
    cdef Hypotheses hypotheses
    cdef RowEdits edits
    cdef Scoring scoring
    cdef double norm
    cdef Group* groups
    cdef Group* group
    cdef Heap* gate  # what it does not admit can neither stay live nor finish
    cdef int32_t parent

    cdef void prepare(self, Group* groups, const Scoring* scoring) noexcept
    cdef int search(self) except -1 nogil
