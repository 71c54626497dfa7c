"""One copy of a prompt's keys and values, for all the rows that continue it.

A `Shared` takes the place of a tensor in transformers' own cache, through torch's protocol for
tensor-like types. The model is not touched, and still sees a row for each beam, with its usual
masks and positions. Gathering, appending, cropping and attending keep the prompt shared. Any other
use gets the whole tensor, which costs what an ordinary cache costs.

A short prompt is not shared at first. If its beams grow long, the rows as they then stand become
the "prompts", and all but one are dropped as their descendants die out.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import EncoderDecoderCache

from hornbeam.runners._padded import Ints

# Each is tested against generate. All rows of a prompt must mask that prompt's keys alike.
MODEL_TYPES = {
    *("cohere", "gemma", "gemma2", "gemma3_text", "gpt2", "gpt_neox", "granite", "llama"),
    *("mistral", "mixtral", "olmo2", "opt", "phi", "phi3", "qwen2", "qwen2_moe", "qwen3"),
    *("qwen3_moe", "smollm3", "stablelm", "starcoder2"),
    *("bart", "m2m_100", "marian", "mbart", "mt5", "pegasus", "t5", "whisper"),
}

# While a layer's keys for all rows have fewer values, copying them is quicker than attending twice.
LEAST_VALUES = 2**17

# The CPU kernel of `scaled_dot_product_attention`. It also returns each softmax's log-sum.
_attend_with_sums = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
_ATTEND = torch.nn.functional.scaled_dot_product_attention
_APPEND = torch.cat, {"dim": -2}
_ALL = slice(None)


def can_share(model: Any) -> bool:
    return (
        model.config.model_type in MODEL_TYPES
        and model.config._attn_implementation == "sdpa"
        and model.device.type == "cpu"
        and not (torch.is_autocast_enabled("cpu") or has_hooks(model))
        and not any(map(_is_replaced, model.modules()))
    )


def has_hooks(model: Any) -> bool:
    """Whether others' code runs in the layers. It may hold a value for each row, or edit the cache.

    PEFT gives each row its own adapter in this way. transformers' own hooks only record outputs.
    """
    return any(
        not (getattr(hook, "__module__", None) or "").startswith(("torch.", "transformers."))
        for layer in model.modules()
        if layer is not model
        for hook in (*layer._forward_pre_hooks.values(), *layer._forward_hooks.values())
    )


def _is_replaced(layer: torch.nn.Module) -> bool:
    """Whether a layer is compiled, offloaded or patched."""
    return layer._compiled_call_impl is not None or "forward" in vars(layer)


def share(cache: Any, rows: int, forks: int) -> None:
    """Have the `forks` that are about to be gathered from a cache's `rows` share what it holds."""
    parts = [cache]
    if isinstance(cache, EncoderDecoderCache):
        parts = [cache.self_attention_cache, cache.cross_attention_cache]
    layers = [
        layer
        for part in parts
        for layer in part.layers
        if type(layer.keys) is Tensor and layer.keys.numel() * forks > LEAST_VALUES * rows
    ]
    if not layers:
        return
    owners = Owners(np.arange(rows), rows)
    for layer in layers:
        layer.keys, layer.values = (
            Shared(each.contiguous(), each[:, :, :0].clone(), owners, each.shape[1])
            for each in (layer.keys, layer.values)
        )


class Owners:
    """The prompt that each row continues. Layers that were shared together have the same one."""

    def __init__(self, index: Ints, prompts: int) -> None:
        kept, firsts, index, counts = np.unique(index, True, True, True)
        self.index, self.firsts = torch.from_numpy(index), torch.from_numpy(firsts)
        self.kept = None if len(kept) == prompts else torch.from_numpy(kept)
        # The rows are laid out in a grid, a prompt to a line. Row 0 fills the gaps.
        self._width = int(counts.max())
        places = np.empty_like(index)
        places[index.argsort(kind="stable")] = np.flatnonzero(
            np.arange(self._width) < counts[:, None]
        )
        grid = np.zeros(len(kept) * self._width, np.int64)
        grid[places] = np.arange(len(index))
        self._is_grid = np.array_equal(places, np.arange(len(grid)))
        self._places, self._grid = torch.from_numpy(places), torch.from_numpy(grid)
        self._next: tuple[Tensor, Owners] | None = None

    def after(self, parents: Tensor) -> "Owners":
        if self._next is None or self._next[0] is not parents:
            self._next = parents, Owners(self.index[parents].numpy(), len(self.firsts))
        return self._next[1]

    def fold(self, rows: Tensor) -> Tensor:
        """Turn `[rows, heads, n, size]` into `[prompts, heads, width * n, size]`."""
        grid = rows if self._is_grid else rows[self._grid]
        return torch.unflatten(grid, 0, (-1, self._width)).transpose(1, 2).flatten(2, 3)

    def unfold(self, folded: Tensor) -> Tensor:
        grid = torch.unflatten(folded, 2, (self._width, -1)).transpose(1, 2).flatten(0, 1)
        return grid if self._is_grid else grid[self._places]


