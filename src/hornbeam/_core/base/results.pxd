# Python results, of which a fast search makes enough for their cost to matter.

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_New
from cpython.object cimport PyObject
from libc.stdint cimport int32_t


# Declared so that the list takes over the new reference, with no counting in between.
cdef extern from "Python.h":
    PyObject* PyLong_FromLong(long value) except NULL
    int PyList_SetItem(object target, Py_ssize_t index, PyObject* item) except -1

cdef enum:
    BETWEEN_SIGNAL_CHECKS = 1 << 20


cdef inline bytes as_bytes(const int32_t* values, Py_ssize_t size):
    cdef bytes packed = PyBytes_FromStringAndSize(NULL, size)
    cdef char* data = packed
    cdef Py_ssize_t index
    for index in range(size):
        data[index] = <char>values[index]
    return packed


cdef inline list list_of(const int32_t* values, Py_ssize_t size):
    cdef Py_ssize_t index
    cdef int32_t bits = 0
    for index in range(size):
        bits |= values[index]
    if size > 50 and bits < 256:  # Python unpacks bytes twice as fast as it takes items
        return list(as_bytes(values, size))
    cdef list result = PyList_New(size)
    for index in range(size):
        PyList_SetItem(result, index, PyLong_FromLong(values[index]))
        if (index + 1) & (BETWEEN_SIGNAL_CHECKS - 1) == 0:
            PyErr_CheckSignals()
    return result


cdef inline hypothesis(named_tuple, list tokens, double score):
    """As calling the class, without the Python frame of its `__new__`."""
    return tuple.__new__(named_tuple, (tokens, score))
