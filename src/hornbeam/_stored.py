"""Pickles: results open in later releases, and work in progress is refused."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NoReturn, TypeVar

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


class Running:
    """A base for what is under way, of which a copy would share the state."""

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"a {type(self).__name__} cannot be copied or pickled, as it holds work in progress; "
            "make a new one from the same arguments"
        )
