"""One call of transformers' generate, and the way back to its own loop."""

import inspect
import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any

import torch
import transformers as tf
from transformers.generation.utils import GENERATION_MODES_MAPPING

from hornbeam.runners.hf._model import can_gather
from hornbeam.runners.hf._versions import CACHE

_OUR_MODES = "greedy_search", "sample", "beam_search"
_LOOP = "_sample", "_beam_search", "_prefill", "_has_unfinished_sequences", "_reorder_cache"
_OPTIONS = "output_attentions", "output_hidden_states", "prefill_chunk_size", "low_memory"


class HandBack(Exception):
    """Ends our loop, with the reason why only transformers' loop gives the right result."""


@contextmanager
def within_limits() -> Iterator[None]:
    """Hands back a call whose settings our decoders refuse, as transformers may take them."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise HandBack(f"a setting outside hornbeam's limits ({error})") from None


@dataclass(frozen=True, slots=True)
class Call:
    model: Any
    input_ids: torch.Tensor  # each prompt once for each of its beams or samples
    processors: Any
    criteria: Any
    config: Any
    inputs: dict[str, Any]  # the model's
    given: dict[str, Any]  # generate's local variables
    extras: dict[str, Any]  # what generate would give its own loop: a streamer, an assistant

    @property
    def mode(self) -> Any:
        return self.config.get_generation_mode(self.extras.get("assistant_model"))

    def obstacles(self) -> Iterator[str]:
        """Each thing in this call that our loop cannot do."""
        config, kind, cache = self.config, type(self.model), self.inputs.get(CACHE)
        if self.mode not in _OUR_MODES:
            yield self.mode.value.replace("beam_sample", "beam_sampling").replace("_", " ")
        yield from (name for name in _OPTIONS if getattr(config, name, None))
        if self.extras.get("synced_gpus"):
            yield "synced_gpus"
        if self.given.get("kwargs", {}).get(CACHE) is not None:
            yield "a cache (past_key_values) from the caller"
        elif config.cache_implementation not in (None, "dynamic"):
            yield f"cache_implementation={config.cache_implementation!r}"
        elif config.use_cache and not can_gather(cache):
            yield f"the cache of {kind.__name__}"
        stock = tf.GenerationMixin
        if any(getattr(kind, name, None) is not getattr(stock, name, None) for name in _LOOP):
            yield f"the loop of {kind.__name__}"
        if self.input_ids.ndim != 2:
            yield "prompts that are not rows of tokens"
        if config.num_beams > 1:
            if "streamer" in self.extras:
                yield "a streamer with beams"
            for criterion in self.criteria:
                if not _follows(criterion, config):
                    yield f"stopping criteria with beams ({type(criterion).__name__})"

    def renew_cache(self) -> None:
        """Replace the cache that our loop has written to with an empty one."""
        self.inputs.pop(CACHE, None)
        size = len(self.input_ids), self.config.max_length
        self.model._prepare_cache_for_generation(self.config, self.inputs, self.mode, *size)

    def hand_back(self, reason: str) -> Any:
        """Do what generate would have done without `custom_generate`."""
        model, config, loop = self.model, self.config, GENERATION_MODES_MAPPING[self.mode]
        model._validate_generation_mode(self.mode, config, self.extras)
        warnings.warn(
            f"hf.decode hands this call back to transformers' loop, because of {reason}. "
            "The result is the same, but no faster.",
            stacklevel=_depth_of_caller(),
        )
        if "/" in loop:  # a search that generate fetches from the Hub, and starts afresh
            names = {*inspect.signature(tf.GenerationMixin.generate).parameters} - {"kwargs"}
            given = {name: self.given[name] for name in {*names, "trust_remote_code"}}
            given |= self.given["kwargs"] | self.extras | {"custom_generate": None}
            return tf.GenerationMixin.generate(given.pop("self"), **given)
        method, extras = getattr(type(model), loop), self.extras
        if "inputs_tensor" in inspect.signature(method).parameters:
            extras = extras | {"inputs_tensor": self.given["inputs_tensor"]}
        arguments = self.input_ids, self.processors, self.criteria, config
        return method(model, *arguments, **extras, **self.inputs)


def _follows(criterion: Any, config: Any) -> bool:
    """Whether a criterion is one that generate makes of the config's `max_length` or `eos`."""
    if type(criterion) is tf.EosTokenCriteria:
        return criterion.eos_token_id.flatten().tolist() == end_tokens(config)
    return type(criterion) is tf.MaxLengthCriteria and criterion.max_length == config.max_length


def end_tokens(config: Any) -> list[int]:
    return [] if config._eos_token_tensor is None else config._eos_token_tensor.tolist()


def _frames() -> list[FrameType]:
    """The caller's frame, then that of its caller, and so on."""
    return [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]


def _depth_of_caller() -> int:
    libraries = "hornbeam", "peft", "torch", "transformers"
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame in _frames()]
    return next((depth for depth, name in enumerate(packages) if name not in libraries), 1)


def locals_of(method: str) -> dict[str, Any]:
    """The variables of the nearest running call of a method of `GenerationMixin`.

    generate gives a custom loop no streamer, assistant or tokenizer. Only its frames show them.
    """
    name = f"GenerationMixin.{method}"
    return next((dict(each.f_locals) for each in _frames() if each.f_code.co_qualname == name), {})


class KeepingTokenizers(inspect.Signature):
    """A loop's signature, with which generate keeps the tokenizers that the caller passed.

    generate takes `tokenizer` out of its arguments, drops it on seeing a custom loop, and then
    refuses `stop_strings` for want of one. In between it reads the loop's parameters, to pass on
    the arguments of those names. That is the only moment at which they can be put back.
    """

    @property
    def parameters(self) -> Any:
        parameters: Mapping[str, inspect.Parameter] = super().parameters
        caller = locals_of("_extract_generation_mode_kwargs")
        for name, value in caller.get("generation_mode_kwargs", {}).items():
            if name in parameters:
                caller["kwargs"][name] = value
        return parameters
