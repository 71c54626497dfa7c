"""A decoder's graph together with the cache of its live rows."""

import numpy as np

from hornbeam import Step
from hornbeam.runners._padded import Batch
from hornbeam.runners.onnx._decoder import DecoderGraph
from hornbeam.runners.onnx._graph import Array, Arrays


class CachedModel:
    """Runs all prompts as one batch, or those of each length apart if they may not be padded."""

    def __init__(self, graph: DecoderGraph, encoded: Arrays) -> None:
        self._graph, self._encoded = graph, encoded
        self._groups: dict[int, _Group] = {}
        self._labels: Array = np.empty(0)  # [rows]: the group of each row
        self._places: Array = np.empty(0)  # [rows]: and its row within that group

    def prefill(self, prompts: list[list[int]]) -> Array:
        labels = np.array([len(prompt) for prompt in prompts])
        if labels.min() < labels.max() and self._graph.honours_padding():
            labels[:] = 0
        members, logits = self._split(labels), []
        for label, rows in members.items():
            group = self._groups[label] = _Group(self._graph, _take(self._encoded, rows))
            logits.append(group.prefill([prompts[row] for row in rows]))
        return self._join(members, logits)

    def advance(self, step: Step) -> Array:
        parents = self._places[step.parents]
        members = self._split(self._labels[step.parents])
        self._groups = {label: self._groups[label] for label in members}
        logits = [
            self._groups[label].advance(step.tokens[rows], parents[rows])
            for label, rows in members.items()
        ]
        return self._join(members, logits)

    def _split(self, labels: Array) -> dict[int, Array]:
        """Take the rows' new labels, and return the rows of each group."""
        members = {label: np.flatnonzero(labels == label) for label in set(labels.tolist())}
        self._labels, self._places = labels, np.empty_like(labels)
        for rows in members.values():
            self._places[rows] = np.arange(len(rows))
        return members

    def _join(self, members: dict[int, Array], parts: list[Array]) -> Array:
        if len(parts) == 1:
            return parts[0]
        logits = np.empty((len(self._labels), parts[0].shape[1]), parts[0].dtype)
        for rows, part in zip(members.values(), parts, strict=True):
            logits[rows] = part
        return logits


class _Group:
    """Rows that go through the graph together.

    `_prompt_index` has the prompt of each live row, and `_encoded_index` that of each row of the
    encoder's arrays. Both ascend.
    """

    def __init__(self, graph: DecoderGraph, encoded: Arrays) -> None:
        self._graph, self._encoded = graph, encoded

    def prefill(self, prompts: list[list[int]]) -> Array:
        batch = Batch.of(prompts)
        self._mask = batch.mask
        self._prompt_index = self._encoded_index = batch.prompt_index
        logits, self._cache, self._encoded = self._graph.first(
            batch.tokens, self._mask, self._encoded
        )
        return logits

    def advance(self, tokens: Array, parents: Array) -> Array:
        tokens = tokens[:, None]
        self._mask = np.column_stack([self._mask[parents], np.ones_like(tokens)])
        self._prompt_index = self._prompt_index[parents]
        self._cache = _take(self._cache, parents)
        state = self._cache | self._encoded_for(tokens) if self._encoded else self._cache
        logits, self._cache = self._graph.next(tokens, self._mask, state)
        return logits

    def _encoded_for(self, tokens: Array) -> Arrays:
        """The encoder's arrays are alike for a prompt's rows, so reordering beams moves none."""
        rows = self._encoded_index.searchsorted(self._prompt_index)
        if len(rows) > 1 and rows[0] == rows[-1]:
            one = {name: array[rows[0], None] for name, array in self._encoded.items()}
            if self._graph.broadcasts(tokens, self._mask, self._cache, one):
                return one
        if not np.array_equal(self._prompt_index, self._encoded_index):
            self._encoded, self._encoded_index = _take(self._encoded, rows), self._prompt_index
        return self._encoded


def _take(arrays: Arrays, rows: Array) -> Arrays:
    """Those rows of each array, without a copy if they are its first ones in order."""
    same = (rows == np.arange(len(rows))).all()
    return {
        name: array[: len(rows)] if same else array.take(rows, axis=0)
        for name, array in arrays.items()
    }
