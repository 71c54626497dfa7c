# Frees the runs of alignments that neither a beam nor a stream's saved copy of one holds.

from hornbeam._core.ctc.alignments cimport Alignments
from hornbeam._core.ctc.prefix cimport Beam, Endings


cdef inline int collect(Alignments alignments, Beam* beam, Beam* saved) except -1 nogil:
    alignments.unmark()
    mark_runs(beam, alignments)
    mark_runs(saved, alignments)
    alignments.compact()
    follow_runs(beam, alignments)
    follow_runs(saved, alignments)
    return 0


cdef inline void mark_runs(const Beam* beam, Alignments alignments) noexcept nogil:
    cdef Py_ssize_t rank
    for rank in range(beam.size):
        alignments.mark(beam.prefixes[rank].mass.in_blank.run)
        alignments.mark(beam.prefixes[rank].mass.in_token.run)


cdef inline void follow_runs(Beam* beam, Alignments alignments) noexcept nogil:
    cdef Py_ssize_t rank
    cdef Endings* mass
    for rank in range(beam.size):
        mass = &beam.prefixes[rank].mass
        mass.in_blank.run = alignments.moved(mass.in_blank.run)
        mass.in_token.run = alignments.moved(mass.in_token.run)
        mass.total.run = alignments.moved(mass.total.run)
