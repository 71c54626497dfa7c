"""An encoder's graph, which runs once for each prompt."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from onnxruntime import InferenceSession

from hornbeam.runners.onnx._graph import ABSURD_TOKEN, Array, Arrays, Graph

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
        is_masked = "attention_mask" in self.shapes and "encoder_attention_mask" in decoder.shapes
        is_whisper = "input_features" in self.shapes  # which is trained on padded clips
        if not (is_masked or is_whisper or np.all(arrays.get("attention_mask", True))):
            raise ValueError(
                "encoder_inputs are padded, but the model's graphs take no mask to hide the "
                "padding; batch inputs of one length"
            )
        if self.shapes.keys() == {"input_ids", "attention_mask"}:
            states, mask = self._encode_texts(arrays["input_ids"], arrays["attention_mask"])
        else:
            [states] = self.run([_OUTPUT], arrays, length=None)
            mask = arrays["attention_mask"] if is_masked else np.ones(states.shape[:2], np.int64)
        return {"encoder_hidden_states": states, "encoder_attention_mask": mask}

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

    def _encode_texts(self, tokens: Array, mask: Array) -> tuple[Array, Array]:
        """States and mask, up to the longest text. Little work goes to padding on the way."""
        if tokens.shape != mask.shape or tokens.ndim != 2:
            raise ValueError(
                "input_ids and attention_mask in encoder_inputs must both be [prompts, tokens], "
                f"got {tokens.shape} and {mask.shape}"
            )
        for row in np.flatnonzero(~mask.any(axis=1)):
            raise ValueError(f"encoder_inputs has no tokens for prompt {row}")
        if tokens.min() < 0:  # a graph would count it from the end of its vocabulary
            raise ValueError(f"input_ids in encoder_inputs has a negative token, {tokens.min()}")
        if self._ignores(highest := tokens[mask != 0].max()):
            raise ValueError(self.past_vocabulary(highest))
        ends = mask.shape[1] - (mask[:, ::-1] != 0).argmax(axis=1)
        parts = []
        for rows, end in _similar(ends):
            texts = {"input_ids": tokens[rows, :end], "attention_mask": mask[rows, :end]}
            parts.append((rows, self.run([_OUTPUT], texts, length=end)[0]))
        _, longest = parts[0]
        states = np.zeros((len(tokens), *longest.shape[1:]), longest.dtype)
        for rows, part in parts:
            states[rows, : part.shape[1]] = part
        return states, mask[:, : ends.max()].copy()

    def _ignores(self, token: int) -> bool:
        """A 4-bit embedding does not check its tokens, and reads all that it lacks as zeros."""

        def states(token: int) -> list[Array] | None:
            text = {"input_ids": np.array([[token]]), "attention_mask": np.ones((1, 1))}
            return self.attempt([_OUTPUT], text)

        unknown = states(ABSURD_TOKEN)
        return unknown is not None and np.array_equal(unknown, states(token) or [])


def _similar(lengths: Array) -> Iterator[tuple[list[int], int]]:
    """Rows in groups, longest first, and their widths. One ends when its padding costs a run."""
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
            array = array != 0 if name == "attention_mask" else array  # it may come as floats
            return array.astype(dtype, casting="same_kind", copy=False)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(
            f"{name} in encoder_inputs cannot be read as an array of {dtype.__name__} ({error}); "
            'tokenize with padding=True and return_tensors="np"'
        ) from None
    raise ValueError(
        f"{name} in encoder_inputs has shape {array.shape}, "
        f"but needs a row for each of the decoder's {count} prompts"
    )
