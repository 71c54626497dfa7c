"""The methods of the step-wise decoders, as far as checking arguments goes.

A decoder, fast or reference, adds the methods that are abstract here.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from hornbeam._args.arrays import Array, Floats
from hornbeam._args.matrix import (
    LengthNorm,
    Scoring,
    check_beam_size,
    check_scoring,
    sequence_count,
)
from hornbeam._args.sampling import Filters, check_filters, check_seeds, check_uniforms
from hornbeam._args.scalars import MAX_BEAM, integer, one_of
from hornbeam._args.scores import Kind, Scores
from hornbeam._choices import Choices
from hornbeam._core.stepwise.turn import Turn
from hornbeam._options import Penalties, Stop
from hornbeam._results import Completion, Step
from hornbeam._stepwise.settings import Plan, check_allowed, check_ids, check_logits, check_plan
from hornbeam._vocabulary import Vocabulary

MAX_SAMPLES = 2**24  # of all prompts together


class BeamOptions(NamedTuple):
    k: int
    n_best: int
    scoring: Scoring
    early_stopping: str


class SampleOptions(NamedTuple):
    n: int
    filters: list[Filters]
    seeds: list[tuple[int, int]]


class Decoder(ABC):
    def __init__(self, plan: Plan) -> None:
        self._plan, self._turn = plan, Turn()
        self._rows = len(plan.prompts)  # of the next logits
        self._width: int | None = None  # known once a step has been taken
        self._steps = 0  # that the caller has been given
        self._cancelled: set[int] = set()

    @property
    def prompts(self) -> list[list[int]]:
        """The prompts, for whoever runs the model."""
        return [list(prompt) for prompt in self._plan.prompts]

    @property
    def kind(self) -> str:
        """What it takes its scores to be."""
        return self._plan.kind or "logits"

    @property
    def max_rows(self) -> int:
        """The most rows that one prompt can have live: `k`, or `n`."""
        return self._options[0]  # type: ignore[attr-defined,no-any-return]

    @property
    def max_tokens(self) -> list[int]:
        """The longest output of each prompt."""
        return [self._plan.stop.max_tokens] * len(self._plan.prompts)

    @property
    def started(self) -> bool:
        """Whether a step has been taken."""
        return self._width is not None

    def results(self) -> list[list[Completion]]:
        """Return the outputs of each prompt: a beam's best first, samples in a fixed order.

        Before the end this includes the live ones, with `finish_reason=None`.
        """
        with self._turn:
            return [self._completions(prompt) for prompt in range(len(self._plan.prompts))]

    def cancel(self, prompt_index: int) -> None:
        """End a prompt's live outputs. Its rows must be in the next logits, but are not read."""
        prompt = integer("prompt_index", prompt_index, 0, len(self._plan.prompts) - 1)
        with self._turn:
            self._cancel(prompt)
            self._cancelled.add(prompt)

    def _step(self, logits: Any, allowed: Any, uniforms: Any) -> Step | None:
        with self._turn:
            if not self._rows:
                return None
            scores = check_logits(logits, self._plan.kind, self._rows, self._width)
            if self._width is None:
                self._check_first(scores)
            if allowed is not None:
                allowed = check_allowed(allowed, self._rows, scores.width)
            if uniforms is not None:
                uniforms = check_uniforms(uniforms, self._draws())
            step = self._advance(scores, allowed, uniforms)
            rows = len(step.tokens) if step else 0
            self._rows, self._width, self._steps = rows, scores.width, self._steps + 1
            return step

    def _check_first(self, scores: Scores) -> None:
        check_ids(self._plan, scores.width)
        if self._cancelled:
            scores.masks = [np.isin(range(self._rows), list(self._cancelled), invert=True)]
        scores.refuse_probabilities()

    def _draws(self) -> int:
        """How many hypotheses the next step extends, those of cancelled prompts included."""
        return self._rows

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _advance(
        self, scores: Scores, allowed: Array | None, uniforms: Floats | None
    ) -> Step | None: ...

    @abstractmethod
    def _cancel(self, prompt: int) -> None: ...

    @abstractmethod
    def _completions(self, prompt: int) -> list[Completion]: ...


