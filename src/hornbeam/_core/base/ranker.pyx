"""Reads a row once, then yields its tokens best first, for as long as a search wants more.

The one pass leaves the maximum of each block. A tournament among those finds the block that holds
the next token, and only that block is read again. Equal values come in the order of their ids.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from hornbeam._core.base.bits cimport has_bit
from hornbeam._core.base.kernels cimport (
    HB_BLOCK,
    HB_FLOAT64,
    HB_TILE,
    hb_blocks,
    hb_lowest_bit,
    hb_value,
    target,
)
from hornbeam._core.base.rows cimport LOGITS, row_at


@cython.final
cdef class Ranker(Owner):
    def __init__(self, double floor=-INFINITY):
        self.target, self.floor = target(), floor
        self.logged = 1

    cdef int read(self, Rows rows, Py_ssize_t index, bint normalise=True) except -1 nogil:
        """Scan and check a row. Without `normalise`, logits have no `log_prob`."""
        self.point_at(row_at(&rows.layout, index), rows.kind)
        if self.kind == LOGITS and normalise:
            self.peak = self.kernels.scan_softmax(&self.row, self.maxima, &self.log_total)
        else:
            self.peak = self.kernels.scan(&self.row, rows.least, self.maxima)
        if not self.peak <= rows.most:
            rows.reject(index)
        return 0

    cdef int32_t read_best(self, Rows rows, Py_ssize_t index) except -1 nogil:
        """Check a row, and return its first best token; `peak` is that one's value, floored."""
        cdef ptrdiff_t token
        if rows.kind == LOGITS:
            self.read(rows, index)
            self.descend(NULL)
            return self.token if self.next() else 0
        self.point_at(row_at(&rows.layout, index), rows.kind)
        cdef double peak = self.kernels.arg_max(&self.row, rows.least, &token)
        if not peak <= rows.most:
            rows.reject(index)
        self.peak = max(peak, self.floor)
        return <int32_t>token if peak > self.floor else 0

    cdef int point_at(self, hb_row row, Kind kind) except -1 nogil:
        """Turn to a row without reading it."""
        self.row, self.kind, self.blocks = row, kind, hb_blocks(row.size)
        self.kernels = self.target.in_float64 if row.type == HB_FLOAT64 else self.target.in_float32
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
        self.mask, self.floored = mask, 0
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
            if self.value <= self.floor:
                return self.floor > -INFINITY and self.next_floored()
            if self.kind == PROBS and self.value == 0:
                return False
            node = 1
            while node < self.leaves:
                node = 2 * node + (tree[2 * node] < self.value)
            self.block = node - self.leaves
            left = self.kernels.peel(&self.row, self.mask, self.block, self.value, self.ties)
            tree[node] = left
            while node > 1:
                left = max(left, tree[node ^ 1])
                node //= 2
                tree[node] = left

    cdef bint next_floored(self) noexcept nogil:
        """All that are left tie at the floor."""
        cdef Py_ssize_t token = self.floored
        cdef bint found = False
        while not found and token < self.row.size:
            if self.mask and not self.mask[token >> 6]:
                token = (token | 63) + 1
                continue
            found = (
                (not self.mask or has_bit(self.mask, token))
                and hb_value(&self.row, token) <= self.floor
            )
            token += 1
        self.floored, self.token, self.value = token, token - 1, self.floor
        return found
