"""Run an ONNX model with a key-value cache. Needs the `onnx` extra, and no torch."""

from hornbeam._extras import require

require(__name__, "onnx", "onnxruntime")

from hornbeam.runners.onnx._generate import generate  # noqa: E402

__all__ = ["generate"]
