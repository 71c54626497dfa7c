"""Tells probabilities from scores of other kinds, for callers who leave `kind` out."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t

from hornbeam._core.base.kernels cimport hb_row, hb_value
from hornbeam._core.base.rows cimport Items, Layout, Rows, data_of, kernels_for, layout_of, row_at

cdef enum:
    JUDGED_VALUES = 8
    VALUES_BETWEEN_CHECKS = 1 << 22

cdef double MOST_MASS = 1.1  # of a row, after coarse rounding

cdef struct Summary:
    double total  # infinite if the row is plainly not one of probabilities
    double least, most  # of the values that are not 0
    Py_ssize_t zeros


def judge(Items scores not None):
    """Whether the first rows look like probabilities; None if there are only rows of zeros."""
    cdef Rows rows = Rows.__new__(Rows, scores)
    cdef const uint8_t* mask = NULL
    cdef Py_ssize_t item, index, judged = 0, passed = 0
    cdef bint normalised = True, binary = True
    cdef hb_row row
    cdef Summary summary
    for item in range(len(scores.lengths)):
        rows.open(item)
        if scores.masks is not None:
            mask = <const uint8_t*>data_of(scores.masks[item])
        for index in range(rows.length):
            passed += 20 + rows.width
            if passed > VALUES_BETWEEN_CHECKS:
                passed = PyErr_CheckSignals()
            row = row_at(&rows.layout, index)
            if (mask and not mask[index]) or is_all_zeros(&row):
                continue
            summary = summarise(&row)
            if not looks_like_probabilities(&summary, row.size):
                return False
            judged += row.size
            if judged >= JUDGED_VALUES:
                return True
            normalised &= abs(summary.total - 1) <= 0.011
            binary &= summary.least == summary.most == 1
    # So few values might be like probabilities by chance, so more is asked of them.
    return normalised and not binary if judged else None


def is_stochastic(table):
    """Whether the rows of a matrix are probabilities, but for a few states that lead nowhere."""
    cdef Layout layout = layout_of(table)
    cdef Py_ssize_t index, lacking = 0
    cdef hb_row row
    cdef double total
    for index in range(layout.rows):
        PyErr_CheckSignals()
        row = row_at(&layout, index)
        total = 0 if is_all_zeros(&row) else summarise(&row).total
        lacking += total < 0.99
        if total > 1.01 or 2 * lacking > layout.rows:
            return False
    return True


cdef bint is_all_zeros(const hb_row* row) noexcept:
    cdef ptrdiff_t token
    return hb_value(row, 0) == 0 and kernels_for(row).arg_max(row, 0, &token) == 0


cdef Summary summarise(const hb_row* row) noexcept:
    cdef Summary summary = Summary(0, INFINITY, 0, 0)
    cdef Py_ssize_t token
    cdef double value
    for token in range(row.size):
        value = hb_value(row, token)
        summary.total += value
        if not (value >= 0 and summary.total <= MOST_MASS):
            return Summary(INFINITY, 0, 0, 0)
        summary.zeros += value == 0
        summary.least = min(summary.least, value or INFINITY)
        summary.most = max(summary.most, value)
    return summary


cdef bint looks_like_probabilities(const Summary* row, Py_ssize_t size) noexcept:
    if row.total >= 0.9:
        return row.total <= MOST_MASS
    # What is left of a softmax when all but its best are zeroed.
    return size >= JUDGED_VALUES and 2 * row.zeros >= size and row.least != row.most
