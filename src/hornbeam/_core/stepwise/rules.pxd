cimport cython

from hornbeam._core.base.memory cimport Owner
from hornbeam._core.stepwise.penalties cimport Penalties
from hornbeam._core.stepwise.phrases cimport Phrases
from hornbeam._core.stepwise.stopping cimport Stopping

cdef struct Rules:
    Penalties penalties
    Stopping stopping
    Phrases phrases


@cython.final
cdef class RuleTables(Owner):
    cdef Rules rules
