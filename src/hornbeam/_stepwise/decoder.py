"""What `BeamSearch` and `Sampler` have in common: the protocol of a step."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from hornbeam._args.arrays import Array, Floats
from hornbeam._args.sampling import check_uniforms
from hornbeam._args.scalars import integer
from hornbeam._args.scores import Scores
from hornbeam._args.step import check_allowed, check_logits
from hornbeam._core.base.call_lock import CallLock
from hornbeam._results import Completion, Step
from hornbeam._stepwise.settings import Settings, check_ids
from hornbeam._stored import Running


class Engine(Protocol):
    """The search behind a decoder: the compiled one, or the reference's. Its input is checked."""

    def step(
        self, number: int, scores: Scores, allowed: Array | None, uniforms: Floats | None, /
    ) -> Step | None:
        """Return step `number`, which is taken now unless an interrupted call has taken it."""

    def cancel(self, prompt: int, /) -> None: ...

    def completions(self, prompt: int, /) -> list[Completion]: ...


class Delivered(NamedTuple):
    """The steps that have reached the caller. Ctrl-C can leave the engine one ahead of them.

    A step sets this last of all, and returns. `CallLock` says why nothing can come in between.
    """

    steps: int
    last: Step | None
    rows: int  # of the next logits
    width: int | None
    is_kind_judged: bool


class StepwiseDecoder(Running):
    """The base of `BeamSearch` and `Sampler`, for annotations."""

    def __init__(self, settings: Settings, engine: Engine, max_rows: int) -> None:
        self._settings, self._engine, self._max_rows = settings, engine, max_rows
        self._lock = CallLock("decoder")
        self._delivered = Delivered(0, None, len(settings.prompts), None, settings.kind is not None)
        self._cancelled: set[int] = set()

    @property
    def prompts(self) -> list[list[int]]:
        """The prompts, for whoever runs the model."""
        return [list(prompt) for prompt in self._settings.prompts]

    @property
    def kind(self) -> str:
        """What it takes its scores to be."""
        return self._settings.kind or "logits"

    @property
    def max_rows(self) -> int:
        """The most rows that one prompt can have live: `k`, or `n`."""
        return self._max_rows

    @property
    def max_tokens(self) -> list[int]:
        """The longest output of each prompt."""
        return [rules.stop.max_tokens for rules in self._settings.rules]

    @property
    def started(self) -> bool:
        """Whether a step has been taken."""
        return self._delivered.steps > 0

    def results(self) -> list[list[Completion]]:
        """Return the outputs of each prompt: a beam's best first, samples in a fixed order.

        Before the end this includes the live ones, with `finish_reason=None`.
        """
        return self._lock[(self._results,)]

    def cancel(self, prompt_index: int) -> None:
        """End a prompt's live outputs. Its rows must be in the next logits, but are not read."""
        prompt = integer("prompt_index", prompt_index, 0, len(self._settings.prompts) - 1)
        self._lock[self._engine.cancel, prompt]
        self._cancelled.add(prompt)

    def _results(self) -> list[list[Completion]]:
        return list(map(self._engine.completions, range(len(self._settings.prompts))))

    def _step(self, logits: Any, allowed: Any, uniforms: Any) -> Step | None:
        steps, last, rows, width, is_kind_judged = self._delivered
        if not rows:
            return None
        scores = check_logits(logits, self._settings.kind, rows, width)
        if not steps:
            self._check_width(scores.width)
        if not is_kind_judged:
            is_kind_judged = self._judge_kind(scores, last)
        if allowed is not None:
            allowed = check_allowed(allowed, rows, scores.width)
        if uniforms is not None:
            uniforms = check_uniforms(uniforms, rows if steps else rows * self._max_rows)
        step = self._engine.step(steps, scores, allowed, uniforms)
        rows = 0 if step is None else len(step.tokens)
        self._delivered = Delivered(steps + 1, step, rows, scores.width, is_kind_judged)
        return step

    def _check_width(self, width: int) -> None:
        check_ids(self._settings, width)

    def _judge_kind(self, scores: Scores, last: Step | None) -> bool:
        if self._cancelled:
            prompts = range(len(self._settings.prompts)) if last is None else last.prompt_index
            scores.masks = [np.isin(prompts, list(self._cancelled), invert=True)]
        return scores.refuse_probabilities()
