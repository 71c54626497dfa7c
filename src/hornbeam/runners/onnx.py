"""Run a decoder-only ONNX model with a key-value cache. Needs the `onnx` extra, and no torch."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hornbeam import Completion, Step
from hornbeam._extras import require
from hornbeam.runners._loop import Allowed, Decoder, OnStep, run
from hornbeam.runners._padded import Batch

if TYPE_CHECKING:
    from onnxruntime import InferenceSession, NodeArg

require(__name__, "onnx", "onnxruntime")

__all__ = ["generate"]

_PAST = re.compile(r"past_key_values\.\d+\.(key|value)")
_REQUIRED = {"input_ids", "attention_mask"}
_OPTIONAL = {"position_ids", "use_cache_branch"}
_TYPES = {
    "tensor(bool)": np.bool_,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
    "tensor(float16)": np.float16,
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
}


def generate(
    session: "InferenceSession",
    decoder: Decoder,
    *,
    allowed: Allowed | None = None,
    on_step: OnStep | None = None,
) -> list[list[Completion]]:
    """Run a model until the decoder has finished, and return `decoder.results()`.

    Args:
        session: A decoder-only model with a cache, in the names of Hugging Face's ONNX exports.
        decoder: A `BeamSearch` or `Sampler` that has taken no step.
        allowed: Called before each step with the last `Step`, None at first. Returns that
            step's mask, or None.
        on_step: Called with each `Step`. The last one has no rows.
    """
    return run(_CachedSession(session), decoder, allowed=allowed, on_step=on_step)


class _CachedSession:
    """Feeds each run's `present` outputs to the next as `past_key_values`."""

    def __init__(self, session: "InferenceSession") -> None:
        if not hasattr(session, "get_inputs"):
            raise TypeError(
                f"session must be an onnxruntime.InferenceSession, got {type(session).__name__}"
            )
        inputs = session.get_inputs()
        self._past = [node for node in inputs if _PAST.fullmatch(node.name)]
        present = [node.name.replace("past_key_values", "present") for node in self._past]
        self._session, self._outputs = session, ["logits", *present]
        self._check_names([node.name for node in inputs])
        self._types: dict[str, Any] = {node.name: _type_of(node) for node in inputs}
        self._cache: list[NDArray[Any]] = []

    def prefill(self, prompts: list[list[int]]) -> Any:
        self.batch = Batch.of(prompts)
        return self._logits(self.batch)

    def advance(self, step: Step) -> Any:
        if step.reordered:
            self._gather(step)
        self.batch = self.batch.after(step)
        return self._logits(self.batch)

    def _logits(self, batch: Batch) -> Any:
        if not batch.steps:
            self._start(batch)
        new = np.s_[:, -1:] if batch.steps else np.s_[:, :]
        offered: dict[str, NDArray[Any]] = {
            "input_ids": batch.tokens[new],
            "attention_mask": batch.mask,
            "position_ids": batch.positions[new],
            "use_cache_branch": np.array([batch.steps > 0]),
            **{node.name: array for node, array in zip(self._past, self._cache, strict=True)},
        }
        feed = {name: offered[name].astype(to, copy=False) for name, to in self._types.items()}
        logits, *self._cache = self._session.run(self._outputs, feed)
        if logits.ndim != 3:
            raise ValueError(f"the graph's logits must be [rows, tokens, V], got {logits.shape}")
        return logits[:, -1]

    def _gather(self, step: Step) -> None:
        self._cache = [array.take(step.parents, axis=0) for array in self._cache]

    def _start(self, batch: Batch) -> None:
        if batch.padded and "position_ids" not in self._types:
            raise ValueError(
                "the prompts differ in length, but the graph has no position_ids input, so padding "
                "could shift their positions; export it with one, or batch prompts of one length"
            )
        self._cache = [_empty_cache(node, len(batch.tokens)) for node in self._past]

    def _check_names(self, inputs: list[str]) -> None:
        outputs = [node.name for node in self._session.get_outputs()]
        others = {name for name in inputs if not _PAST.fullmatch(name)} - _OPTIONAL
        if not self._past or others != _REQUIRED or not set(self._outputs) <= set(outputs):
            raise ValueError(
                "expected a decoder-only graph with inputs input_ids, attention_mask, "
                "past_key_values.N.key and past_key_values.N.value (optionally position_ids and "
                "use_cache_branch), and outputs logits, present.N.key and present.N.value; "
                f"found inputs {', '.join(inputs)} and outputs {', '.join(outputs)}"
            )


def _type_of(node: "NodeArg") -> type:
    if node.type not in _TYPES:
        raise TypeError(f"the graph's input {node.name} is a {node.type}, which NumPy cannot feed")
    return _TYPES[node.type]


def _empty_cache(node: "NodeArg", rows: int) -> NDArray[Any]:
    match node.shape:
        case [str() | None, int(heads), str() | None, int(size)]:
            return np.empty((rows, heads, 0, size))
    raise ValueError(
        f"the graph's input {node.name} must have shape [rows, heads, tokens, size], with rows and "
        f"tokens dynamic and the others fixed; found {node.shape}"
    )
