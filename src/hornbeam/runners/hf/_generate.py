"""Run a transformers model for a decoder that the caller made."""

from collections.abc import Mapping
from typing import Any

import torch

from hornbeam import Completion
from hornbeam.runners._loop import Allowed, Decoder, OnStep, prompts_of, run
from hornbeam.runners.hf._model import CachedModel, Source, check_tokens


def generate(
    model: Any,
    decoder: Decoder,
    *,
    encoder_inputs: Any = None,
    allowed: Allowed | None = None,
    on_step: OnStep | None = None,
) -> list[list[Completion]]:
    """Run a model until the decoder has finished, and return `decoder.results()`.

    The model's generation config plays no part: the decoder holds every setting.

    Args:
        model: A decoder-only or encoder-decoder model with a language-modelling head.
        decoder: A `BeamSearch` or `Sampler` that has taken no step.
        encoder_inputs: For an encoder-decoder model, one input for each prompt: what its
            tokenizer or feature extractor returns, the main tensor alone, or unpadded token lists.
        allowed: Called before each step with the last `Step`, None at first. Returns that
            step's mask, or None.
        on_step: Called with each `Step`. The last one has no rows.
    """
    if not hasattr(model, "prepare_inputs_for_generation"):
        raise TypeError(
            f"model must be a transformers model that can generate, got {type(model).__name__}; "
            "load it with a class such as AutoModelForCausalLM or AutoModelForSeq2SeqLM"
        )
    if getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False):
        raise TypeError(
            "a prompt-tuned or prefix-tuned model adds tokens of its own; run it with "
            "model.generate(..., custom_generate=hf.decode)"
        )
    name, count = type(model).__name__, len(prompts_of(decoder))
    if model.config.is_encoder_decoder and encoder_inputs is None:
        raise ValueError(f"{name} is an encoder-decoder model, so it needs encoder_inputs")
    if not model.config.is_encoder_decoder and encoder_inputs is not None:
        raise ValueError(f"{name} has no encoder, so it takes no encoder_inputs")
    source = _encode(model, encoder_inputs, count) if encoder_inputs is not None and count else None
    return run(CachedModel(model, source), decoder, allowed=allowed, on_step=on_step)


@torch.no_grad()
def _encode(model: Any, inputs: Any, count: int) -> Source:
    if isinstance(inputs, list | tuple):
        inputs = _padded(inputs)
    elif not isinstance(inputs, Mapping):
        inputs = {model.main_input_name: inputs}
    tensors = {name: _tensor(name, value, count).to(model.device) for name, value in inputs.items()}
    if "input_ids" in tensors:
        tensors["attention_mask"] = _mask_for(model, tensors)
    return Source(model.get_encoder()(**tensors, return_dict=True), tensors.get("attention_mask"))


def _mask_for(model: Any, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
    """Check the encoder's tokens. Without a mask, the pad token is taken for padding."""
    tokens = tensors["input_ids"]
    pad: Any = getattr(model.config, "pad_token_id", None)
    check_tokens("encoder_inputs", tokens.cpu().numpy(), model.get_encoder())
    is_plain = pad is not None and pad != getattr(model.config, "eos_token_id", None)
    mask = tensors.get("attention_mask", tokens.ne(pad if is_plain else -1).long())
    for row in (mask.sum(dim=1) == 0).nonzero()[:1]:
        raise ValueError(f"encoder_inputs[{int(row)}] has no tokens")
    return mask


def _padded(texts: Any) -> dict[str, Any]:
    """Pad on the right, which moves no token from its position."""
    try:
        width = max(map(len, texts), default=0)
        return {
            "input_ids": [[*text] + [0] * (width - len(text)) for text in texts],
            "attention_mask": [[1] * len(text) + [0] * (width - len(text)) for text in texts],
        }
    except TypeError:
        raise TypeError("encoder_inputs must hold a list of tokens for each prompt") from None


def _tensor(name: str, value: Any, count: int) -> torch.Tensor:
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
    return tensor
