"""The loop that every runner shares."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from hornbeam import Completion, Step

Allowed = Callable[[Step | None], Any]
OnStep = Callable[[Step], object]


class Decoder(Protocol):
    """A `BeamSearch`, a `Sampler`, or anything else with these members."""

    @property
    def prompts(self) -> list[list[int]]: ...

    @property
    def started(self) -> bool: ...

    def step(self, logits: Any, *, allowed: Any = None) -> Step | None: ...

    def results(self) -> list[list[Completion]]: ...


class Model(Protocol):
    """A model together with its cache. Its logits need last only until its next call."""

    def prefill(self, prompts: list[list[int]]) -> Any:
        """Run the prompts, and score the token after each: `[prompts, V]`."""

    def advance(self, step: Step) -> Any:
        """Make the cache follow `step.parents`, run `step.tokens`, and score the next token."""


def prompts_of(decoder: Decoder, kind: str = "logits") -> list[list[int]]:
    """The prompts of a decoder that a model can be run for."""
    if not all(hasattr(decoder, name) for name in ("prompts", "started", "step", "results")):
        raise TypeError(f"decoder must be a BeamSearch or a Sampler, got {type(decoder).__name__}")
    if decoder.started:
        raise ValueError("decoder has already taken a step; make a new one for each run")
    if (found := getattr(decoder, "kind", kind)) != kind:
        raise ValueError(f"a model gives {kind}, but decoder has kind={found!r}; leave kind out")
    prompts = decoder.prompts
    if [] in prompts:
        raise ValueError(
            f"prompts[{prompts.index([])}] is empty, but a model needs a token to continue from; "
            "begin with its start token"
        )
    return prompts


def run(
    model: Model,
    decoder: Decoder,
    *,
    allowed: Allowed | None = None,
    on_step: OnStep | None = None,
    kind: str = "logits",
) -> list[list[Completion]]:
    """Alternate between model and decoder until every output has ended.

    `kind` says what the model gives, and so what the decoder has to expect.
    """
    for name, hook in ("allowed", allowed), ("on_step", on_step):
        if hook is not None and not callable(hook):
            raise TypeError(
                f"{name} must be callable, with a Step as its argument; got {type(hook).__name__}"
            )
    if not (prompts := prompts_of(decoder, kind)):
        return []
    step, logits = None, model.prefill(prompts)
    while True:
        step = decoder.step(logits, allowed=None if allowed is None else allowed(step))
        if on_step is not None:
            on_step(step or _last_step())
        if step is None:
            return decoder.results()
        logits = model.advance(step)


def _last_step() -> Step:
    """The step that leaves no rows. A stream needs it, as it brings the end of the text."""
    nothing = np.empty(0, np.int64)
    return Step(nothing, nothing, nothing, np.empty(0), reordered=True)
