cimport cython
from libc.stdint cimport int32_t

from hornbeam._core.base.worker cimport Worker
from hornbeam._core.ctc.alignments cimport Alignments
from hornbeam._core.ctc.frame cimport Frame
from hornbeam._core.ctc.prefix cimport Beam, Endings, Prefix, State
from hornbeam._core.ctc.scorer cimport Scorer
from hornbeam._core.search.heap cimport Candidate, Heap

cdef enum:
    SPARED = 2  # prefixes that a scorer may keep beyond k


@cython.final
cdef class CtcBeam(Worker):
    cdef object make_result
    cdef Py_ssize_t k, n_best, given_blank
    cdef double prune
    cdef Scorer scorer  # or None
    cdef bint drops_beaten
    cdef Frame frame
    cdef Alignments alignments
    cdef Beam beam, spare
    cdef Beam saved  # a stream's copy of an earlier beam, whose alignments must be kept too

    # For one frame.
    cdef Endings* stayed  # of each prefix, if it gains no token
    cdef Py_ssize_t places  # of the hash table `by_text`; 0 until it is needed
    cdef int32_t* by_text
    cdef int32_t* heirs  # a smaller one, of the first heir in a list for each last token
    cdef Heap ranking, offers  # each token offers a run that is nearly in order, to be merged
    cdef double best  # of the candidates so far, without their hopes
    cdef double floor  # no candidate below it matters
    cdef Candidate surest, finisher  # the best without hope, and the best that could end here
    cdef State* trial

    # The memory behind the rest.
    cdef Prefix* prefixes
    cdef char* states
    cdef Candidate* candidates

    cdef void begin(self) noexcept nogil
    cdef int feed(self) except -1
    cdef list finish(self)
