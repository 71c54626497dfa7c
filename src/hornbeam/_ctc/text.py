"""A CTC transcript as text, and as words with their times."""

from collections.abc import Mapping, Sequence
from typing import Any

from hornbeam._args.labels import check_labels, look_up
from hornbeam._args.scalars import instance, number
from hornbeam._results import Transcript
from hornbeam._tokenizer import from_byte_token
from hornbeam._words import Word

Labels = str | Sequence[str] | Mapping[Any, Any]

_SILENT = frozenset(("<s>", "</s>", "<pad>", "[PAD]"))


def ctc_words(transcript: Transcript, labels: Labels, frame_seconds: float) -> list[Word]:
    """Return the words of a transcript, with their times in seconds.

    Args:
        transcript: From `ctc_greedy` or `ctc_beam_search`.
        labels: In id order, or a mapping between ids and labels. Words are parted by a space or by
            sentencepiece's "▁", or by "|" if no label has either.
        frame_seconds: The time from one frame to the next: 0.02 for wav2vec2.
    """
    instance("transcript", transcript, Transcript)
    step = number("frame_seconds", frame_seconds, 0)
    names = check_labels(list(labels) if isinstance(labels, str) else labels)
    together = "".join(names)
    gap = "▁" if "▁" in together or " " in together else "|"
    words: list[tuple[bytes, int, int]] = []
    is_open = False
    for name, frame in zip(
        look_up("tokens", transcript.tokens, names), transcript.frames, strict=True
    ):
        piece = b"" if name in _SILENT else from_byte_token(name.replace(gap, " ").encode())
        for index, part in enumerate(piece.split(b" ")):
            is_open &= not index
            if part:
                text, start, _ = words.pop() if is_open else (b"", frame, frame)
                words.append((text + part, start, frame + 1))
                is_open = True
    return [
        Word(text.decode(errors="replace"), start * step, end * step) for text, start, end in words
    ]


def ctc_text(transcript: Transcript, labels: Labels) -> str:
    """Return the words of `ctc_words`, with a space between each two."""
    return " ".join(word.text for word in ctc_words(transcript, labels, 1))
