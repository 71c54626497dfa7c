from collections.abc import Sequence

from hornbeam._words import Word

def timed_words(
    word_type: type[Word],
    spellings: Sequence[bytes],
    gap: int,
    frames: Sequence[int],
    ends: Sequence[int],
    frame_seconds: float,
    confidences: Sequence[float] | None,
) -> list[Word]: ...
