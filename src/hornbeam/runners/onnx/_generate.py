"""Run an ONNX model for a decoder that the caller made."""

from collections.abc import Mapping
from typing import Any

from onnxruntime import InferenceSession

from hornbeam import Completion
from hornbeam.runners._loop import Allowed, Decoder, OnStep, prompts_of, run
from hornbeam.runners.onnx._decoder import DecoderGraph
from hornbeam.runners.onnx._encoder import EncoderGraph
from hornbeam.runners.onnx._model import CachedModel


def generate(
    session: InferenceSession,
    decoder: Decoder,
    *,
    encoder: InferenceSession | None = None,
    encoder_inputs: Mapping[str, Any] | None = None,
    allowed: Allowed | None = None,
    on_step: OnStep | None = None,
) -> list[list[Completion]]:
    """Run a model until the decoder has finished, and return `decoder.results()`.

    Args:
        session: A decoder-only model with a cache, as Optimum or onnxruntime-genai exports it;
            or Optimum's merged decoder of an encoder-decoder model.
        decoder: A `BeamSearch` or `Sampler` that has taken no step.
        encoder: The encoder of an encoder-decoder model.
        encoder_inputs: An array for each of the encoder's input names, with a row for each prompt.
        allowed: Called before each step with the last `Step`, None at first. Returns that
            step's mask, or None.
        on_step: Called with each `Step`. The last one has no rows.
    """
    graph, count = DecoderGraph(session), len(prompts_of(decoder))
    for name, value in ("encoder", encoder), ("encoder_inputs", encoder_inputs):
        if graph.has_encoder and value is None:
            raise ValueError(f"session is an encoder-decoder model's decoder, so it needs {name}")
        if not graph.has_encoder and value is not None:
            raise ValueError(f"session is a decoder-only model, so it takes no {name}")
    encoded = {}
    if graph.has_encoder and count:
        encoded = EncoderGraph(encoder).encode(encoder_inputs, count, graph)
    return run(CachedModel(graph, encoded), decoder, allowed=allowed, on_step=on_step)
