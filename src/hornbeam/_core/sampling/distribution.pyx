"""A row under temperature, top-k, top-p and min-p, and draws from it."""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from hornbeam._core.base.kernels cimport HB_BLOCK, hb_pivot, hb_row
from hornbeam._core.base.rows cimport PROBS, row_at
from hornbeam._core.base.short_rows cimport SHORT_ROW
from hornbeam._core.sampling.token_list cimport ListedToken, TokenList
from hornbeam._core.sampling.truncation cimport share_slack

cdef enum:
    SMALL_TOP_K = 256  # is taken from the ranker, token by token

cdef double TOP_P_SLACK = 1e-6


cdef int read_filters(Owner owner, Filters** filters, list settings) except -1:
    cdef Py_ssize_t index
    owner.reserve(filters, len(settings) * sizeof(Filters))
    for index, each in enumerate(settings):
        filters[0][index] = Filters(
            temperature=each.temperature, top_k=each.top_k, top_p=each.top_p, min_p=each.min_p
        )
        if filters[0][index].temperature == 0 or filters[0][index].top_p <= TOP_P_SLACK:
            filters[0][index] = Filters(temperature=1, top_k=1, top_p=1, min_p=0)
    return 0


@cython.final
cdef class Distribution(Owner):
    """If no token is possible, `total` is 0."""

    def __init__(self, Ranker ranker, TokenList listed):
        self.ranker, self.truncation = ranker, Truncation(ranker, listed)

    cdef int read(
        self, Rows rows, Py_ssize_t row, const Filters* filters, bint wide
    ) except -1 nogil:
        """Read and filter a row that has no penalties. If `wide`, weights are float64."""
        if keeps_all(filters) and not wide and rows.kind != PROBS and not is_extreme(filters):
            return read_unfiltered(self, rows, row, filters.temperature)
        self.ranker.read(rows, row, False)
        if wide:
            self.ranker.kernels = self.ranker.target.in_float64
        self.take_logs_if_needed(filters)
        self.truncation.listed.size = 0
        return self.filter(filters, True, NULL)

    cdef int take_logs_if_needed(self, const Filters* filters) except -1 nogil:
        """The kernels weigh logarithms, so a whole row of probabilities is turned into those."""
        if self.ranker.kind == PROBS and not shortlist_size(self, filters):
            self.ranker.take_logs()
        return 0

    cdef int filter(self, const Filters* filters, bint dense, const uint64_t* mask) except -1 nogil:
        """Filter the listed tokens and, if `dense`, those of the ranker's row that `mask` shows."""
        self.unfiltered = False
        if is_extreme(filters):
            self.ranker.kernels = self.ranker.target.in_float64
        self.truncation.start(filters.temperature, dense, mask)
        if self.truncation.dense and shortlist_size(self, filters):
            self.truncation.shortlist(shortlist_size(self, filters))
        if filters.top_k and not self.truncation.dense:  # early, as it saves exponentials
            self.truncation.keep_count(filters.top_k)
        self.truncation.weigh(filters.min_p if filters.top_p == 1 and not filters.top_k else 0)
        apply(self.truncation, filters)
        self.reserve(&self.sums, self.ranker.blocks * sizeof(double))
        self.truncation.sum_blocks(self.sums)
        self.total = sum_of(self.sums, self.ranker.blocks)
        return 0

    cdef int thin(self, const Filters* filters, ShortRows rows, Py_ssize_t row) except -1 nogil:
        """In one of the short rows, set the weights of the tokens that are filtered out to 0."""
        cdef Py_ssize_t index, at
        cdef double least = filters.min_p * (1 - share_slack())
        if not filters.top_k and filters.top_p == 1:  # no token depends on another, so no list
            for index in range(rows.width):
                at = index * rows.count + row
                rows.weights[at] *= 1.0 if rows.weights[at] >= least else 0.0
            return 0
        self.truncation.start(filters.temperature, False, NULL)
        self.truncation.peak, self.truncation.listed.size = rows.peaks[row], 0
        self.truncation.listed.make_room(rows.width)
        for index in range(rows.width):
            at = index * rows.count + row
            self.truncation.listed.append(<int32_t>index, rows.values[at], rows.weights[at])
            rows.weights[at] = 0
        apply(self.truncation, filters)
        for index in range(self.truncation.listed.size):
            at = self.truncation.listed.items[index].token * rows.count + row
            rows.weights[at] = self.truncation.listed.items[index].weight
        return 0

    cdef int32_t draw(self, double uniform) noexcept nogil:
        """The first kept token whose cumulative probability exceeds `uniform`."""
        cdef double weights[HB_BLOCK]
        cdef double target = uniform * self.total
        cdef Py_ssize_t index, block = first_past(self.sums, self.ranker.blocks, &target)
        cdef const ListedToken* listed
        if self.unfiltered:
            weigh_block(self, block, weights)
        else:
            self.truncation.unpack(block, 1, weights)
            for index in range(self.truncation.listed.size):
                listed = &self.truncation.listed.items[index]
                if listed.token // HB_BLOCK == block:
                    weights[listed.token % HB_BLOCK] = listed.weight
        return <int32_t>(block * HB_BLOCK + first_past(weights, HB_BLOCK, &target))

    cdef void write(self, double* probs) noexcept nogil:
        """After a `wide` read."""
        cdef double weights[HB_BLOCK]
        cdef Py_ssize_t index, start, size = self.ranker.row.size
        cdef const ListedToken* listed
        for index in range(self.ranker.blocks):
            start = index * HB_BLOCK
            self.truncation.unpack(index, 1 / self.total, weights)
            memcpy(probs + start, weights, min(<Py_ssize_t>HB_BLOCK, size - start) * sizeof(double))
        for index in range(self.truncation.listed.size):
            listed = &self.truncation.listed.items[index]
            probs[listed.token] = listed.weight / self.total


