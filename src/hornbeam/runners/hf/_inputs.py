"""Check what the caller of `generate` gives a model to read, and run its encoder."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from hornbeam.runners._padded import Ints


@torch.no_grad()
def encode(model: Any, inputs: Any, count: int) -> dict[str, Any]:
    """Run the encoder on `encoder_inputs`, and return what the decoder needs of it."""
    if isinstance(inputs, list | tuple):
        inputs = _padded(inputs)
    elif not isinstance(inputs, Mapping):
        inputs = {model.main_input_name: inputs}
    if _is_ragged(texts := inputs.get("input_ids")):  # a tokenizer pads only if asked to
        inputs = _padded(texts) | {
            name: _filled(rows) if _is_ragged(rows) else rows
            for name, rows in inputs.items()
            if name != "input_ids"
        }
    tensors = {name: _tensor(name, value, count, model) for name, value in inputs.items()}
    length = 0
    if "input_ids" in tensors:
        tensors["attention_mask"] = _mask_for(model, tensors)
        length = tensors["input_ids"].shape[1]
    with naming_the_limit("encoder_inputs", length, model):
        outputs = model.get_encoder()(**tensors, return_dict=True)
    return {"encoder_outputs": outputs, "attention_mask": tensors.get("attention_mask")}


def check_tokens(name: str, tokens: Ints, reader: Any) -> None:
    embeddings = getattr(reader, "get_input_embeddings", lambda: None)()
    size = getattr(embeddings, "num_embeddings", math.inf)
    if len(unknown := np.argwhere((tokens < 0) | (tokens >= size))):
        row, column = unknown[0]
        raise ValueError(
            f"{name}[{row}] has token {tokens[row, column]}, "
            f"but {type(reader).__name__} has only {size} tokens"
        )


@contextmanager
def naming_the_limit(what: str, length: int, model: Any) -> Iterator[None]:
    """Some models run on past their stated positions. The others only say "index out of range"."""
    try:
        yield
    except IndexError as error:
        for name in "max_position_embeddings", "max_target_positions":
            if length > (limit := getattr(model.config, name, None) or math.inf):
                raise ValueError(
                    f"{what} have passed the {limit} positions of {type(model).__name__}"
                ) from error
        raise


def _mask_for(model: Any, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
    """Check the encoder's tokens. Without a mask, the pad token is taken for padding."""
    tokens = tensors["input_ids"]
    pad: Any = getattr(model.config, "pad_token_id", None)
    check_tokens("encoder_inputs", tokens.cpu().numpy(), model.get_encoder())
    is_plain = pad is not None and pad != getattr(model.config, "eos_token_id", None)
    mask = tensors.get("attention_mask", tokens.ne(pad if is_plain else -1).long())
    if len(empty := (mask.sum(dim=1) == 0).nonzero()):
        raise ValueError(f"encoder_inputs[{int(empty[0])}] has no tokens")
    return mask


def _padded(texts: Any) -> dict[str, Any]:
    """Pad on the right, which moves no token from its position."""
    if not all(np.ndim(text) == 1 and _are_tokens(np.asarray(text)) for text in texts):
        raise TypeError(
            "encoder_inputs must hold a list of tokens for each prompt; "
            "for text, audio or images, pass what the model's tokenizer or processor returns"
        )
    mask = [[1] * len(text) for text in texts]
    return {"input_ids": _filled(texts), "attention_mask": _filled(mask)}


def _is_ragged(rows: Any) -> bool:
    is_listed = isinstance(rows, list | tuple) or getattr(rows, "dtype", None) == np.object_
    return is_listed and all(np.ndim(row) == 1 for row in rows) and len({*map(len, rows)}) > 1


def _filled(rows: Any) -> list[list[int]]:
    width = max(map(len, rows), default=0)
    return [[*row] + [0] * (width - len(row)) for row in rows]


def _are_tokens(array: Any) -> bool:
    return not array.size or array.dtype.kind in "iu"


def _tensor(name: str, value: Any, count: int, model: Any) -> torch.Tensor:
    try:
        tensor = torch.as_tensor(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(
            f"{name} in encoder_inputs cannot be read as a tensor ({error}); "
            'tokenize with padding=True and return_tensors="pt"'
        ) from None
    if tensor.ndim < 2 or len(tensor) != count or not tensor.numel():
        raise ValueError(
            f"{name} in encoder_inputs has shape {tuple(tensor.shape)}, "
            f"but needs a row for each of the decoder's {count} prompts"
        )
    # A feature extractor gives float32, whatever the model computes in.
    return tensor.to(model.device, model.dtype if tensor.is_floating_point() else None)
