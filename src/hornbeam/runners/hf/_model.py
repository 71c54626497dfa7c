"""A transformers model with its cache and its other inputs, run a token at a time."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache, EncoderDecoderCache

from hornbeam.runners._padded import Ints
from hornbeam.runners.hf._shared import can_share, share
from hornbeam.runners.hf._versions import CACHE


class CachedModel:
    """`inputs` are generate's `model_kwargs`: masks, positions, an encoder's output and so on."""

    def __init__(self, model: Any, tokens: torch.Tensor, inputs: dict[str, Any]) -> None:
        self._model, self._tokens, self._inputs = model, tokens, dict(inputs)
        self._origins = np.arange(len(tokens))  # the row of `inputs` that each row began with
        self._may_share = can_share(model)

    @property
    def cache(self) -> Any:
        return self._inputs.get(CACHE)

    @property
    def length(self) -> int:
        return int(self._tokens.shape[1])

    def start(self) -> torch.Tensor:
        """Run the prompts, and return `[rows, V]` logits."""
        logits = self._run(is_first_iteration=True)
        if self._inputs["use_cache"]:
            self._inputs.pop("inputs_embeds", None)
        return logits

    def advance(self, parents: Ints, tokens: Ints) -> torch.Tensor:
        """Continue the rows `parents` with `tokens`, and return their logits."""
        if not np.array_equal(parents, np.arange(len(self._tokens))):
            self._gather(parents)
        self._tokens = torch.column_stack([self._tokens, self._tokens.new_tensor(tokens)])
        return self._run(next_sequence_length=1 if self._inputs["use_cache"] else None)

    @torch.no_grad()
    def _run(self, **stage: Any) -> torch.Tensor:
        # The model is shown every token, as some have to rebuild their cache on the way.
        inputs = self._model.prepare_inputs_for_generation(self._tokens, **stage, **self._inputs)
        outputs = self._model(**inputs, return_dict=True)
        self._inputs = self._model._update_model_kwargs_for_generation(
            outputs, self._inputs, is_encoder_decoder=self._model.config.is_encoder_decoder
        )
        self._inputs[CACHE] = outputs.get(CACHE) if self._inputs["use_cache"] else None
        logits: torch.Tensor = outputs.logits[:, -1]
        return logits

    def _gather(self, parents: Ints) -> None:
        cache, rows, origins = self.cache, len(self._tokens), self._origins[parents]
        index = self._tokens.new_tensor(parents)
        if self._may_share and cache is not None and len(np.unique(parents)) < len(parents):
            share(cache, rows, len(parents))
        if not np.array_equal(origins, self._origins):
            self._inputs = take(self._inputs, index, rows)
        elif isinstance(cache, EncoderDecoderCache):
            # A prompt's rows have the same inputs, so a shuffle leaves the encoder's part in place.
            cache = cache.self_attention_cache
        if cache is not None:
            cache.reorder_cache(index)
        self._tokens, self._origins = self._tokens[index], origins


def take(value: Any, index: torch.Tensor, rows: int) -> Any:
    """Gather each tensor in `value`, however deep, that has an entry for each of `rows`."""
    if isinstance(value, torch.Tensor):
        return value[index.to(value.device)] if value.shape[:1] == (rows,) else value
    if type(value) in (list, tuple):
        return type(value)(take(each, index, rows) for each in value)
    if isinstance(value, Mapping):
        taken: Any = copy.copy(value)  # a model's output keeps its class
        for name, each in value.items():
            taken[name] = take(each, index, rows)
        return taken
    return value


def can_gather(cache: Any) -> bool:
    """A subclass, or a cache of fixed size, may hold state that `reorder_cache` does not move."""
    if type(cache) is EncoderDecoderCache:
        return can_gather(cache.self_attention_cache) and can_gather(cache.cross_attention_cache)
    return type(cache) is DynamicCache and not cache.offloading


def steady_length(model: Any) -> float:
    """The length up to which rotary embeddings do not depend on the length of the batch."""
    config = model.config.get_text_config(decoder=True)
    rope = getattr(config, "rope_parameters", None) or {}
    limits = [math.inf]
    for each in rope, *(value for value in rope.values() if isinstance(value, dict)):  # by layer
        if each.get("rope_type") == "longrope":
            limits.append(each["original_max_position_embeddings"])
        elif each.get("rope_type") == "dynamic":
            limits.append(config.max_position_embeddings)
    return min(limits)
