"""A CTC transcript as text, and as words with their times."""

from hornbeam._args.scalars import instance, number
from hornbeam._ctc.labels import Labels, read_alphabet
from hornbeam._results import Transcript
from hornbeam._words import Word


def ctc_words(
    transcript: Transcript, labels: Labels, frame_seconds: float, *, delimiter: str | None = None
) -> list[Word]:
    """Return the words of a transcript, with their times in seconds.

    Args:
        transcript: From `ctc_greedy`, `ctc_beam_search` or `ctc_align`.
        labels: One for each column of the matrix: a string or list in id order, or a mapping
            between ids and labels. The blank needs none if it is the last column.
        frame_seconds: The time from one frame to the next: 0.02 for wav2vec2.
        delimiter: The label that parts words. By default the labels show how words are marked. If
            they have no marks, as in Chinese, each token is a word.
    """
    instance("transcript", transcript, Transcript)
    step = number("frame_seconds", frame_seconds, 0)
    for name in "frames", "ends", "confidences":
        values = getattr(transcript, name)
        if values is not None and len(values) != len(transcript.tokens):
            raise ValueError(
                f"transcript has {len(transcript.tokens)} tokens, but {len(values)} {name}"
            )
    frames, ends = transcript.frames, transcript.ends
    if ends is None:
        ends = [frame + 1 for frame in frames]
    alphabet = read_alphabet(labels, delimiter, transcript.width, transcript.blank)
    return alphabet.words(transcript.tokens, frames, ends, step, transcript.confidences)


def ctc_text(transcript: Transcript, labels: Labels, *, delimiter: str | None = None) -> str:
    """Return the words of `ctc_words`, with spaces between them if the labels mark words."""
    instance("transcript", transcript, Transcript)
    alphabet = read_alphabet(labels, delimiter, transcript.width, transcript.blank)
    return alphabet.text(transcript.tokens)
