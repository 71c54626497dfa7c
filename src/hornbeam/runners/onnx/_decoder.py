"""A decoder's graph: the names that it uses, and what it can be trusted with.

A session does not show its operators, so what matters about them is found by trial, once.
"""

import re
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from onnxruntime import InferenceSession

from hornbeam.runners.onnx._graph import ABSURD_TOKEN, Array, Arrays, Graph

_PAST = re.compile(r"past_key_values\.\d+\.(decoder\.|encoder\.)?(key|value)")
_DECODER_ONLY = {"input_ids", "attention_mask"}
_MERGED = {"input_ids", "encoder_hidden_states", "use_cache_branch"}
_OPTIONAL = {"position_ids", "cache_position", "use_cache_branch", "num_logits_to_keep"}
_HEAD_SIZES = range(8, 513, 8)  # GroupQueryAttention takes only multiples of 8
_WINDOWED = "past_sliding_length"  # onnxruntime-genai's name for the length of a fixed-size cache
_WINDOW = re.compile(r"at least local_window_size \((\d+)\)")


@dataclass(slots=True)
class _Traits:
    head_size: int = 0  # where the graph leaves it open; a merged decoder's first run needs none
    window: int = 0  # the length of a sliding window's cache
    honours_padding: bool | None = None  # None until tried
    broadcasts: bool | None = None


_TRAITS: WeakKeyDictionary[InferenceSession, _Traits] = WeakKeyDictionary()


