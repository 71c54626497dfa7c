"""A transformers model and its cache, as the loop sees them."""

import inspect
import math
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import DynamicCache, EncoderDecoderCache, GenerationMixin

from hornbeam import Step
from hornbeam.runners._padded import Batch, Ints


def _parameters(function: Any) -> set[str]:
    return set(inspect.signature(function).parameters)


_RENAMED = "cache" in _parameters(GenerationMixin.prepare_inputs_for_generation)
CACHE = "cache" if _RENAMED else "past_key_values"

# These take no positions and need none: moving a whole text along changes nothing.
_RELATIVE = {"bloom", "mpt", "t5", "mt5", "mamba"}


class Source(NamedTuple):
    """What the encoder made of its inputs, with one entry a row."""

    outputs: Any
    mask: torch.Tensor | None

    def take(self, rows: torch.Tensor) -> "Source":
        outputs = type(self.outputs)(last_hidden_state=self.outputs[0][rows])
        return Source(outputs, None if self.mask is None else self.mask[rows])


class CachedModel:
    """Runs a model a token at a time. `source` is for an encoder-decoder model."""

    def __init__(self, model: Any, source: Source | None, *, use_cache: bool = True) -> None:
        self._model, self._source, self._use_cache = model, source, use_cache
        self._name, self._device = type(model).__name__, model.device
        self._accepts = _parameters(_unwrapped(model).forward)
        self._prefix = "" if source is None else "decoder_"
        self._steady_length = _steady_length(model.config.get_text_config(decoder=True))
        self._cache: Any = None
        self._prompt_index = np.empty(0, np.int64)  # of the last rows run

    def prefill(self, prompts: list[list[int]]) -> torch.Tensor:
        self.batch = Batch.of(prompts)
        return self._logits(self.batch)

    def advance(self, step: Step) -> torch.Tensor:
        if step.reordered:
            self._gather(step)
        self.batch = self.batch.after(step)
        return self._logits(self.batch)

    @torch.no_grad()
    def _logits(self, batch: Batch) -> torch.Tensor:
        if not batch.steps:
            self._check_prompts(batch)
        if batch.tokens.shape[1] > self._steady_length and batch.padded:
            raise ValueError(
                f"past {self._steady_length} tokens, {self._name} rescales every row's positions "
                "to suit the longest, so prompts would affect each other; "
                "batch prompts of one length"
            )
        try:
            outputs = self._model(**self._inputs(batch), return_dict=True)
        except IndexError as error:
            limit = getattr(self._model.config, "max_position_embeddings", None)
            if limit is None or batch.tokens.shape[1] <= limit:
                raise
            raise ValueError(
                f"prompt and output have passed the {limit} positions of {self._name}"
            ) from error
        if self._use_cache:
            self._cache = self._checked(outputs.get(CACHE))
        self._prompt_index = batch.prompt_index
        logits: torch.Tensor = outputs.logits[:, -1]
        return logits.cpu()

    def _gather(self, step: Step) -> None:
        parents, cache = self._tensor(step.parents), self._cache
        if self._source is not None:
            if not np.array_equal(step.prompt_index, self._prompt_index):
                self._source = self._source.take(parents)
            elif isinstance(cache, EncoderDecoderCache):
                # A prompt's rows all attend to one source, so shuffling them leaves it in place.
                cache = cache.self_attention_cache
        if cache is not None:
            cache.reorder_cache(parents)

    def _inputs(self, batch: Batch) -> Any:
        inputs: dict[str, Any] = {CACHE: self._cache, "use_cache": self._use_cache}
        if self._source is not None:
            inputs |= {"encoder_outputs": self._source.outputs, "attention_mask": self._source.mask}
        if batch.padded:
            inputs[f"{self._prefix}attention_mask"] = self._tensor(batch.mask)
        if f"{self._prefix}position_ids" in self._accepts:
            inputs[f"{self._prefix}position_ids"] = self._tensor(batch.positions)
        if "logits_to_keep" in self._accepts:
            inputs["logits_to_keep"] = 1
        # The model is shown every token, as some have to rebuild their cache on the way.
        return self._model.prepare_inputs_for_generation(
            self._tensor(batch.tokens),
            next_sequence_length=None if self._cache is None else 1,
            is_first_iteration=not batch.steps,
            **inputs,
        )

    def _check_prompts(self, batch: Batch) -> None:
        needed = {f"{self._prefix}attention_mask", f"{self._prefix}position_ids"}
        lacks = sorted(needed - self._accepts)
        if batch.padded and lacks and self._model.config.model_type not in _RELATIVE:
            raise ValueError(
                f"the prompts differ in length, but {self._name} takes no {' or '.join(lacks)}, "
                "so padding could change its results; batch prompts of one length"
            )
        decoder = self._model if self._source is None else self._model.get_decoder()
        check_tokens("prompts", batch.tokens, decoder)

    def _checked(self, cache: Any) -> Any:
        # A subclass may hold state that `reorder_cache` does not move.
        if type(cache) not in (DynamicCache, EncoderDecoderCache):
            found = "none" if cache is None else f"a {type(cache).__name__}"
            raise TypeError(
                f"{self._name} must return a DynamicCache or an EncoderDecoderCache, "
                f"so that its rows can be gathered, but it returned {found}"
            )
        return cache

    def _tensor(self, array: Ints) -> torch.Tensor:
        return torch.tensor(array, device=self._device)


def check_tokens(name: str, tokens: Ints, reader: Any) -> None:
    embeddings = getattr(reader, "get_input_embeddings", lambda: None)()
    size = getattr(embeddings, "num_embeddings", math.inf)
    for row, column in np.argwhere((tokens < 0) | (tokens >= size))[:1]:
        raise ValueError(
            f"{name}[{row}] has token {tokens[row, column]}, "
            f"but {type(reader).__name__} has only {size} tokens"
        )


def _unwrapped(model: Any) -> Any:
    """The wrappers of torch.compile and PEFT pass on arguments that they do not name."""
    model = getattr(model, "_orig_mod", model)
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def _steady_length(config: Any) -> float:
    """The length up to which rotary embeddings do not depend on the length of the batch."""
    rope = getattr(config, "rope_parameters", None) or {}
    limits = [math.inf]
    for each in rope, *(value for value in rope.values() if isinstance(value, dict)):  # by layer
        if each.get("rope_type") == "longrope":
            limits.append(each["original_max_position_embeddings"])
        elif each.get("rope_type") == "dynamic":
            limits.append(config.max_position_embeddings)
    return min(limits)
