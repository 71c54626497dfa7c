# A few token ids, in ascending order.

from libc.stdint cimport int32_t

from hornbeam._core.base.bisect cimport place_of
from hornbeam._core.base.memory cimport Owner

cdef enum:
    ABSENT = -1

cdef struct TokenSet:
    int32_t* tokens
    Py_ssize_t size


cdef inline Py_ssize_t index_in(TokenSet members, int32_t token) noexcept nogil:
    cdef Py_ssize_t index = place_of(members.tokens, members.size, token)
    return index if members.size and members.tokens[index] == token else ABSENT


cdef inline bint holds(TokenSet members, int32_t token) noexcept nogil:
    return index_in(members, token) != ABSENT


cdef inline int read_integers(Owner owner, int32_t** field, list values) except -1:
    cdef Py_ssize_t index
    owner.reserve(field, len(values) * sizeof(int32_t))
    for index in range(len(values)):
        field[0][index] = values[index]
    return 0


cdef inline int read_token_set(Owner owner, TokenSet* members, tokens) except -1:
    members.size = len(tokens)
    return read_integers(owner, &members.tokens, sorted(tokens)) if tokens else 0
