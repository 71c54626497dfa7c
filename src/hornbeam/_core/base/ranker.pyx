"""Reads a row once, then yields its tokens best first, for as long as a search wants more.

The one pass leaves the maximum of each block. A tournament among those finds the block that holds
the next token, and only that block is read again. Equal values come in the order of their ids.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from hornbeam._core.base.kernels cimport (
    HB_BLOCK,
    HB_FLOAT64,
    HB_TILE,
    hb_blocks,
    hb_lowest_bit,
    target,
)
from hornbeam._core.base.rows cimport LOGITS, item_size, kernels_for, row_at

cdef enum:
    MOST_PACKED = 1 << 22  # values

cdef double SUM_SLACK = 1e-5  # far more than the error of a softmax's sum


@cython.final
cdef class Ranker(Owner):
    def __cinit__(self, double floor=-INFINITY):
        self.target, self.floor = target(), floor
        self.logged = 1

    cdef int read(self, Rows rows, Py_ssize_t index, bint normalise=True) except -1 nogil:
        """Scan and check a row. Without `normalise`, logits have no `log_prob`."""
        self.point_at(row_at(&rows.layout, index), rows.kind)
        if self.row.stride > item_size(&self.row) and HB_BLOCK < self.row.size <= MOST_PACKED:
            pack(self)
        if self.kind == LOGITS and normalise:
            self.peak = self.kernels.scan_softmax(&self.row, self.maxima, &self.log_total)
        else:
            self.peak = self.kernels.scan(&self.row, rows.least, self.maxima)
        if not self.peak <= rows.most:
            rows.reject(index)
        return 0

    cdef int skim(self, Rows rows, Py_ssize_t index) except -1 nogil:
        """As `read`, but until `normalise` is called, `log_prob` gives only an upper bound.

        The softmax is summed over the maxima alone, which spares nearly all its exponentials.
        """
        self.read(rows, index, False)
        cdef hb_row maxima = hb_row(
            <char*>self.maxima, sizeof(double), self.blocks, HB_FLOAT64, False
        )
        if self.kind == LOGITS:
            self.target.in_float64.scan_softmax(&maxima, self.tree, &self.log_total)
            self.log_total -= SUM_SLACK
        return 0

    cdef void normalise(self) noexcept nogil:
        """Make `log_prob` exactly what `read` would have made it. A descent is not disturbed."""
        if self.kind == LOGITS:
            self.kernels.scan_softmax(&self.row, self.maxima, &self.log_total)

    cdef int32_t read_best(self, Rows rows, Py_ssize_t index, bint normalise=True) except -1 nogil:
        """Check a row, and return its first best token; `peak` is that one's value."""
        cdef ptrdiff_t token
        if rows.kind == LOGITS and normalise:
            self.read(rows, index)
            self.descend(NULL)
            return self.token if self.next() else 0
        self.row, self.kind = row_at(&rows.layout, index), rows.kind
        self.peak = kernels_for(&self.row).arg_max(&self.row, rows.least, &token)
        if not self.peak <= rows.most:
            rows.reject(index)
        return <int32_t>token

    cdef int point_at(self, hb_row row, Kind kind) except -1 nogil:
        """Turn to a row without reading it."""
        self.row, self.kind, self.blocks = row, kind, hb_blocks(row.size)
        self.kernels = kernels_for(&self.row)
        self.leaves = 1
        while self.leaves < self.blocks:
            self.leaves *= 2
        if self.leaves > self.room:
            self.reserve(&self.maxima, self.leaves * sizeof(double))
            self.reserve(&self.tree, 2 * self.leaves * sizeof(double))
            self.room = self.leaves
        return 0

    cdef int take_logs(self) except -1 nogil:
        """Turn from the row of probabilities that was read to a row of their logarithms."""
        self.reserve(&self.logs, (self.row.size + HB_TILE) * sizeof(double))
        self.target.wide.widen(&self.row, True, 0, INFINITY, self.logs)
        cdef hb_row row = hb_row(<char*>self.logs, sizeof(double), self.row.size, HB_FLOAT64, False)
        self.point_at(row, LOG_PROBS)
        self.peak = self.kernels.scan(&self.row, -INFINITY, self.maxima)
        return 0

    cdef double descend(self, const uint64_t* mask) noexcept nogil:
        """Start from the best token that `mask` shows (NULL: all), and return its value."""
        cdef double* tree = self.tree
        cdef double* level
        cdef Py_ssize_t node, size = self.leaves
        if mask:
            self.kernels.narrow(&self.row, mask, self.maxima, tree + size)
        else:
            memcpy(tree + size, self.maxima, self.blocks * sizeof(double))
        for node in range(size + self.blocks, 2 * size):
            tree[node] = -INFINITY
        while size > 1:
            level = tree + size
            size //= 2
            for node in range(size):
                tree[size + node] = max(level[2 * node], level[2 * node + 1])
        self.mask = mask
        memset(self.ties, 0, sizeof(self.ties))
        return tree[1]

    cdef bint next(self) noexcept nogil:
        """Set `token` and `value` to the next possible token, or return False."""
        cdef double* tree = self.tree
        cdef Py_ssize_t word, node
        cdef double left
        while True:
            for word in range(HB_WORDS):
                if self.ties[word]:
                    self.token = self.block * HB_BLOCK + word * 64 + hb_lowest_bit(self.ties[word])
                    self.ties[word] &= self.ties[word] - 1
                    return True
            self.value = tree[1]
            if self.value == -INFINITY or (self.kind == PROBS and max(self.value, self.floor) == 0):
                return False
            node = first_leaf_with(tree, self.leaves, self.value)
            self.block = node - self.leaves
            left = self.kernels.peel(&self.row, self.mask, self.block, self.value, self.ties)
            tree[node] = left
            while node > 1:
                left = max(left, tree[node ^ 1])
                node //= 2
                tree[node] = left


cdef inline Py_ssize_t first_leaf_with(
    const double* tree, Py_ssize_t leaves, double best
) noexcept nogil:
    """Two levels at a time, as each step down has to wait for the one before."""
    cdef Py_ssize_t node = 1, past_one, past_two
    while 2 * node < leaves:
        node *= 4
        past_one = tree[node] < best
        past_two = past_one & (tree[node + 1] < best)
        node += past_one + past_two + (past_two & (tree[node + 2] < best))
    return node if node >= leaves else 2 * node + (tree[2 * node] < best)


cdef int pack(Ranker self) except -1 nogil:
    """Turn to a copy of a row whose values lie apart, as it may be gone over several times."""
    cdef Py_ssize_t size = item_size(&self.row)
    self.reserve(&self.packed, self.row.size * size)
    if size == 2:
        copy_items(self.row, 2, self.packed)
    elif size == 4:
        copy_items(self.row, 4, self.packed)
    else:
        copy_items(self.row, 8, self.packed)
    self.row.data, self.row.stride = self.packed, size
    return 0


cdef inline void copy_items(hb_row row, size_t size, char* out) noexcept nogil:
    """With a constant `size`, each copy is one move."""
    cdef Py_ssize_t token
    for token in range(row.size):
        memcpy(out + token * size, row.data + token * row.stride, size)