cdef inline bint is_extreme(const Filters* filters) noexcept nogil:
    """Whether the temperature is beyond what float32 arithmetic can follow."""
    return not 1e-30 < filters.temperature < 1e30


cdef inline int apply(Truncation truncation, const Filters* filters) except -1 nogil:
    if filters.top_k:
        truncation.keep_count(filters.top_k)
    if filters.top_p < 1:
        truncation.keep_mass(filters.top_p - TOP_P_SLACK)
    if filters.min_p:
        truncation.keep_likely(filters.min_p)
    return 0


cdef inline Py_ssize_t shortlist_size(Distribution self, const Filters* filters) noexcept nogil:
    """How many of the row's best tokens to list in place of it; 0 to work on the row."""
    cdef Py_ssize_t size = self.ranker.row.size
    if 0 < filters.top_k <= min(<Py_ssize_t>SMALL_TOP_K, 4 + size // HB_BLOCK * 4):
        return filters.top_k
    return size if size <= SHORT_ROW else 0


cdef int read_unfiltered(
    Distribution self, Rows rows, Py_ssize_t row, double temperature
) except -1 nogil:
    """One pass, which keeps no weights: a draw needs those of one block only."""
    self.unfiltered, self.temperature = True, temperature
    self.ranker.point_at(row_at(&rows.layout, row), rows.kind)
    self.reserve(&self.sums, self.ranker.blocks * sizeof(double))
    self.ranker.peak = self.ranker.kernels.scan_sums(
        &self.ranker.row, temperature, self.ranker.maxima, self.sums
    )
    self.total = sum_of(self.sums, self.ranker.blocks)
    return 0 if self.ranker.peak <= rows.most else rows.reject(row)


cdef void weigh_block(Distribution self, Py_ssize_t block, double* weights) noexcept nogil:
    cdef double own[HB_BLOCK]
    cdef double total, peak = self.ranker.peak
    cdef hb_row part = self.ranker.row
    part.data += block * HB_BLOCK * part.stride
    part.size = min(<Py_ssize_t>HB_BLOCK, part.size - block * HB_BLOCK)
    self.ranker.kernels.weigh(&part, NULL, &peak, peak, self.temperature, -INFINITY, own, &total)
    self.ranker.kernels.unpack(&part, NULL, own, hb_pivot(-INFINITY, 0), 0, 1, weights)


cdef inline double sum_of(const double* values, Py_ssize_t size) noexcept nogil:
    """In four running sums, so that no addition waits for the last."""
    cdef Py_ssize_t index
    cdef double a = 0, b = 0, c = 0, d = 0
    for index in range(0, size - 3, 4):
        a, b = a + values[index], b + values[index + 1]
        c, d = c + values[index + 2], d + values[index + 3]
    for index in range(size - size % 4, size):
        a += values[index]
    return (a + b) + (c + d)


cdef Py_ssize_t first_past(const double* weights, Py_ssize_t size, double* target) noexcept nogil:
    """Where the running sum passes `target`, which is left relative to that place.

    Should rounding leave the sum short, this is the last place that has any weight.
    """
    cdef Py_ssize_t index
    cdef double total = 0
    for index in range(size):
        if total + weights[index] > target[0]:
            target[0] -= total
            return index
        total += weights[index]
    while size > 1 and weights[size - 1] == 0:
        size -= 1
    return size - 1
