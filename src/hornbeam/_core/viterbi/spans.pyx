"""A path of tags as spans. Made in Python, they would cost more than the search for the path."""

from cpython.object cimport PyObject_GenericSetAttr, PyTypeObject


cdef extern from "Python.h":
    object PyType_GenericAlloc(PyTypeObject* kind, Py_ssize_t items)


def find_spans(list path, tuple tags, type span_type not None):
    """The spans in a path, or None unless it holds only ints whose entry in `tags` is not None.

    An entry is `(label, joins, stays_open)`, with the label None outside a span. Equal labels must
    be the same object.
    """
    cdef list spans = []
    cdef Py_ssize_t position = 0, start = 0
    cdef bint is_open = False
    cdef tuple tag
    label = None
    for index in path:
        if type(index) is not int or not 0 <= index < len(tags):
            return None
        tag = tags[<Py_ssize_t>index]
        if tag is None:
            return None
        if not (is_open and tag[1] and tag[0] is label):
            if label is not None:
                spans.append(new_span(span_type, label, start, position))
            label, start = tag[0], position
        is_open = tag[2]
        position += 1
    if label is not None:
        spans.append(new_span(span_type, label, start, position))
    return spans


cdef new_span(span_type, label, Py_ssize_t start, Py_ssize_t end):
    """As calling the frozen class, without the Python frame of its `__init__`."""
    span = PyType_GenericAlloc(<PyTypeObject*>span_type, 0)
    PyObject_GenericSetAttr(span, "label", label)
    PyObject_GenericSetAttr(span, "start", start)
    PyObject_GenericSetAttr(span, "end", end)
    return span
