"""Checks of the settings and random numbers of sampling."""

import os
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from hornbeam._args.arrays import Floats, as_float64, as_floats
from hornbeam._args.scalars import MAX_VOCABULARY, brief, integer, is_single, listed, number
from hornbeam._args.scores import Scores
from hornbeam._core.base.rows import check_batch_size

_PLAIN = frozenset((int, float))
_SEEDS = 2**64 - 59  # the largest prime that fits, so that every bit of a longer seed counts


class Filters(NamedTuple):
    temperature: float
    top_k: int
    top_p: float
    min_p: float


def check_rows(logits: Any, kind: Any) -> tuple[Scores, bool]:
    """Admit `[V]` or `[B, V]`, and say whether it was a single row."""
    array = as_floats("logits", logits)
    if single := array.ndim == 1:
        array = array[None]
    elif array.ndim == 2:
        check_batch_size("logits", len(array))
    else:
        raise ValueError(f"logits must have shape [V] or [B, V], got shape {array.shape}")
    scores = Scores("logits", [array], kind, "logits")
    scores.refuse_probabilities()
    return scores, single


def _filters(temperature: Any, top_k: Any, top_p: Any, min_p: Any, at: str = "") -> Filters:
    return Filters(
        temperature=number(f"temperature{at}", temperature, 0),
        top_k=min(integer(f"top_k{at}", top_k, 0), MAX_VOCABULARY),
        top_p=number(f"top_p{at}", top_p, 0, 1),
        min_p=number(f"min_p{at}", min_p, 0, 1),
    )


_remembered_filters = lru_cache(_filters)  # a loop passes the same ones every time


def check_filters(
    count: int, unit: str, temperature: Any, top_k: Any, top_p: Any, min_p: Any
) -> list[Filters]:
    """Return one set of filters for all `count` rows or prompts, or one for each."""
    plain = type(temperature) in _PLAIN and type(top_p) in _PLAIN and type(min_p) in _PLAIN
    if plain and type(top_k) is int:
        return [_remembered_filters(temperature, top_k, top_p, min_p)]
    given = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
    if all(map(is_single, given.values())):
        return [_filters(**given)]
    columns = [_each(name, value, count, unit) for name, value in given.items()]
    return list(map(_filters, *columns, (f"[{index}]" for index in range(count))))


def _each(name: str, value: Any, count: int, unit: str) -> list[Any]:
    if is_single(value):
        return [value] * count
    values = listed(name, value.tolist() if hasattr(value, "tolist") else value)
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} entries for {count} {unit}")
    return values


def check_seeds(seed: Any, prompts: int) -> list[tuple[int, int]]:
    """For each prompt, a seed and the prompt's place among those that share it."""
    if seed is None:
        seed = int.from_bytes(os.urandom(8))
    shared = is_single(seed)
    return [
        (integer("seed", each, 0) % _SEEDS, place * shared)
        for place, each in enumerate(_each("seed", seed, prompts, "prompts"))
    ]


def check_uniforms(uniforms: Any, count: int) -> Floats:
    values = as_float64(as_floats("uniforms", uniforms))
    if values.ndim > 1 or values.size != count:
        raise ValueError(f"uniforms must hold {count} numbers, got shape {values.shape}")
    values = values.flatten()
    for value in values.tolist() if count < 100 else (values.min(), values.max()):
        if not 0 <= value < 1:
            raise ValueError(f"uniforms must be at least 0 and below 1, got {value}")
    return values


def draw_uniforms(rng: Any, uniforms: Any, count: int) -> Floats:
    if uniforms is not None:
        if rng is not None:
            raise ValueError("pass rng or uniforms, not both")
        return check_uniforms(uniforms, count)
    return _generator(rng).random(count)


def draw_uniform(rng: Any, uniforms: Any) -> float:
    """As `draw_uniforms` for one row, which is quicker without an array."""
    if uniforms is not None:
        return draw_uniforms(rng, uniforms, 1).item()
    return _own_random()() if rng is None else _generator(rng).random()


def _generator(rng: Any) -> "np.random.Generator":
    if rng is None:
        return _own_generator()
    if not isinstance(rng, np.random.Generator):
        raise TypeError(
            f"rng must be a numpy.random.Generator, got {brief(rng)}; a seed would draw the same "
            "number on every call, so make numpy.random.default_rng(seed) once and pass that"
        )
    return rng


@cache
def _own_generator() -> "np.random.Generator":
    return np.random.default_rng()


@cache
def _own_random() -> Callable[[], float]:
    """For single numbers, which Python draws far sooner than NumPy."""
    from random import Random

    return Random().random


if hasattr(os, "register_at_fork"):  # or forked processes would all draw the same
    os.register_at_fork(after_in_child=_own_generator.cache_clear)
    os.register_at_fork(after_in_child=_own_random.cache_clear)
