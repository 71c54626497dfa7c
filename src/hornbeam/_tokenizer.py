"""Reads the bytes of each token from a Hugging Face tokenizer.json.

Decoding ids one at a time would not do: that mangles parts of characters, and drops spaces.
"""

import os
import re
from collections.abc import Callable
from typing import Any

from hornbeam._args.scalars import brief

MAX_TOKENIZER_IDS = 2**24

# Turns a token's bytes into what one decoder makes of them, given whether it opens the text.
Stage = Callable[[bytes, bool], bytes]

# Byte-level BPE writes the visible bytes as themselves, and the others as U+0100 onwards.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = sorted(set(range(256)) - set(_VISIBLE))
_BYTE_OF = {chr(byte): byte for byte in _VISIBLE} | {
    chr(256 + place): byte for place, byte in enumerate(_HIDDEN)
}
_BYTE_TOKEN = re.compile(rb"<0x([0-9A-Fa-f]{2})>")
_WORDPIECE_CLEANUP = [
    *((b" " + mark, mark) for mark in (b".", b"?", b"!", b",")),
    (b" ' ", b"'"),
    *((b" " + ending, ending) for ending in (b"n't", b"'m")),
    (b" do not", b" don't"),
    *((b" " + ending, ending) for ending in (b"'s", b"'ve", b"'re")),
]


class _UnsupportedError(ValueError):
    def __init__(self, decoder: str) -> None:
        super().__init__(
            f"a tokenizer with {decoder} cannot be turned into bytes token by token; "
            "pass the pieces to Vocabulary yourself"
        )


def read_tokenizer(tokenizer: Any) -> tuple[list[bytes], list[bytes], dict[str, list[int]]]:
    """The bytes of each id within a text and at its start, and the ids of special tokens."""
    import json  # here, to keep `import hornbeam` quick

    source, text = _read(tokenizer)
    try:
        description = json.loads(text)
        tokens, stages = _tokens(description), _stages(description["decoder"])
        added = description.get("added_tokens", ())
        special = {token["content"]: [token["id"]] for token in added if token["special"]}
        return _decode(tokens, stages, False), _decode(tokens, stages, True), special
    except _UnsupportedError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{source} is not a valid tokenizer.json: {cause}") from error


def _read(tokenizer: Any) -> tuple[str, str | bytes]:
    if isinstance(tokenizer, str | os.PathLike):
        if not os.path.isfile(tokenizer):
            raise FileNotFoundError(
                f"there is no file {os.fspath(tokenizer)!r}; pass the path of a tokenizer.json "
                "itself, or for a model's name or folder the tokenizer loaded from it"
            )
        with open(tokenizer, "rb") as file:
            return str(tokenizer), file.read()
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if not hasattr(backend, "to_str"):
        raise TypeError(
            "tokenizer must be a tokenizers object, a transformers one that is backed by it, or "
            f"the path of a tokenizer.json, got {type(tokenizer).__name__}"
        )
    return type(tokenizer).__name__, backend.to_str()


def _tokens(description: Any) -> list[bytes]:
    """Each id's token as the file writes it; empty for a special or unused id."""
    vocab = description["model"]["vocab"]
    if isinstance(vocab, list):  # a unigram model lists [token, score] in id order
        by_id = {index: token for index, (token, _) in enumerate(vocab)}
    else:
        by_id = {index: token for token, index in vocab.items()}
    for added in description.get("added_tokens", ()):
        by_id[added["id"]] = "" if added["special"] else added["content"]
    for index in by_id:
        if not isinstance(index, int) or not 0 <= index < MAX_TOKENIZER_IDS:
            raise ValueError(f"ids must be from 0 to {MAX_TOKENIZER_IDS - 1:,}, got {brief(index)}")
    return [by_id.get(index, "").encode() for index in range(max(by_id, default=-1) + 1)]


def _decode(tokens: list[bytes], stages: list[Stage], opens: bool) -> list[bytes]:
    for stage in stages:
        tokens = [token and stage(token, opens) for token in tokens]
    return tokens


def _stages(decoder: Any) -> list[Stage]:
    if decoder is None:
        raise _UnsupportedError("no decoder")
    stages, fused = [], False
    for part in _flatten(decoder):
        if part["type"] != "Fuse":
            stages.append(_stage(part, fused))
        fused |= part["type"] in ("Fuse", "ByteLevel")
    return stages


def _flatten(decoder: Any) -> list[Any]:
    if decoder["type"] != "Sequence":
        return [decoder]
    return [part for inner in decoder["decoders"] for part in _flatten(inner)]


def _stage(decoder: Any, fused: bool) -> Stage:
    """Once tokens are `fused` into one text, only rules that cannot span tokens are understood."""
    match decoder:
        case {"type": "ByteLevel"} if not fused:
            return _from_byte_level
        case {"type": "ByteFallback"} if not fused:
            return lambda token, _: from_byte_token(token)
        case {"type": "Metaspace"} if not fused:
            mark = decoder["replacement"].encode()
            prepends = decoder.get("prepend_scheme") != "never" and decoder.get(
                "add_prefix_space", 1
            )
            return lambda token, opens: token.replace(mark, b"" if opens and prepends else b" ")
        case {"type": "WordPiece"} if not fused:
            prefix, cleanup = decoder["prefix"].encode(), decoder["cleanup"]
            return lambda token, opens: _from_wordpiece(token, opens, prefix, cleanup)
        case {"type": "Replace", "pattern": {"String": old}} if not fused or len(old) == 1:
            pair = old.encode(), decoder["content"].encode()
            return lambda token, _: token.replace(*pair)
        case {"type": "Strip", "start": 0 | 1 as count, "stop": 0}:
            stripped = decoder["content"].encode() * count
            return lambda token, opens: (
                token.removeprefix(stripped) if opens or not fused else token
            )
    raise _UnsupportedError(f"the decoder {decoder['type']!r}, set up as {brief(decoder)},")


def _from_byte_level(token: bytes, _: bool) -> bytes:
    try:
        return bytes([_BYTE_OF[character] for character in token.decode()])
    except KeyError:  # an added token, which stands for itself
        return token


def from_byte_token(token: bytes) -> bytes:
    """Sentencepiece writes a byte that it has no token for as <0xNN>."""
    found = _BYTE_TOKEN.fullmatch(token)
    return bytes([int(found[1], 16)]) if found else token


def _from_wordpiece(token: bytes, opens: bool, prefix: bytes, cleanup: bool) -> bytes:
    if not opens:
        token = token.removeprefix(prefix) if token.startswith(prefix) else b" " + token
    for untidy, tidy in _WORDPIECE_CLEANUP if cleanup else ():
        token = token.replace(untidy, tidy)
    return token
