"""What every reader of tokenizers gives, and the ways in which tokenizers write bytes."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from hornbeam._args.scalars import brief

MAX_TOKENIZER_IDS = 2**24

# Byte-level BPE writes the visible bytes as themselves, and the others as U+0100 onwards.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = sorted(set(range(256)) - set(_VISIBLE))
BYTE_OF = {chr(byte): byte for byte in _VISIBLE} | {
    chr(256 + place): byte for place, byte in enumerate(_HIDDEN)
}
_BYTE_TOKEN = re.compile(rb"<0x([0-9A-Fa-f]{2})>")


class Pieces(NamedTuple):
    """The bytes of each id within a text and at its start. `Vocabulary` explains the rest."""

    within: list[bytes]
    openings: list[bytes]
    special_ids: dict[str, list[int]]
    trims_start: bool = False
    trims: str | None = ""


class UnsupportedError(ValueError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"a tokenizer with {reason} cannot be turned into bytes token by token; "
            "pass the pieces to Vocabulary yourself"
        )


def trimmed(within: list[bytes], special_ids: dict[str, list[int]]) -> Pieces:
    """For a tokenizer that strips white space from both ends of a text."""
    texts = (piece.decode(errors="surrogateescape").lstrip() for piece in within)
    openings = [text.encode(errors="surrogateescape") for text in texts]
    return Pieces(within, openings, special_ids, trims_start=True, trims=None)


def in_id_order(by_id: dict[Any, bytes]) -> list[bytes]:
    """An unused id has no bytes."""
    for index in by_id:
        if not isinstance(index, int) or not 0 <= index < MAX_TOKENIZER_IDS:
            raise ValueError(f"ids must be from 0 to {MAX_TOKENIZER_IDS - 1:,}, got {brief(index)}")
    return [by_id.get(index, b"") for index in range(max(by_id, default=-1) + 1)]


def ids_by_name(tokens: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
    ids: dict[str, list[int]] = {}
    for index, name in tokens:
        ids.setdefault(name, []).append(index)
    return ids


def from_byte_token(token: bytes) -> bytes:
    """Sentencepiece writes a byte that it has no token for as <0xNN>."""
    found = _BYTE_TOKEN.fullmatch(token)
    return bytes([int(found[1], 16)]) if found else token
