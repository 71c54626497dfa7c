"""N-gram language models."""


class NgramModel:
    """Not built yet."""
