"""The scores of a chain, laid out for the max-plus kernel.

Transitions are cut into tiles of neighbouring target states, and each tile keeps only the ranges of
sources that can reach it. So bands, or a left-to-right model, cost what they hold. Among many
states most sources are hopeless at any one step, and each has a ceiling by which to tell.
"""

cimport cython
from libc.math cimport INFINITY

from hornbeam._core.base.kernels cimport HB_BLOCK, HB_FLOAT64, HB_TILE, hb_row
from hornbeam._core.base.ranker cimport Ranker
from hornbeam._core.base.rows cimport PROBS, Rows, row_at

cdef enum:
    # In bytes. A table this small stays in the cache as doubles, which saves converting floats.
    SMALL_TABLE = 1 << 19
    WORTH_RANKING = 180  # states; with fewer, ranking the sources costs about what it saves


@cython.final
cdef class Transitions(Worker):
    def __init__(self, transitions, start, end):
        self.rows, self.ranker = Rows(transitions), Ranker()
        self.rows.open(0)
        self.view.states = self.rows.width
        self.run(0.5 * self.rows.width * self.rows.width)
        read_edge(self, &self.start, start)
        read_edge(self, &self.end, end)

    cdef int search(self) except -1 nogil:
        cdef Py_ssize_t source, states = self.view.states
        self.range_count = self.tiles = (states + HB_TILE - 1) // HB_TILE
        self.reserve_zeroed(&self.ranges, self.tiles * sizeof(hb_range))
        self.reserve(&self.current, self.tiles * sizeof(Py_ssize_t))
        self.reserve(&self.row, (states + 2 * HB_TILE) * sizeof(double))
        rewind(self)
        for source in range(states):
            measure(self, source)
        lay_out(self)
        rewind(self)
        for source in range(states):
            pack(self, source)
        return 0


cdef void rewind(Transitions self) noexcept nogil:
    cdef Py_ssize_t tile
    for tile in range(self.tiles):
        self.current[tile] = tile


cdef int read_edge(Transitions self, double** scores, given) except -1:
    self.reserve_zeroed(scores, (self.view.states + HB_TILE) * sizeof(double))
    if given is None:
        return 0
    cdef Rows rows = Rows(given)
    rows.open(0)
    return rows.widen(0, 1, scores[0])


cdef int measure(Transitions self, Py_ssize_t source) except -1 nogil:
    """Check a source's row, and add it to the tiles that it reaches."""
    cdef double impossible = 0 if self.rows.kind == PROBS else -INFINITY
    cdef Py_ssize_t block, state, end
    self.read(source)
    for block in range(self.ranker.blocks):
        if self.ranker.maxima[block] == impossible:
            continue
        state, end = block * HB_BLOCK, min((block + 1) * HB_BLOCK, self.view.states)
        while state < end:
            if self.ranker.value_of(state) > impossible:
                add_source(self, state // HB_TILE, source)
                state |= HB_TILE - 1
            state += 1
    return 0


cdef inline int add_source(Transitions self, Py_ssize_t tile, Py_ssize_t source) except -1 nogil:
    """Stretch the tile's last range or, past a wide gap, start another."""
    cdef hb_range* last = &self.ranges[self.current[tile]]
    if not last.count:
        last.first = source
    if source < last.first + last.count + HB_TILE:
        last.count = source + 1 - last.first
        return 0
    last.next = self.current[tile] = self.range_count
    self.range_count += 1
    self.reserve(&self.ranges, self.range_count * sizeof(hb_range))
    self.ranges[self.current[tile]] = hb_range(source, 1, 0, 0)
    return 0


cdef int lay_out(Transitions self) except -1 nogil:
    """Give each range its place in the table. A tile with most sources gets all, to rank them."""
    cdef Py_ssize_t tile, start, states = self.view.states
    for tile in range(self.tiles):
        start = self.size
        self.size = place(self.ranges, tile, start)
        if states >= WORTH_RANKING and 4 * (self.size - start) > 3 * states * HB_TILE:
            self.ranges[tile] = hb_range(0, states, 0, 0)
            self.size = place(self.ranges, tile, start)
            self.reserve(&self.ceilings, states * sizeof(double))
    self.view.single = (
        self.rows.kind != PROBS
        and self.rows.layout.first.type != HB_FLOAT64
        and self.size * sizeof(double) > SMALL_TABLE
    )
    self.reserve(&self.table, self.size * (4 if self.view.single else 8))
    self.view.ranges, self.view.table, self.view.ceilings = self.ranges, self.table, self.ceilings
    return 0


cdef Py_ssize_t place(hb_range* ranges, Py_ssize_t index, Py_ssize_t offset) noexcept nogil:
    """Put a tile's ranges end to end from `offset`, and return where they end."""
    while True:
        ranges[index].offset = offset
        offset += ranges[index].count * HB_TILE
        index = ranges[index].next
        if not index:
            return offset


cdef int pack(Transitions self, Py_ssize_t source) except -1 nogil:
    cdef Py_ssize_t tile, lane, at, first = 0, end = self.tiles
    while first < end and offset_of(self, first, source) < 0:
        first += 1
    while first < end and offset_of(self, end - 1, source) < 0:
        end -= 1
    if first == end:
        return 0
    cdef hb_row part = row_at(&self.rows.layout, source)
    part.data += first * HB_TILE * part.stride
    part.size = min(end * HB_TILE, part.size) - first * HB_TILE
    self.ranker.target.wide.widen(&part, self.rows.kind == PROBS, -INFINITY, INFINITY, self.row)
    for lane in range(HB_TILE):
        self.row[part.size + lane] = -INFINITY

    cdef const double* scores
    for tile in range(first, end):
        scores, at = self.row + (tile - first) * HB_TILE, offset_of(self, tile, source)
        if at < 0:
            continue
        if self.view.single:
            for lane in range(HB_TILE):
                (<float*>self.table)[at + lane] = <float>scores[lane]
        else:
            for lane in range(HB_TILE):
                (<double*>self.table)[at + lane] = scores[lane]
    if self.ceilings:
        self.ceilings[source] = ceiling(self, source // HB_TILE - first, part.size)
    return self.spend(part.size)


cdef inline Py_ssize_t offset_of(
    Transitions self, Py_ssize_t tile, Py_ssize_t source
) noexcept nogil:
    """Where the tile keeps a source's transitions, or -1. Sources must be asked for in order."""
    cdef const hb_range* found = &self.ranges[self.current[tile]]
    while found.next and source >= found.first + found.count:
        self.current[tile] = found.next
        found = &self.ranges[found.next]
    if found.first <= source < found.first + found.count:
        return found.offset + (source - found.first) * HB_TILE
    return -1


cdef double ceiling(Transitions self, Py_ssize_t own, Py_ssize_t size) noexcept nogil:
    """The best score of the row that was just packed, outside its tile number `own`."""
    cdef hb_row row = hb_row(<char*>self.row, sizeof(double), size, HB_FLOAT64, False)
    cdef Py_ssize_t state
    for state in range(max(0, own * HB_TILE), min(size, (own + 1) * HB_TILE)):
        self.row[state] = -INFINITY
    return self.ranker.target.in_float64.scan(&row, -INFINITY, self.ranker.maxima)
