"""Chooses the vector kernels, once, at import."""

import os


cdef extern from "kernels.h":
    const hb_target* hb_supported(int rank)


cdef const hb_target* chosen


cdef const hb_target* target() noexcept nogil:
    return chosen


def supported():
    """The instruction sets that this processor can run, best first."""
    names = []
    while hb_supported(len(names)):
        names.append(hb_supported(len(names)).name.decode())
    return names


def choose(name):
    """Use the named instruction set in decoders made from now on."""
    global chosen
    names = supported()
    if name not in names:
        raise ValueError(f"HORNBEAM_ISA is {name!r}, but this machine runs only {names}")
    chosen = hb_supported(names.index(name))


def instruction_set():
    """Return the name of the kernels in use. HORNBEAM_ISA, read at import, forces them."""
    return chosen.name.decode()


choose(os.environ.get("HORNBEAM_ISA") or supported()[0])
