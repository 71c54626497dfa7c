# The contract of each kernel is in csrc/kernels.h.

from libc.stdint cimport int32_t, uint16_t, uint64_t


cdef extern from "kernels.h" nogil:
    enum:
        HB_BLOCK
        HB_WORDS
        HB_TILE
        HB_PLACES

    ctypedef enum hb_type:
        HB_FLOAT16
        HB_BFLOAT16
        HB_FLOAT32
        HB_FLOAT64

    ctypedef struct hb_row:
        const char* data
        Py_ssize_t stride, size
        hb_type type
        bint swapped

    ctypedef struct hb_pivot:
        double value
        Py_ssize_t block

    ctypedef struct hb_tally:
        double mass
        Py_ssize_t count
        double least, next

    ctypedef struct hb_margin:
        ptrdiff_t origin
        double factor, term

    ctypedef struct hb_marks:
        double peak
        uint64_t bits[2]

    ctypedef struct hb_range:
        ptrdiff_t first, count, offset, next

    ctypedef struct hb_chain:
        Py_ssize_t states
        const hb_range* ranges
        const void* table
        bint single
        const double* ceilings

    ctypedef struct hb_lead:
        pass

    ctypedef struct hb_trellis:
        double* in_blank
        double* in_token
        const int32_t* columns
        const float* skips
        Py_ssize_t low, high, blank, width

    ctypedef struct hb_row_kernels:
        double (*scan)(const hb_row*, double, double*) noexcept nogil
        double (*arg_max)(const hb_row*, double, ptrdiff_t*) noexcept nogil
        double (*scan_softmax)(const hb_row*, double*, double*) noexcept nogil
        double (*scan_sums)(const hb_row*, double, double*, double*) noexcept nogil
        double (*narrow)(const hb_row*, const uint64_t*, const double*, double*) noexcept nogil
        double (*peel)(const hb_row*, const uint64_t*, ptrdiff_t, double, uint64_t*) noexcept nogil
        double (*weigh)(
            const hb_row*, const uint64_t*, const double*, double, double, double, void*, double*
        ) noexcept nogil
        hb_tally (*tally)(
            const hb_row*, const uint64_t*, const double*, const void*, hb_pivot, double*
        ) noexcept nogil
        ptrdiff_t (*collect)(
            const hb_row*, const uint64_t*, const double*, hb_pivot, hb_pivot, int32_t*
        ) noexcept nogil
        void (*unpack)(
            const hb_row*, const uint64_t*, const void*, hb_pivot, ptrdiff_t, double, double*
        ) noexcept nogil
        void (*best_of_each)(
            const hb_row*, ptrdiff_t, ptrdiff_t, int32_t*, double*, double*
        ) noexcept nogil
        void (*mark_each)(
            const hb_row*, ptrdiff_t, ptrdiff_t, double, hb_margin, hb_marks*
        ) noexcept nogil

    ctypedef struct hb_wide_kernels:
        bint (*widen)(const hb_row*, bint, double, double, double*) noexcept nogil
        void (*max_plus)(
            const hb_chain*, const double*, double*, ptrdiff_t, hb_lead*
        ) noexcept nogil
        ptrdiff_t (*best_source)(const hb_chain*, const double*, ptrdiff_t, double*) noexcept nogil
        void (*trace)(const hb_chain*, const double*, ptrdiff_t, int32_t*) noexcept nogil
        void (*advance)(
            const hb_trellis*, const double*, ptrdiff_t, uint16_t*, ptrdiff_t
        ) noexcept nogil

    ctypedef struct hb_target:
        const char* name
        const hb_row_kernels* in_float32
        const hb_row_kernels* in_float64
        const hb_wide_kernels* wide

    Py_ssize_t hb_blocks(Py_ssize_t size)
    double hb_value(const hb_row* row, Py_ssize_t token)
    int hb_lowest_bit(uint64_t bits)


cdef const hb_target* target() noexcept nogil
