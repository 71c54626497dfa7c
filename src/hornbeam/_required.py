"""Phrases that every output of a beam search must hold."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from itertools import islice
from typing import Any

from hornbeam._args.scalars import brief, is_single, token_id

MAX_REQUIRED_TOKENS = 2**12  # in all phrases and their alternatives together


@dataclass(frozen=True, init=False, repr=False)
class Required:
    """Phrases that an output must hold, each as consecutive tokens, before it may end.

    Args:
        phrases: Each is a list of token ids, or a list of such lists of which any one will do.

    Attributes:
        phrases: The token ids, by phrase and then by alternative.
    """

    phrases: tuple[tuple[tuple[int, ...], ...], ...]

    def __init__(self, phrases: Iterable[Iterable[int] | Iterable[Iterable[int]]]) -> None:
        checked, room = [], MAX_REQUIRED_TOKENS
        for index, phrase in enumerate(_parts("phrases", phrases, room)):
            alternatives = []
            for name, tokens in _alternatives(f"phrases[{index}]", phrase, room):
                alternatives.append(_token_ids(name, tokens, room))
                room -= len(alternatives[-1])
            checked.append(tuple(alternatives))
        vars(self).update(phrases=tuple(checked))

    def __reduce__(self) -> tuple[Any, ...]:
        return Required, (self.phrases,)  # so that a pickle is checked on loading

    def __repr__(self) -> str:
        return f"Required({brief([[*map(list, phrase)] for phrase in self.phrases])})"


def _alternatives(name: str, phrase: Any, room: int) -> list[tuple[str, Any]]:
    """Each token list of a phrase, with its name for errors."""
    parts = _parts(name, phrase, room)
    if parts and isinstance(parts[0], Iterable) and getattr(parts[0], "ndim", None) != 0:
        return [(f"{name}[{index}]", tokens) for index, tokens in enumerate(parts)]
    return [(name, phrase if isinstance(phrase, Set) else parts)]


def _token_ids(name: str, tokens: Any, room: int) -> tuple[int, ...]:
    if isinstance(tokens, Set):
        raise TypeError(f"{name} must be a list, as its order matters, got {brief(tokens)}")
    ids = _parts(name, tokens, room)
    if not ids:
        raise ValueError(f"{name} is empty; a phrase needs a token")
    return tuple(token_id(f"{name}[{index}]", token) for index, token in enumerate(ids))


def _parts(name: str, value: Any, room: int) -> list[Any]:
    """The members of a list, each of which takes at least one token of the `room` that is left."""
    if isinstance(value, str | bytes):
        raise TypeError(
            f"{name} must hold token ids, got the text {brief(value)}; "
            "encode it first, without special tokens"
        )
    if isinstance(value, Mapping):
        raise TypeError(f"{name} must be a list, got {brief(value)}; pass only its input_ids")
    if is_single(value):
        raise TypeError(f"{name} must be a list, got {brief(value)}; for one phrase pass [tokens]")
    parts = list(islice(value, room + 1))
    if len(parts) > room:
        raise ValueError(f"phrases has more tokens than the limit of {MAX_REQUIRED_TOKENS:,}")
    return parts
