cimport cython

from hornbeam._core.base.kernels cimport HB_FLOAT32, HB_FLOAT64, hb_row, hb_row_kernels, target

cdef enum Kind:
    PROBS
    LOG_PROBS
    LOGITS

# Where the values of an array of up to three dimensions lie. Missing leading ones have size 1.
cdef struct Layout:
    hb_row first
    Py_ssize_t rows, row_stride, item_stride


cdef Layout layout_of(array) except *
cdef void* data_of(array) except? NULL


cdef inline Py_ssize_t item_size(const hb_row* row) noexcept nogil:
    return 8 if row.type == HB_FLOAT64 else 4 if row.type == HB_FLOAT32 else 2


cdef inline const hb_row_kernels* kernels_for(const hb_row* row) noexcept nogil:
    return target().in_float64 if row.type == HB_FLOAT64 else target().in_float32


cdef inline hb_row row_at(const Layout* layout, Py_ssize_t index) noexcept nogil:
    cdef hb_row row = layout.first
    row.data += index * layout.row_stride
    return row


cdef class Items:
    cdef readonly object name, items, kind
    cdef readonly bint assumed, batched
    cdef readonly double ceiling
    cdef readonly Py_ssize_t width
    cdef public list lengths
    cdef public object masks
    cdef Kind kind_code
    cdef Layout first  # of the first item; that of a padded batch serves for all


@cython.final
cdef class Rows:
    cdef Items scores
    cdef object items
    cdef Kind kind
    cdef double least, most  # the range of valid values
    cdef Layout layout
    cdef Py_ssize_t item, length, width

    cdef int open(self, Py_ssize_t item) except -1
    cdef int widen(self, Py_ssize_t first, Py_ssize_t count, double* out) except -1 nogil
    cdef int reject(self, Py_ssize_t row, Py_ssize_t column=*) except -1 nogil
    cdef int no_path(self, Py_ssize_t row) except -1 nogil

    cdef inline Py_ssize_t column(self, Py_ssize_t index) noexcept nogil:
        """Of an index that may count from the end."""
        return index + self.width if index < 0 else index
