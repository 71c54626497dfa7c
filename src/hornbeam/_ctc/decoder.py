"""CTC decoding into words, with a language model."""


class CtcDecoder:
    """Not built yet."""
