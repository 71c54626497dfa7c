"""Checks of the arguments that only reports have."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from hornbeam._args.scalars import brief, number

T = TypeVar("T")


def iterate(name: str, items: Iterable[T]) -> Iterator[T]:
    """Iterate over a collection. A string is refused, as its characters are never meant."""
    if isinstance(items, str | bytes) or not np.iterable(items):
        raise TypeError(f"{name} must be a list or another iterable, got {brief(items)}")
    if hasattr(items, "columns"):
        raise TypeError(f"{name} is a table, which yields its columns; pass its rows as a list")
    return iter(items)


def index_of(kind: str, name: object, known: Sequence[object]) -> int:
    if name not in known:
        raise ValueError(f"unknown {kind} {name!r}; choose from {', '.join(map(repr, known))}")
    return known.index(name)


def plain(value: Any) -> Any:
    """A scalar of NumPy or torch as one of Python."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value := plain(value), int) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {brief(value)}")
    return bool(value)


def amount(name: str, value: Any) -> float:
    """A number from 0 on. A whole one stays an int."""
    checked = number(name, value, 0)
    return int(value) if isinstance(value, Integral) else checked
