"""A session that is fed in its own types, and whose failures name their cause."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnxruntime import InferenceSession, RunOptions
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

Array = NDArray[Any]
Arrays = dict[str, Array]

ABSURD_TOKEN = 2**31 - 1  # no vocabulary has it

_FAILURES = (Fail, InvalidArgument, RuntimeException)
_TYPES = {
    "tensor(bool)": np.bool_,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
    "tensor(float16)": np.float16,
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
}
_QUIET = RunOptions()
_QUIET.log_severity_level = 4  # fatal errors only


class Graph:
    """What an encoder and a decoder share."""

    # For messages: the arguments that gave the session and its tokens, and how to give it fewer.
    argument: str
    tokens_argument: str
    shorten: str

    def __init__(self, session: InferenceSession) -> None:
        if not hasattr(session, "get_inputs"):
            raise TypeError(
                f"{self.argument} must be an onnxruntime.InferenceSession, "
                f"got {type(session).__name__}"
            )
        self.session = session
        self.shapes = {node.name: node.shape for node in session.get_inputs()}
        self.types = {node.name: _type_of(node) for node in session.get_inputs()}
        self.output_shapes = {node.name: node.shape for node in session.get_outputs()}

    def run(self, outputs: list[str], offered: Arrays, length: int | None) -> list[Array]:
        """Run on those of the offered arrays that the graph takes.

        `length` is the number of tokens in a row, cached ones included; None for audio or images.
        """
        feed = self._feed(offered)
        try:
            return list(self.session.run(outputs, feed))
        except _FAILURES as error:
            if re.search("Failed to allocate|bad_alloc", str(error)):
                raise MemoryError(str(error)) from None
            cause = self._cause(outputs, feed, length)
            raise ValueError(f"{cause}\nONNX Runtime said: {error}") from None

    def attempt(self, outputs: list[str], offered: Arrays) -> list[Array] | None:
        """A run that may well fail, and then logs nothing."""
        try:
            return list(self.session.run(outputs, self._feed(offered), _QUIET))
        except _FAILURES:
            return None

    def objection(self, outputs: list[str], offered: Arrays) -> str:
        """What ONNX Runtime says of an attempt that fails; empty if it succeeds."""
        try:
            self.session.run(outputs, self._feed(offered), _QUIET)
        except _FAILURES as error:
            return str(error)
        return ""

    def past_vocabulary(self, token: int) -> str:
        return (
            f"token {token} in {self.tokens_argument} is past the model's vocabulary; "
            "use the tokenizer that belongs to the model"
        )

    def unexpected_names(self, expected: str) -> ValueError:
        inputs, outputs = ", ".join(self.shapes), ", ".join(self.output_shapes)
        return ValueError(
            f"expected {self.argument} to be {expected}; "
            f"found inputs {inputs} and outputs {outputs}"
        )

    def _feed(self, offered: Arrays) -> Arrays:
        return {name: offered[name].astype(to, copy=False) for name, to in self.types.items()}

    def _cause(self, outputs: list[str], feed: Arrays, length: int | None) -> str:
        """A graph declares neither its vocabulary nor its context, so a failure must show them."""
        for name, shape in self.shapes.items():
            if not _fits(feed[name].shape, shape):
                return f"{self.argument} takes {name} of shape {shape}, not {feed[name].shape}"
        if length is None:
            return f"{self.argument} failed on {self.tokens_argument}"
        tokens = feed["input_ids"]
        if self.attempt(outputs, feed | {"input_ids": np.zeros_like(tokens)}):
            return self.past_vocabulary(tokens.max())
        return (
            f"{self.argument} failed on a sequence of {length} tokens; "
            f"if that is past the model's context, {self.shorten}"
        )


def _type_of(node: Any) -> type:
    if node.type not in _TYPES:
        raise TypeError(f"the graph's input {node.name} is a {node.type}, which NumPy cannot feed")
    return _TYPES[node.type]


def _fits(found: tuple[int, ...], declared: list[int | str | None]) -> bool:
    if len(found) != len(declared):
        return not declared  # of any rank
    pairs = zip(found, declared, strict=True)
    return all(size == wanted for size, wanted in pairs if isinstance(wanted, int))
