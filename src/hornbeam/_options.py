"""When a step-wise decoder stops, and what it penalises."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from hornbeam._args.arrays import Floats, as_float64, as_floats
from hornbeam._args.scalars import MAX_SETTING, brief, integer, is_single, members, number, token_id
from hornbeam._core.stepwise.stop_strings import Matcher
from hornbeam._frozen import FrozenDict

MAX_NGRAM = 128
MAX_STOP_BYTES = 2**18  # in all stop strings together


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Arguments:
    """A base for a frozen class whose fields are the arguments that made it."""

    def _arguments(self) -> dict[str, Any]:
        """What would make it again, in built-in types, which every later release can load."""
        return {one.name: _plain(getattr(self, one.name)) for one in fields(self) if one.init}

    def __repr__(self) -> str:
        arguments = (f"{name}={brief(value)}" for name, value in self._arguments().items())
        return f"{type(self).__name__}({', '.join(arguments)})"


@dataclass(frozen=True, init=False, repr=False, eq=False)
class _Option(Arguments):
    """Its fields may hold an array or a dict, which cannot be hashed."""

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        return tuple(_hashable(getattr(self, field.name)) for field in fields(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Stop(_Option):
    """When an output ends.

    Args:
        max_tokens: The longest output, counting the token that ends it.
        eos: The end token, or several; `()` for none.
        min_tokens: End tokens are banned while the output is shorter than this.
        strings: One stop string or several. The decoder then needs a vocabulary.
        budget: The most that the costs of a sample's tokens may add up to. `Sampler` only.
        costs: The cost of each token id, for `budget`.
    """

    max_tokens: int
    eos: tuple[int, ...]
    min_tokens: int
    strings: tuple[str, ...]
    budget: float | None
    costs: Floats | None

    def __init__(
        self,
        max_tokens: int,
        *,
        eos: int | Iterable[int],
        min_tokens: int = 0,
        strings: str | Iterable[str] = (),
        budget: float | None = None,
        costs: Any = None,
    ) -> None:
        if (budget is None) != (costs is None):
            raise ValueError("budget and costs go together, but only one was given")
        max_tokens = integer("max_tokens", max_tokens, 1, 2**63 - 1)
        ends = [eos] if is_single(eos) else members("eos", eos)
        vars(self).update(
            max_tokens=max_tokens,
            eos=tuple(token_id("eos", token) for token in ends),
            min_tokens=integer("min_tokens", min_tokens, 0, max_tokens),
            strings=check_stop_strings("strings", strings),
            budget=None if budget is None else number("budget", budget, 0, math.inf),
            costs=None if costs is None else _check_costs(costs),
        )

    @cached_property
    def _matcher(self) -> Matcher | None:
        return Matcher([string.encode() for string in self.strings]) if self.strings else None

    def __reduce__(self) -> tuple[Any, ...]:
        # Loading calls the constructor, which checks everything again.
        return partial(Stop, **self._arguments()), ()


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Penalties(_Option):
    """What to take off a token's score: its log-probability in a beam, its logit in sampling.

    Args:
        bias: Added first, by token id; -inf bans a token.
        repetition: For a token seen in the prompt or output, multiplies a negative value and
            divides any other. At least 1.
        frequency: Subtracted for each use of the token in the output.
        presence: Subtracted once if the output has the token.
        no_repeat_ngram: Bans a token that would repeat an n-gram of this size, in the prompt or
            the output; 0 for none.
    """

    frequency: float
    presence: float
    repetition: float
    no_repeat_ngram: int
    bias: Mapping[int, float] | None

    def __init__(
        self,
        *,
        frequency: float = 0.0,
        presence: float = 0.0,
        repetition: float = 1.0,
        no_repeat_ngram: int = 0,
        bias: Mapping[int, float] | None = None,
    ) -> None:
        if number("repetition", repetition) < 1:
            raise ValueError(
                f"repetition must be at least 1, got {repetition}: it scales a score, so below 1 "
                "it would reward repeats; to subtract an amount for each use, pass frequency"
            )
        vars(self).update(
            frequency=number("frequency", frequency),
            presence=number("presence", presence),
            repetition=float(repetition),
            no_repeat_ngram=integer("no_repeat_ngram", no_repeat_ngram, 0, MAX_NGRAM),
            bias=None if bias is None else _check_bias(bias),
        )

    @cached_property
    def _shifts(self) -> bool:
        """Whether some token's value is changed, rather than just kept or banned."""
        biased = any(value and value > -math.inf for value in (self.bias or {}).values())
        return biased or bool(self.frequency or self.presence) or self.repetition != 1

    @cached_property
    def _rewards(self) -> bool:
        return max([-self.frequency, -self.presence, *(self.bias or {}).values()]) > 0

    @property
    def _reads_prompt(self) -> bool:
        return self.repetition != 1 or self.no_repeat_ngram > 0

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Penalties, **self._arguments()), ()


def check_stop_strings(name: str, strings: Any) -> tuple[str, ...]:
    found = [strings] if isinstance(strings, str) else members(name, strings)
    for string in found:
        if not isinstance(string, str):
            raise TypeError(f"{name} must be text, got {brief(string)}")
        if not string:
            raise ValueError(f"{name} holds an empty stop string, which would match everywhere")
    try:
        size = len("".join(found).encode())
    except UnicodeEncodeError as error:
        raise ValueError(f"{name} cannot be written as UTF-8: {error}") from None
    if size > MAX_STOP_BYTES:
        raise ValueError(f"{name} has {size:,} bytes, past the limit of {MAX_STOP_BYTES:,}")
    return tuple(found)


def _check_costs(value: Any) -> Floats:
    costs = as_float64(as_floats("costs", value))
    if costs.ndim != 1:
        raise ValueError(f"costs must have one number for each token id, got shape {costs.shape}")
    if not (valid := costs >= 0).all():
        token = valid.argmin()
        raise ValueError(f"costs[{token}] must be at least 0, got {costs[token]}")
    return np.frombuffer(costs.tobytes())  # a copy that cannot be made writable


def _check_bias(bias: Any) -> Mapping[int, float]:
    if not isinstance(bias, Mapping):
        raise TypeError(f"bias must map token ids to numbers, got {brief(bias)}")
    checked = {
        token_id("a token in bias", token): number(f"bias[{token}]", value, -math.inf, MAX_SETTING)
        for token, value in bias.items()
    }
    return FrozenDict(sorted(checked.items()))


def _hashable(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tobytes()
    return (tuple(value.items()) or None) if isinstance(value, Mapping) else value


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else value
