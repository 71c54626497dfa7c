"""Forced alignment."""


def ctc_align() -> None:
    """Not built yet."""
