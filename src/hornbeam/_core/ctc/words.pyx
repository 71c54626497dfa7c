"""Cuts spelled tokens into timed words, which in Python would take longer than the search."""

from cpython.object cimport PyObject_GenericSetAttr


def timed_words(
    word_type, spellings, unsigned char gap, frames, ends, double frame_seconds, confidences
):
    """Return a word for each run of bytes between gaps. A token's times go to each run it is in."""
    cdef bytes joined = b"".join(spellings)
    cdef const unsigned char* text = joined
    cdef Py_ssize_t at = 0, size = len(joined), start, first
    cdef Py_ssize_t place = -1, passed = 0  # the token that `at` lies in, and where it ends
    cdef list words = []
    while at < size:
        if text[at] == gap:
            at += 1
            continue
        start, first, least = at, -1, None
        while at < size and text[at] != gap:
            if at >= passed or first < 0:
                while at >= passed:
                    place += 1
                    passed += len(spellings[place])
                first = place if first < 0 else first
                if confidences is not None and (least is None or confidences[place] < least):
                    least = confidences[place]
            at += 1
        word = word_type.__new__(word_type)  # as a frozen class's __init__ is slow
        PyObject_GenericSetAttr(word, "text", text[start:at].decode("utf-8", "replace"))
        PyObject_GenericSetAttr(word, "start", <double>frames[first] * frame_seconds)
        PyObject_GenericSetAttr(word, "end", <double>ends[place] * frame_seconds)
        PyObject_GenericSetAttr(word, "confidence", least)
        words.append(word)
    return words
