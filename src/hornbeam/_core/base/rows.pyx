"""The core's side of the door: the items of an argument, and their rows where they lie."""

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY

from hornbeam._core.base.kernels cimport HB_BFLOAT16, HB_FLOAT16, HB_FLOAT32, HB_FLOAT64, target


cdef extern from "Python.h":
    bint PY_BIG_ENDIAN

cdef enum:
    MOST_COLUMNS = 1 << 28
    MOST_ITEMS = 1 << 26

cdef double MOST_PROBABLE = 1.001  # rounding can take a probability a little past 1
cdef double MOST_SUMMED = 1e290  # log-probabilities are summed, which must not overflow

MAX_VOCABULARY, MAX_BATCH = MOST_COLUMNS, MOST_ITEMS


cdef Layout layout_of(array) except *:
    """Describe a NumPy array. The result is good for as long as the caller holds the array."""
    cdef Py_buffer view
    cdef Layout layout
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    cdef int last = view.ndim - 1
    layout.first.data = <const char*>view.buf
    layout.first.size, layout.first.stride = view.shape[last], view.strides[last]
    layout.first.swapped = view.format[0] == (c"<" if PY_BIG_ENDIAN else c">")
    if view.itemsize == 2:
        layout.first.type = HB_BFLOAT16 if view.format[0] == c"T" else HB_FLOAT16
    else:
        layout.first.type = HB_FLOAT32 if view.itemsize == 4 else HB_FLOAT64
    layout.rows = view.shape[last - 1] if last >= 1 else 1
    layout.row_stride = view.strides[last - 1] if last >= 1 else 0
    layout.item_stride = view.strides[0] if last == 2 else 0
    PyBuffer_Release(&view)
    return layout


cdef void* data_of(array) except? NULL:
    """The memory of a contiguous array, on the same terms."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data


cpdef check_batch_size(name, Py_ssize_t size):
    if size > MOST_ITEMS:
        raise ValueError(f"{name} is a batch of {size:,}, past the limit of {MAX_BATCH:,}")


cdef class Items:
    """The part of `Scores` that every call pays for, and that the core reads."""

    def __init__(self, name, items, kind, expected, bint batched=False):
        cdef Layout layout
        self.name, self.items, self.batched = name, items, batched
        self.kind, self.assumed = expected if kind is None else kind, kind is None
        if not isinstance(self.kind, str) or self.kind not in ("logits", "probs", "log_probs"):
            self.reject_kind()
        if self.kind == "logits":
            self.kind_code, self.ceiling = LOGITS, DBL_MAX
        elif self.kind == "probs":
            self.kind_code, self.ceiling = PROBS, MOST_PROBABLE if self.assumed else DBL_MAX
        else:
            self.kind_code, self.ceiling = LOG_PROBS, MOST_SUMMED
        check_batch_size(name, len(items))
        if not isinstance(items, list):
            self.first = layout_of(items)
            self.lengths = [measure(self, &self.first)] * len(items)
            return
        self.lengths = []
        for item in items:
            layout = layout_of(item)
            if not self.lengths:
                self.first = layout
            self.lengths.append(measure(self, &layout))


cdef Py_ssize_t measure(Items self, const Layout* item) except -1:
    """Check an item's width, and return its length."""
    if item.first.size > MOST_COLUMNS or (item.rows and not item.first.size):
        raise ValueError(
            f"{self.name} must have from 1 to {MAX_VOCABULARY:,} columns, "
            f"got shape {(item.rows, item.first.size)}"
        )
    self.width = max(self.width, item.first.size)
    return item.rows


@cython.final
cdef class Rows:
    def __cinit__(self, Items scores not None):
        self.scores, self.items, self.kind = scores, scores.items, scores.kind_code
        self.least, self.most = 0 if self.kind == PROBS else -INFINITY, scores.ceiling

    cdef int open(self, Py_ssize_t item) except -1:
        self.length = self.scores.lengths[item]
        if item and isinstance(self.items, list):
            self.layout = layout_of(self.items[item])
        else:
            self.layout = self.scores.first
            self.layout.first.data += item * self.layout.item_stride
        self.item, self.width = item, self.layout.first.size
        return 0

    cdef int widen(self, Py_ssize_t first, Py_ssize_t count, double* out) except -1 nogil:
        """Copy and check rows, as logarithms if they are probs. `out` needs a tile to spare."""
        cdef hb_row row = row_at(&self.layout, first)
        cdef Py_ssize_t index
        cdef bint logs = self.kind == PROBS
        if self.layout.row_stride == row.size * row.stride:  # the rows run on as one
            row.size *= count
            if target().wide.widen(&row, logs, self.least, self.most, out):
                return 0
        for index in range(count):
            row = row_at(&self.layout, first + index)
            if not target().wide.widen(&row, logs, self.least, self.most, out + index * row.size):
                self.reject(first + index)
        return 0

    cdef int reject(self, Py_ssize_t row, Py_ssize_t column=-1) except -1 nogil:
        with gil:
            self.scores.reject(self.item, row, None if column < 0 else column)

    cdef int no_path(self, Py_ssize_t row) except -1 nogil:
        with gil:
            self.scores.no_path(self.item, row)
