"""The live rows as one rectangle, for runtimes that need their batch padded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hornbeam import Step

Ints = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Batch:
    """The live rows, padded on the left so that their last tokens line up."""

    tokens: Ints  # [rows, width]: prompt and output
    padding: Ints  # [rows]: how many of those are filler
    prompt_index: Ints  # [rows]
    steps: int = 0  # the length of the outputs

    @classmethod
    def of(cls, prompts: Sequence[Sequence[int]]) -> Self:
        lengths = np.array([len(prompt) for prompt in prompts], np.int64)
        padding = lengths.max() - lengths
        tokens = np.zeros((len(prompts), lengths.max()), np.int64)
        for row, start, prompt in zip(tokens, padding, prompts, strict=True):
            row[start:] = prompt
        return cls(tokens, padding, np.arange(len(prompts), dtype=np.int64))

    def after(self, step: Step) -> "Batch":
        tokens = np.column_stack([self.tokens[step.parents], step.tokens])
        return Batch(tokens, self.padding[step.parents], step.prompt_index, self.steps + 1)

    @property
    def padded(self) -> bool:
        return bool(self.padding.any())

    @property
    def mask(self) -> Ints:
        return (self._offsets() >= 0).astype(np.int64)

    @property
    def positions(self) -> Ints:
        return self._offsets().clip(min=0)

    def _offsets(self) -> Ints:
        return np.arange(self.tokens.shape[1], dtype=np.int64) - self.padding[:, None]
