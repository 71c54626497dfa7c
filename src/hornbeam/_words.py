"""What was said, as words with their times."""

from dataclasses import dataclass

from hornbeam._stored import stored


@stored
@dataclass(frozen=True, slots=True)
class Word:
    """A word, from the first frame of its first token to the end of its last token's run.

    Attributes:
        confidence: The lowest among its tokens', where the transcript has them.
    """

    text: str
    start: float
    end: float
    confidence: float | None = None


@stored
@dataclass(frozen=True, slots=True)
class Utterance:
    """A text that `CtcDecoder` found.

    Attributes:
        score: What texts are ranked by: the two below, weighted, with bonuses and boosts.
        acoustic_score: The log-probability of the alignments that spell these words.
        lm_score: The language model's log-probability of the words; 0 without one.
    """

    text: str
    words: list[Word]
    score: float
    acoustic_score: float
    lm_score: float