@dataclass(eq=False, slots=True)
class Shared:
    """Keys or values of shape `[rows, heads, length, size]`."""

    prompt: Tensor  # [prompts, stored heads, its length, size]
    own: Tensor  # [rows, stored heads, the rest of the length, size]
    owners: Owners
    heads: int  # a multiple of the stored heads

    @property
    def shape(self) -> torch.Size:
        rows, _, length, size = self.own.shape
        return torch.Size((rows, self.heads, self.prompt.shape[2] + length, size))

    @property
    def device(self) -> torch.device:
        return self.own.device

    @property
    def dtype(self) -> torch.dtype:
        return self.own.dtype

    def numel(self) -> int:
        return self.shape.numel()

    def whole(self) -> Tensor:
        joined = torch.cat([self.prompt[self.owners.index], self.own], dim=2)
        return joined.repeat_interleave(self.heads // joined.shape[1], dim=1)

    def index_select(self, dim: int, parents: Tensor) -> "Shared | Tensor":
        if dim != 0:
            return self.whole().index_select(dim, parents)
        owners = self.owners.after(parents)
        prompt = self.prompt if owners.kept is None else self.prompt[owners.kept]
        return Shared(prompt, self.own.index_select(0, parents), owners, self.heads)

    def __getitem__(self, index: Any) -> Any:
        match index:
            case (a, b, None, c, d) if a == b == c == d == _ALL:
                return _Repeating(self)
            case (a, b, slice(start=int(), stop=None, step=None) as window, c) if (
                a == b == c == _ALL
            ):
                start, length = window.indices(self.shape[2])[0], self.prompt.shape[2]
                if start < length:
                    return replace(self, prompt=self.prompt[:, :, start:])
                if self.heads == self.own.shape[1]:  # the prompt has left the sliding window
                    return self.own[:, :, start - length :]
        return self.whole()[index]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.whole(), name)

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any, kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        match args:
            case ([Shared() as old, Tensor() as new],) if (function, kwargs) == _APPEND:
                return replace(old, own=torch.cat([old.own, new], dim=-2))
            case (query, Shared() as keys, Shared() as values) if function is _ATTEND:
                if not (kwargs.get("dropout_p") or kwargs.get("is_causal")):
                    return _attend(
                        query, keys, values, kwargs.get("attn_mask"), kwargs.get("scale")
                    )
        return function(*_whole(args), **{name: _whole(each) for name, each in kwargs.items()})


@dataclass(slots=True)
class _Repeating:
    """Follows transformers' `repeat_kv`, which would copy grouped keys for each head of a group."""

    shared: Shared

    def expand(self, *_: int) -> "_Repeating":
        return self

    def reshape(self, rows: int, heads: int, length: int, size: int) -> Shared:
        return replace(self.shared, heads=heads)


def _whole(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_whole, value))
    return value.whole() if isinstance(value, Shared) else value


def _attend(
    query: Tensor, keys: Shared, values: Shared, mask: Tensor | None, scale: float | None
) -> Tensor:
    """Attend to the prompt and to each row's own tokens apart, and weigh the two by their sums.

    All rows of a prompt, and all heads of a group, become queries of one attention, so that the
    prompt's keys are read once (as in Hydragen; Juravsky et al., 2024).
    """
    owners, (_, heads, length, size) = keys.owners, keys.prompt.shape
    grouped = query.reshape(len(query), heads, -1, size)
    folded, prompt_mask, own_mask = owners.fold(grouped), None, None
    if mask is not None:
        if mask.dtype == torch.bool:  # finite, as either part may be hidden altogether
            mask = torch.where(mask, 0, query.new_tensor(torch.finfo(query.dtype).min))
        mask = mask.to(query.dtype).expand(len(query), -1, -1, -1)
        if mask.shape[1:3] != (1, 1):
            mask = mask.expand(*query.shape[:3], -1).reshape(*grouped.shape[:3], -1)
        prompt_mask, own_mask = mask[owners.firsts, :, :, :length], mask[..., length:]
        if mask.shape[2] > 1:
            prompt_mask = prompt_mask.tile(folded.shape[2] // mask.shape[2], 1)
    output, sums = _attend_with_sums(
        folded, keys.prompt, values.prompt, attn_mask=prompt_mask, scale=scale
    )
    output = owners.unfold(output)
    if keys.own.shape[2]:  # an encoder's keys have no such part
        own, own_sums = _attend_with_sums(
            grouped, keys.own, values.own, attn_mask=own_mask, scale=scale
        )
        weight = (owners.unfold(sums[..., None]) - own_sums[..., None]).sigmoid()
        output = own.to(weight.dtype).lerp(output.to(weight.dtype), weight).to(query.dtype)
    return torch.reshape(output, query.shape)
