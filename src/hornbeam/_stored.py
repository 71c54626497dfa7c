"""Lets a result gain fields without breaking the pickles that users have stored."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeVar

T = TypeVar("T")


def stored(cls: type[T]) -> type[T]:
    """For a dataclass with slots, whose pickle lists its fields in order. New ones go last."""
    cls.__setstate__ = _restore  # type: ignore[attr-defined]
    return cls


def _restore(self: Any, state: Sequence[Any]) -> None:
    for index, field in enumerate(dataclasses.fields(self)):
        if index < len(state):
            value = state[index]
        elif field.default is not dataclasses.MISSING:
            value = field.default
        elif field.default_factory is not dataclasses.MISSING:
            value = field.default_factory()
        else:
            raise ValueError(f"this pickled {type(self).__name__} is damaged: no {field.name}")
        object.__setattr__(self, field.name, value)
