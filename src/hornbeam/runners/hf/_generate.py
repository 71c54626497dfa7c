"""Run a transformers model for a decoder that the caller made."""

import inspect
from typing import Any

import torch

from hornbeam import Completion, Step
from hornbeam.runners._loop import Allowed, Decoder, OnStep, run
from hornbeam.runners._padded import Batch
from hornbeam.runners.hf._inputs import check_tokens, encode, naming_the_limit
from hornbeam.runners.hf._model import CachedModel, can_gather, steady_length

# These take no positions and need none: moving a whole text along changes nothing.
_RELATIVE = {"bloom", "mpt", "t5", "mt5", "mamba"}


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
        allowed: Called before each step with the last `Step`, or None at first. It returns that
            step's mask, or None to allow every token.
        on_step: Called with each `Step`. The last one has no rows.
    """
    name = type(model).__name__
    if not hasattr(model, "prepare_inputs_for_generation"):
        raise TypeError(
            f"model must be a transformers model that can generate, got {name}; "
            "load it with a class such as AutoModelForCausalLM or AutoModelForSeq2SeqLM"
        )
    adapter = getattr(model, "active_peft_config", None)
    advice = "run it with model.generate(..., custom_generate=hf.decode)"
    if getattr(adapter, "is_prompt_learning", False):
        raise TypeError(f"a prompt-tuned or prefix-tuned model adds tokens of its own; {advice}")
    if getattr(adapter, "alora_invocation_tokens", None):
        raise TypeError(f"an activated LoRA stays on only in PEFT's own generate; {advice}")
    if model.config.is_encoder_decoder and encoder_inputs is None:
        raise ValueError(f"{name} is an encoder-decoder model, so it needs encoder_inputs")
    if not model.config.is_encoder_decoder and encoder_inputs is not None:
        raise ValueError(f"{name} has no encoder, so it takes no encoder_inputs")
    return run(_Padded(model, encoder_inputs), decoder, allowed=allowed, on_step=on_step)


class _Padded:
    """Runs prompts as one batch, and refuses where that could change a prompt's result."""

    def __init__(self, model: Any, encoder_inputs: Any) -> None:
        self._model, self._encoder_inputs = model, encoder_inputs
        self._name, self._steady_length = type(model).__name__, steady_length(model)
        self._accepts = set(inspect.signature(_unwrapped(model).forward).parameters)

    def prefill(self, prompts: list[list[int]]) -> torch.Tensor:
        batch, model = Batch.of(prompts), self._model
        reader = model.get_decoder() if model.config.is_encoder_decoder else model
        check_tokens("prompts", batch.tokens, reader)
        self._cached = CachedModel(model, self._tensor(batch.tokens), self._inputs(batch))
        self._is_padded = batch.padded
        logits = self._run(self._cached.length, self._cached.start)
        if not can_gather(cache := self._cached.cache):
            found = "none" if cache is None else f"a {type(cache).__name__}"
            raise TypeError(
                f"{self._name} must return a DynamicCache or an EncoderDecoderCache, "
                f"so that its rows can be gathered, but it returned {found}"
            )
        return logits

    def advance(self, step: Step) -> torch.Tensor:
        return self._run(self._cached.length + 1, self._cached.advance, step.parents, step.tokens)

    def _run(self, length: int, method: Any, *arguments: Any) -> torch.Tensor:
        if self._is_padded and length > self._steady_length:
            raise ValueError(
                f"past {self._steady_length} tokens, {self._name} rescales every row's positions "
                "to suit the longest, so prompts would affect each other; "
                "batch prompts of one length"
            )
        with naming_the_limit("prompt and output", length, self._model):
            logits: torch.Tensor = method(*arguments)
        return logits.cpu()

    def _inputs(self, batch: Batch) -> dict[str, Any]:
        prefix = "decoder_" if self._model.config.is_encoder_decoder else ""
        mask, positions = f"{prefix}attention_mask", f"{prefix}position_ids"
        inputs: dict[str, Any] = {"use_cache": True}
        if batch.padded:
            lacks = sorted({mask, positions} - self._accepts)
            if lacks and self._model.config.model_type not in _RELATIVE:
                raise ValueError(
                    f"the prompts differ in length, but {self._name} takes no "
                    f"{' or '.join(lacks)}, so padding could change its results; "
                    "batch prompts of one length"
                )
            inputs[mask] = self._tensor(batch.mask)
        if positions in self._accepts:
            inputs[positions] = self._tensor(batch.positions)
        if "logits_to_keep" in self._accepts:
            inputs["logits_to_keep"] = 1
        if self._encoder_inputs is not None:
            inputs |= encode(self._model, self._encoder_inputs, len(batch.tokens))
        return inputs

    def _tensor(self, array: Any) -> torch.Tensor:
        return torch.tensor(array, device=self._model.device)


def _unwrapped(model: Any) -> Any:
    """The wrappers of torch.compile and PEFT pass on arguments that they do not name."""
    model = getattr(model, "_orig_mod", model)
    return model.get_base_model() if hasattr(model, "get_base_model") else model
