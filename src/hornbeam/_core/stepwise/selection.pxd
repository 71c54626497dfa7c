from hornbeam._core.base.spin_lock cimport SpinLock
from hornbeam._core.search.heap cimport Heap
from hornbeam._core.stepwise.rules cimport Rules

# The live hypotheses of one group of a prompt and, during a step, their best extensions.
cdef struct Beam:
    const Rules* rules
    Py_ssize_t place  # among the groups of all prompts
    bint has_finished

    SpinLock lock  # guards the rest, as several threads may expand its hypotheses
    Py_ssize_t unexpanded
    Heap live, ending
    Heap* banks  # in place of `live` until `select`, if phrases are required


cdef void select(Beam* beam, Py_ssize_t k, Py_ssize_t length) noexcept nogil


cdef inline Py_ssize_t bank_count(const Rules* rules) noexcept nogil:
    return 2 * (rules.phrases.size + 1) if rules.phrases.size else 0


cdef inline Heap* heap_for(Beam* beam, Py_ssize_t needed, bint overdue) noexcept nogil:
    """For a live extension that needs so many tokens. If `overdue`, its parent would rather end."""
    return beam.banks + 2 * needed + overdue if beam.banks else &beam.live