class DecoderGraph(Graph):
    argument, tokens_argument = "session", "prompts"
    shorten = "shorten the prompt or lower max_tokens"

    def __init__(self, session: InferenceSession) -> None:
        super().__init__(session)
        self._past = [name for name in self.shapes if _PAST.fullmatch(name)]
        self._own_past = [name for name in self._past if ".encoder." not in name]
        self.has_encoder = "encoder_hidden_states" in self.shapes or self._own_past != self._past
        self._check_names()
        self._check_shapes()
        self._traits = _TRAITS.setdefault(session, _Traits())
        is_open = not all(isinstance(self.shapes[name][3], int) for name in self._past)
        if is_open and not self.has_encoder and not self._traits.head_size:
            self._try_cache_sizes()

    def first(self, tokens: Array, mask: Array, encoded: Arrays) -> tuple[Array, Arrays, Arrays]:
        """Run prompts: their logits, cache, and `encoded` with the encoder's keys and values."""
        empty = self._empty_cache(len(tokens), self._traits.head_size)
        logits, cache = self._step(tokens, mask, encoded | empty, self._past)
        if tokens.max() >= logits.shape[1] and self._takes_any_token(tokens, mask, encoded | empty):
            raise ValueError(self.past_vocabulary(tokens.max()))
        own = {name: cache.pop(name) for name in self._own_past}
        return logits, own, encoded | cache

    def next(self, tokens: Array, mask: Array, state: Arrays) -> tuple[Array, Arrays]:
        """Run one more token. The encoder's keys and values would now come back empty."""
        return self._step(tokens, mask, state, self._own_past)

    def honours_padding(self) -> bool:
        """Whether a row that is padded on the left gets what it would get alone."""
        if self._traits.honours_padding is None:
            has_inputs = {"attention_mask", "position_ids"} <= self.shapes.keys()
            self._traits.honours_padding = has_inputs and self._try_padding()
        return self._traits.honours_padding

    def broadcasts(self, tokens: Array, mask: Array, cache: Arrays, encoded: Arrays) -> bool:
        """Whether all rows can read one row of `encoded`, in place of a copy each."""
        if self._traits.broadcasts is None:
            offered = self._inputs(tokens, mask) | cache
            copies = {name: array.repeat(len(tokens), axis=0) for name, array in encoded.items()}
            found, right = (self.attempt(["logits"], offered | each) for each in (encoded, copies))
            self._traits.broadcasts = bool(found and right and np.array_equal(found, right))
        return self._traits.broadcasts

    def _step(
        self, tokens: Array, mask: Array, state: Arrays, past: list[str]
    ) -> tuple[Array, Arrays]:
        offered = self._inputs(tokens, mask) | state
        logits, *cache = self.run(_outputs(past), offered, length=mask.shape[1])
        if logits.ndim != 3:
            raise ValueError(f"the graph's logits must be [rows, tokens, V], got {logits.shape}")
        return logits[:, -1], dict(zip(past, cache, strict=True))

    def _inputs(self, tokens: Array, mask: Array) -> Arrays:
        """`tokens` are the new ones, and `mask` covers the cached ones too."""
        new, width = tokens.shape[1], mask.shape[1]
        return {
            "input_ids": tokens,
            "attention_mask": mask,
            "position_ids": np.maximum(mask.cumsum(axis=1)[:, -new:] - 1, 0),
            "cache_position": np.arange(width - new, width),
            "use_cache_branch": np.array([width > new]),
            "num_logits_to_keep": np.array([1] if self.shapes.get("num_logits_to_keep") else 1),
        }

    def _empty_cache(self, rows: int, head_size: int) -> Arrays:
        """`head_size` stands in where the graph leaves that open."""
        cache = {}
        for name in self._past:
            _, heads, past, size = self.shapes[name]
            length = self._traits.window if past == _WINDOWED else 0
            shape = rows, heads, length, size if isinstance(size, int) else head_size
            cache[name] = np.zeros(shape, self.types[name])
        return cache

    def _takes_any_token(self, tokens: Array, mask: Array, state: Arrays) -> bool:
        """A 4-bit embedding does not check them. Another graph may read more than it can write."""
        absurd = np.full_like(tokens, ABSURD_TOKEN)
        return bool(self.attempt(["logits"], self._inputs(absurd, mask) | state))

    def _try_cache_sizes(self) -> None:
        """onnxruntime-genai leaves them open, but its graphs refuse wrong ones at once.

        The refusal of a cache that is shorter than a sliding window names that window.
        """
        inputs = self._inputs(np.zeros((1, 1), np.int64), np.ones((1, 1), np.int64))
        for size in _HEAD_SIZES:
            while said := self.objection(["logits"], inputs | self._empty_cache(1, size)):
                if not (found := _WINDOW.search(said)) or int(found[1]) <= self._traits.window:
                    break
                self._traits.window = int(found[1])
            else:
                self._traits.head_size = size
                return
        raise ValueError(
            "the graph leaves the head size of its cache open, and fails with every multiple of "
            f"8 up to {_HEAD_SIZES[-1]}; export it with a fixed one\nONNX Runtime said: {said}"
        )

    def _try_padding(self) -> bool:
        """Filler must have no effect on the logits, while real tokens and their positions do.

        GroupQueryAttention fails this: it takes the mask for a length, and so attends to filler.
        The rows share their runs, so that rounding and quantisation treat them alike.
        """
        tokens = np.array([[0, 0, 0, 1], [1, 1, 0, 1], [0, 0, 1, 1], [0, 0, 0, 1]])
        mask = np.tile([0, 0, 1, 1, 1], (4, 1))
        offered = self._inputs(tokens, mask[:, :-1]) | self._empty_cache(4, self._traits.head_size)
        offered["position_ids"][3, -1] = 0
        if not (first := self.attempt(_outputs(self._past), offered)):
            return False
        offered = self._inputs(tokens[:, -1:], mask) | dict(zip(self._past, first[1:], strict=True))
        if not (second := self.attempt(["logits"], offered)):
            return False
        logits = second[0].reshape(4, -1).astype(np.float64).clip(-1e30, 1e30)
        filler, token, position = np.abs(logits[1:] - logits[0]).max(axis=1)
        return bool(filler < 1e-3 * min(token, position))

    def _check_names(self) -> None:
        others = self.shapes.keys() - self._past
        required = _MERGED if self.has_encoder else _DECODER_ONLY
        optional = _OPTIONAL | {"encoder_attention_mask"} if self.has_encoder else _OPTIONAL
        if not (
            self._past
            and required <= others <= required | optional
            and set(_outputs(self._past)) <= self.output_shapes.keys()
        ):
            raise self.unexpected_names(
                "Optimum's decoder_model_merged.onnx, or a decoder-only graph with inputs "
                "input_ids, attention_mask, past_key_values.N.key and past_key_values.N.value "
                f"(optionally {', '.join(sorted(_OPTIONAL))}), and outputs logits, present.N.key "
                "and present.N.value"
            )

    def _check_shapes(self) -> None:
        for name in self._past:
            match self.shapes[name]:
                case [str() | None, int(), str() | None, _]:
                    continue
            raise ValueError(
                f"the graph's input {name} must have shape [rows, heads, tokens, size], with rows "
                f"and tokens dynamic and heads fixed; found {self.shapes[name]}"
            )


def _outputs(past: list[str]) -> list[str]:
    return ["logits", *(name.replace("past_key_values", "present") for name in past)]