class BeamDecoder(Decoder):
    def __init__(
        self,
        prompts: Sequence[Sequence[int]],
        k: int,
        *,
        stop: Stop,
        n_best: int | None = None,
        alpha: float = 0.7,
        length_norm: LengthNorm = "gnmt",
        lambda_cov: float = 0.0,
        early_stopping: Literal["heuristic", "exact", "eager"] = "heuristic",
        penalties: Penalties | None = None,
        choices: Choices | None = None,
        vocabulary: Vocabulary | None = None,
        kind: Kind | None = None,
        workers: int = 1,
    ) -> None:
        super().__init__(check_plan(prompts, stop, penalties, choices, vocabulary, kind, workers))
        if stop.budget is not None:
            raise ValueError("a budget is for Sampler only; BeamSearch cannot honour it")
        k = integer("k", k, 1)
        self._options = BeamOptions(
            k,
            k if n_best is None else integer("n_best", n_best, 1, k),
            check_scoring(alpha, lambda_cov, length_norm),
            one_of("early_stopping", early_stopping, ("heuristic", "exact", "eager")),
        )
        self._start()

    def step(self, logits: Any, *, allowed: Any = None) -> Step | None:
        """Extend the live hypotheses by a token. If this raises, nothing has changed.

        Args:
            logits: `[rows, V]`: at first a row for each prompt, then one for each of the last
                step's tokens.
            allowed: The tokens permitted in each row: bool `[rows, V]`, or an int32 bitmask
                `[rows, ceil(V / 32)]`.

        Returns:
            The rows to run the model on next, or None once everything has finished.
        """
        return self._step(logits, allowed, None)

    def _check_first(self, scores: Scores) -> None:
        super()._check_first(scores)
        if (k := self._options.k) > MAX_BEAM:
            choices = self._plan.choices
            there_are = sequence_count(self._plan.stop.max_tokens, scores.width)
            check_beam_size("k", min(k, len(choices) if choices else there_are), 0, asked=k)


class SampleDecoder(Decoder):
    def __init__(
        self,
        prompts: Sequence[Sequence[int]],
        *,
        stop: Stop,
        n: int = 1,
        temperature: float | Sequence[float] = 1.0,
        top_k: int | Sequence[int] = 0,
        top_p: float | Sequence[float] = 1.0,
        min_p: float | Sequence[float] = 0.0,
        seed: int | Sequence[int] | None = None,
        penalties: Penalties | None = None,
        choices: Choices | None = None,
        vocabulary: Vocabulary | None = None,
        kind: Kind | None = None,
        workers: int = 1,
    ) -> None:
        super().__init__(check_plan(prompts, stop, penalties, choices, vocabulary, kind, workers))
        self._options = SampleOptions(
            integer("n", n, 1, MAX_SAMPLES // max(1, self._rows)),
            check_filters(self._rows, "prompts", temperature, top_k, top_p, min_p),
            check_seeds(seed, self._rows),
        )
        self._start()

    def step(self, logits: Any, *, allowed: Any = None, uniforms: Any = None) -> Step | None:
        """Draw a token for each live sample. If this raises, nothing has changed.

        Args:
            logits: As for `BeamSearch.step`. At first the samples of a prompt share its row.
            allowed: As for `BeamSearch.step`.
            uniforms: Numbers in [0, 1) to draw with, in place of the samples' own streams: at
                first `n` for each prompt, then one for each row.

        Returns:
            The rows to run the model on next, or None once everything has finished.
        """
        return self._step(logits, allowed, uniforms)

    def new_text(self) -> list[list[str]]:
        """Return, by prompt and sample, the text that has become final since the last call."""
        if (vocabulary := self._plan.vocabulary) is None:
            raise ValueError("new_text needs a vocabulary; pass vocabulary=")
        with self._turn:
            return [self._new_text(index, vocabulary) for index in range(len(self._plan.prompts))]

    def _draws(self) -> int:
        return self._rows if self.started else self._rows * self._options.n

    @abstractmethod
    def _new_text(self, prompt: int, vocabulary: Vocabulary) -> list[str]: ...
