cimport cython
from libc.stdint cimport int32_t

from hornbeam._core.base.worker cimport Worker
from hornbeam._core.search.counts cimport Counts
from hornbeam._core.search.scoring cimport Scoring
from hornbeam._core.stepwise.hypotheses cimport Hypotheses, LiveHypothesis
from hornbeam._core.stepwise.row_edits cimport RowEdits
from hornbeam._core.stepwise.selection cimport Beam

# What all threads know of a step.
cdef struct Expansion:
    Py_ssize_t k
    Scoring scoring
    double norm, diversity
    Beam** beam_of  # by hypothesis; NULL if it is cancelled
    bint by_prompt  # one thread takes all of a prompt's hypotheses


@cython.final
cdef class Expander(Worker):
    cdef Hypotheses hypotheses
    cdef RowEdits edits
    cdef const Expansion* step

    # The hypothesis in hand.
    cdef const LiveHypothesis* parent
    cdef Beam* beam
    cdef bint is_last  # its next token reaches max_tokens
    cdef bint overdue  # its likeliest token is an end token
    cdef bint has_children

    # The tokens that earlier groups of the prompt have just taken.
    cdef Counts tables
    cdef int32_t taken
