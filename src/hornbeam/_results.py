"""What the decoders return."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hornbeam._stored import stored

FinishReason = Literal["eos", "stop", "budget", "choice", "length", "dead_end", "cancelled"]


class NoPathError(ValueError):
    """One answer was asked for, and every sequence is impossible."""


class Hypothesis(NamedTuple):
    """A sequence and its score."""

    tokens: list[int]
    score: float


@stored
@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """The rows to run the model on next, ordered by prompt, then by rank or sample.

    Attributes:
        tokens: The token that each row has just gained.
        parents: The row of the last logits that it continues.
        prompt_index: The prompt that it belongs to.
        scores: Its score so far.
        reordered: False when gathering by `parents` would change nothing.
    """

    tokens: NDArray[np.int64]
    parents: NDArray[np.int64]
    prompt_index: NDArray[np.int64]
    scores: NDArray[np.float64]
    reordered: bool


@stored
@dataclass(frozen=True, slots=True)
class Completion:
    """One output for a prompt.

    Attributes:
        tokens: The output without the prompt, including the token that ended it.
        score: The beam's score, or for a sample the sum of `token_log_probs`.
        token_log_probs: The model's own, before penalties and temperature.
        finish_reason: Why it ended; None while it is live.
        text: Without an end token, a stop string and what follows it, or a token that broke the
            budget. None without a vocabulary.
        stop_string: The stop string that ended it, if one did.
        top_log_probs: For each position, the model's likeliest tokens and their log-probabilities,
            best first. None unless the decoder was asked for them.
    """

    tokens: list[int]
    score: float
    token_log_probs: list[float]
    finish_reason: FinishReason | None
    text: str | None
    stop_string: str | None
    top_log_probs: list[dict[int, float]] | None = None


class Token(NamedTuple):
    """One position of a sample, with what its `Completion` will say of it."""

    id: int
    log_prob: float
    top_log_probs: dict[int, float] | None


@stored
@dataclass(frozen=True, slots=True)
class Transcript:
    """A CTC output.

    Attributes:
        tokens: With repeats merged and blanks removed.
        score: The log-probability of the greedy path, or of all the alignments that a beam kept.
        frames: Where each token starts on a likely alignment; strictly increasing.
        ends: For each token, the frame after its run on that alignment.
        confidences: Each token's mean probability over its frames. Only `ctc_align` gives them.
        width: How many columns the matrix had, for checking labels against.
        blank: The blank's column, counted from the start.
    """

    tokens: list[int]
    score: float
    frames: list[int]
    ends: list[int] | None = None
    confidences: list[float] | None = None
    width: int | None = field(default=None, compare=False, repr=False)
    blank: int | None = field(default=None, compare=False, repr=False)
