"""The n best paths through a chain, each found only when it is needed (Jiménez and Marzal, 1999).

The paths into a cell of the lattice form a list, best first. The next one is the best way in from a
source's first path that this cell has not used yet, so finding it lengthens at most one list at
each position before. A virtual cell after the last position holds the whole paths.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy

from hornbeam._core.base.memory cimport out_of_memory
from hornbeam._core.base.results cimport hypothesis, list_of
from hornbeam._core.viterbi.lattice cimport Lattice
from hornbeam._core.viterbi.transitions cimport Transitions

cdef enum:
    UNKNOWN = 0  # not worked out yet
    NONE = 1  # a stand-in that scores -inf, for the end of a list

cdef struct Route:
    double score
    int32_t state
    int32_t before  # the route that it continues
    int32_t next  # the next best into the same cell
    int32_t other  # from a cell's last route, a chain of its last by way of each other source


@cython.final
cdef class NBest(Lattice):
    cdef Py_ssize_t n, size, room, found
    cdef Route* routes
    cdef int32_t* firsts  # [length, states]: the best route into each cell
    cdef int32_t whole
    cdef double* offers

    def __init__(self, scores, Transitions transitions, result_type, Py_ssize_t n):
        Lattice.__init__(self, scores, transitions, result_type)
        self.n = n

    cdef double estimate_work(self) noexcept:
        return Lattice.estimate_work(self) + 20.0 * self.n * self.rows.length

    def solve(self, Py_ssize_t item):
        self.open(item)
        if not self.length:
            return [hypothesis(self.result_type, [], 0.0)]
        cdef list results = []
        cdef int32_t whole = self.whole, route
        cdef Py_ssize_t position
        for _ in range(self.found):
            route = whole
            for position in range(self.length, 0, -1):
                route = self.before(route, position)
                self.path[position - 1] = self.routes[route].state
            self.spend(200 + 10 * self.length)
            tokens = list_of(self.path, self.length)
            results.append(hypothesis(self.result_type, tokens, self.routes[whole].score))
            whole = self.routes[whole].next
        return results

    cdef int search(self) except -1 nogil:
        cdef double score
        self.forward(True)
        self.reserve_zeroed(&self.firsts, self.length * self.states * sizeof(int32_t))
        self.reserve(&self.offers, self.states * sizeof(double))
        self.size = self.found = 0
        self.add(-INFINITY, 0)  # UNKNOWN
        self.add(-INFINITY, 0)  # NONE
        self.best_ending(self.row_before(self.length), &score)
        cdef int32_t last = self.add(score, 0) if score > -INFINITY else NONE
        self.whole = last
        while last != NONE:
            self.found += 1
            last = self.next_whole(last) if self.found < self.n else NONE
        return 0

    cdef int32_t next_whole(self, int32_t route) except -1 nogil:
        """Go back along a path as far as its routes are the last of their cells; then forwards."""
        cdef Py_ssize_t position = self.length
        cdef int32_t whole = route
        while position:
            route = self.before(route, position)
            if self.routes[route].next != UNKNOWN:
                break
            position -= 1
            self.path[position] = route
        for position in range(position, self.length):
            self.lengthen(self.path[position], position)
        return self.lengthen(whole, self.length)

    cdef int32_t lengthen(self, int32_t last, Py_ssize_t position) except -1 nogil:
        """Find the route after the last of a cell. Each route that it used has a known next."""
        cdef int32_t used = last, source, state = self.routes[last].state, new
        cdef const Route* before
        cdef double score
        self.routes[last].next = NONE
        if not position:
            return NONE
        memcpy(self.offers, self.row_before(position), self.states * sizeof(double))
        while used:
            before = &self.routes[self.routes[used].before]
            self.offers[before.state] = self.routes[before.next].score
            used = self.routes[used].other
        source = self.best_way_in(self.offers, position, state, &score)
        if score == -INFINITY:
            return NONE

        new = self.add(score, state)
        self.routes[last].next, self.routes[new].other = new, last
        cdef int32_t* link = &self.routes[new].other
        while link[0] and self.routes[self.routes[link[0]].before].state != source:
            link = &self.routes[link[0]].other
        if link[0]:
            used = self.routes[self.routes[link[0]].before].next
            link[0] = self.routes[link[0]].other
        else:
            used = self.first(position - 1, source)
        self.routes[new].before = used
        return new

    cdef inline int32_t best_way_in(
        self, const double* offers, Py_ssize_t position, int32_t state, double* score
    ) except -1 nogil:
        self.spend(20 + 2 * self.states)
        if position == self.length:
            return self.best_ending(offers, score)
        cdef Py_ssize_t source = self.kernels.best_source(self.chain, offers, state, score)
        score[0] += self.emissions[position * self.states + state]
        return <int32_t>source

    cdef inline int32_t before(self, int32_t route, Py_ssize_t position) except -1 nogil:
        cdef const double* scores = self.row_before(position)
        cdef double score
        cdef int32_t source
        if self.routes[route].before == UNKNOWN:
            source = self.best_way_in(scores, position, self.routes[route].state, &score)
            source = self.first(position - 1, source)
            self.routes[route].before = source
        return self.routes[route].before

    cdef inline int32_t first(self, Py_ssize_t position, int32_t state) except -1 nogil:
        cdef Py_ssize_t cell = position * self.states + state
        if self.firsts[cell] == UNKNOWN:
            self.firsts[cell] = self.add(self.scores[cell], state)
        return self.firsts[cell]

    cdef inline int32_t add(self, double score, int32_t state) except -1 nogil:
        if self.size == self.room:
            if self.size > INT32_MAX // 2:
                out_of_memory(2 * self.size * sizeof(Route))
            self.reserve(&self.routes, (2 * self.size + 64) * sizeof(Route))
            self.room = 2 * self.size + 64
        self.routes[self.size] = Route(score, state, UNKNOWN, UNKNOWN, 0)
        self.size += 1
        return <int32_t>(self.size - 1)
