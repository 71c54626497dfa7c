"""Checks of single numbers and names."""

import math
import operator
import os
import reprlib
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, TypeVar

from hornbeam._core.base import rows

T = TypeVar("T")

MAX_VOCABULARY = rows.MAX_VOCABULARY
MAX_BATCH = rows.MAX_BATCH
MAX_BEAM = 2**20
MAX_TOKENS = 2**28  # in all the hypotheses of one search
MAX_SETTING = 1e100  # keeps a penalty times a count finite

brief = reprlib.repr


def integer(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> int:
    """Return `value` as an int from `least` to `most`."""
    if type(value) is not int:
        try:
            if isinstance(value, bool):
                raise TypeError
            value = operator.index(value)
        except TypeError:
            raise TypeError(f"{name} must be an integer, got {brief(value)}") from None
    if value < least:
        raise ValueError(f"{name} must be at least {least}, got {brief(value)}")
    if value > most:
        raise ValueError(f"{name} must be at most {most:,}, got {brief(value)}")
    return value  # type: ignore[no-any-return]


def number(name: str, value: Any, least: float = -MAX_SETTING, most: float = MAX_SETTING) -> float:
    """Return `value` as a float from `least` to `most`."""
    if type(value) is not float:
        if getattr(value, "ndim", None) == 0:
            value = value.item()
        if isinstance(value, bool) or not isinstance(value, Real):
            raise TypeError(f"{name} must be a number, got {brief(value)}")
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least:g} to {most:g}, got {brief(value)}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large for a float, got {brief(value)}") from None


def one_of(name: str, value: Any, options: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in options:
        names = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {names}, got {brief(value)}")
    return value


def instance(name: str, value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, got {brief(value)}")
    return value


def members(name: str, value: Any) -> list[Any]:
    """Return the members of any collection but text."""
    if not isinstance(value, str | bytes) and isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"{name} must be a list, got {brief(value)}")


def listed(name: str, value: Any) -> list[Any]:
    """As `members`, where their order matters."""
    if isinstance(value, set | frozenset | dict):
        raise TypeError(f"{name} must be a list, as its order matters, got {brief(value)}")
    return members(name, value)


def is_single(value: Any) -> bool:
    """Whether an argument that may be one value or several is one."""
    return (
        isinstance(value, str) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0
    )


def token_id(name: str, value: Any) -> int:
    return integer(name, value, 0, MAX_VOCABULARY - 1)


def thread_count(workers: Any) -> int:
    """Return how many threads `workers` asks for."""
    count = workers if type(workers) is int and workers > 0 else integer("workers", workers, -1)
    if count == 0:
        raise ValueError("workers must be at least 1, or -1 for all cores, got 0")
    if count > 0:
        return count if count < MAX_BATCH else MAX_BATCH
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
