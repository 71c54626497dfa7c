"""Run a GGUF model for a decoder, with a llama.cpp sequence for each of its rows."""

from contextlib import closing

import llama_cpp as cpp
import numpy as np
from numpy.typing import NDArray

from hornbeam import BeamSearch, Completion, Sampler, Step
from hornbeam.runners._loop import Allowed, OnStep, prompts_of, run
from hornbeam.runners.llama._context import Context
from hornbeam.runners.llama._model import check_generates, check_rows, context_length, weights

# The cache starts with room for this many new tokens a row, as max_tokens is often far more than
# is used.
_FIRST_ROOM = 64


def generate(
    llm: cpp.Llama,
    decoder: BeamSearch | Sampler,
    *,
    allowed: Allowed | None = None,
    on_step: OnStep | None = None,
) -> list[list[Completion]]:
    """Run a model until the decoder has finished, and return `decoder.results()`.

    Args:
        llm: A decoder-only model. Its own context is neither read nor changed.
        decoder: A `BeamSearch` or `Sampler` that has taken no step.
        allowed: Called before each step with the last `Step`, None at first. Returns that
            step's mask, or None.
        on_step: Called with each `Step`. The last one has no rows.
    """
    check_generates(llm)
    with closing(_Sequences(llm, decoder)) as model:
        return run(model, decoder, allowed=allowed, on_step=on_step)


class _Sequences:
    """A row's first child keeps its sequence, and the others fork it."""

    def __init__(self, llm: cpp.Llama, decoder: BeamSearch | Sampler) -> None:
        count = len(prompts_of(decoder))
        check_rows(llm, count, decoder.max_rows)
        self._llm, self._limit = llm, context_length(llm)
        self._room = decoder.max_rows * sum(min(each, _FIRST_ROOM) for each in decoder.max_tokens)
        self._context = Context(llm, count * decoder.max_rows)
        self._sequences = list(range(count))  # by row
        self._spare = list(range(count, count * decoder.max_rows))

    def close(self) -> None:
        self._context.close()

    def prefill(self, prompts: list[list[int]]) -> NDArray[np.float32]:
        for index, prompt in enumerate(prompts):
            self._check_prompt(index, prompt)
        lengths = np.array([len(prompt) for prompt in prompts])
        self._positions = lengths - 1  # of each row's last token
        sequences = np.repeat(self._sequences, lengths)
        positions = np.concatenate([np.arange(length) for length in lengths])
        entries = np.stack([np.concatenate(prompts), positions, sequences])
        is_last = positions == self._positions[sequences]
        self._context.open(len(positions) + self._room)
        return self._context.decode(entries[:, is_last.argsort(kind="stable")], len(prompts))

    def advance(self, step: Step) -> NDArray[np.float32]:
        weights(self._llm)  # a callback may have closed it
        self._positions = self._positions[step.parents] + 1
        if self._positions.max() >= self._limit:
            raise ValueError(
                f"prompts[{step.prompt_index[self._positions.argmax()]}] and its output have "
                f"passed the model's context of {self._limit:,} tokens; lower max_tokens. "
                "decoder.results() has the outputs so far"
            )
        if step.reordered:
            self._follow([self._sequences[row] for row in step.parents.tolist()])
        entries = np.array([step.tokens, self._positions, self._sequences])
        return self._context.decode(entries, len(step.tokens))

    def _follow(self, parents: list[int]) -> None:
        unclaimed = set(parents)
        for sequence in set(self._sequences) - unclaimed:
            self._context.drop(sequence)
            self._spare.append(sequence)
        self._sequences = []
        for parent in parents:
            if parent in unclaimed:
                unclaimed.remove(parent)
                self._sequences.append(parent)
            else:
                self._sequences.append(self._spare.pop())
                self._context.fork(parent, self._sequences[-1])

    def _check_prompt(self, index: int, prompt: list[int]) -> None:
        if len(prompt) > self._limit:
            raise ValueError(
                f"prompts[{index}] has {len(prompt):,} tokens, "
                f"but the model's context is {self._limit:,}"
            )
        if max(prompt) >= (size := self._llm.n_vocab()):
            raise ValueError(
                f"prompts[{index}] has token {max(prompt)}, but the model has only {size} tokens; "
                "make the prompts with llm.tokenize"
            )
