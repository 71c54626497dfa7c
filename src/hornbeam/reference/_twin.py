"""Lends a twin the overloads of its public function, so that they are written once."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def twin_of(_: F) -> Callable[[Callable[..., Any]], F]:
    """For the type checker only: the twin is returned as it is."""
    return lambda twin: cast(F, twin)
