"""An encoder's graph, which runs once for each prompt."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from onnxruntime import InferenceSession

from hornbeam.runners.onnx._graph import Array, Arrays, Graph

_OUTPUT = "last_hidden_state"
_RUN_COST = 32  # reading the weights once more costs about as much as this many tokens do


class EncoderGraph(Graph):
    argument, tokens_argument = "encoder", "encoder_inputs"
    shorten = "split or truncate the text"

    def __init__(self, session: InferenceSession) -> None:
        super().__init__(session)
        if _OUTPUT not in self.output_shapes:
            raise self.unexpected_names(f"Optimum's encoder_model.onnx, with output {_OUTPUT}")

    def encode(self, inputs: Any, count: int, decoder: Graph) -> Arrays:
        """What the decoder takes from the encoder, with a row for each of `count` prompts."""
        arrays = self._read(inputs, count)
        mask = arrays.get("attention_mask")
        is_masked = "attention_mask" in self.shapes and "encoder_attention_mask" in decoder.shapes
        is_whisper = "input_features" in self.shapes  # which is trained on padded clips
        if not (is_masked or is_whisper or mask is None or mask.all()):
            raise ValueError(
                "encoder_inputs are padded, but the model's graphs take no mask to hide the "
                "padding; batch inputs of one length"
            )
        if self.shapes.keys() == {"input_ids", "attention_mask"}:
            states = self._encode_texts(arrays["input_ids"], arrays["attention_mask"])
        else:
            [states] = self.run([_OUTPUT], arrays, length=None)
        encoded = {"encoder_hidden_states": states}
        if "encoder_attention_mask" in decoder.shapes:
            everything = np.ones(states.shape[:2], np.int64)
            encoded["encoder_attention_mask"] = (
                arrays["attention_mask"] if is_masked else everything
            )
        return encoded

    def _read(self, inputs: Any, count: int) -> Arrays:
        wanted = f"encoder_inputs must map {' and '.join(self.shapes)} to arrays"
        if not isinstance(inputs, Mapping):
            raise TypeError(f"{wanted}, got {type(inputs).__name__}")
        if not self.shapes.keys() <= set(inputs):
            raise ValueError(f"{wanted}; found {', '.join(map(str, inputs)) or 'no names'}")
        types = {"attention_mask": np.int64} | self.types
        return {
            name: _array(name, inputs[name], types[name], count) for name in types if name in inputs
        }

    def _encode_texts(self, tokens: Array, mask: Array) -> Array:
        """Texts of like length run together, so that little work goes to padding."""
        if tokens.shape != mask.shape or tokens.ndim != 2:
            raise ValueError(
                "input_ids and attention_mask in encoder_inputs must both be [prompts, tokens], "
                f"got {tokens.shape} and {mask.shape}"
            )
        for row in np.flatnonzero(~mask.any(axis=1)):
            raise ValueError(f"encoder_inputs has no tokens for prompt {row}")
        if tokens.min() < 0:  # a graph would count it from the end of its vocabulary
            raise ValueError(f"input_ids in encoder_inputs has a negative token, {tokens.min()}")
        ends = mask.shape[1] - (mask[:, ::-1] != 0).argmax(axis=1)
        states = None
        for rows, end in _similar(ends):
            part = {"input_ids": tokens[rows, :end], "attention_mask": mask[rows, :end]}
            [found] = self.run([_OUTPUT], part, length=end)
            if states is None:
                states = np.zeros((*tokens.shape, found.shape[2]), found.dtype)
            states[rows, :end] = found
        assert states is not None
        return states


def _similar(lengths: Array) -> Iterator[tuple[list[int], int]]:
    """Groups of rows, with their greatest length. A group ends when its padding costs a run."""
    rows: list[int] = []
    width, padding = int(lengths.max()), 0
    for row in np.argsort(-lengths, kind="stable").tolist():
        padding += width - lengths[row]
        if padding > _RUN_COST:
            yield rows, width
            rows, width, padding = [], int(lengths[row]), 0
        rows.append(row)
    yield rows, width


def _array(name: str, value: Any, dtype: type, count: int) -> Array:
    try:
        array = np.asarray(value)
        if array.ndim >= 2 and len(array) == count and array.size:
            # A mask is as often float or bool as integer.
            return array.astype(
                dtype, casting="unsafe" if "mask" in name else "same_kind", copy=False
            )
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(
            f"{name} in encoder_inputs cannot be read as an array of {dtype.__name__} ({error}); "
            'tokenize with padding=True and return_tensors="np"'
        ) from None
    raise ValueError(
        f"{name} in encoder_inputs has shape {array.shape}, "
        f"but needs a row for each of the decoder's {count} prompts"
    )
