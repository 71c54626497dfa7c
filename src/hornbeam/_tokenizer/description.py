"""Reads the rules that a Hugging Face tokenizer.json describes, without any tokenizer library."""

import re
from collections.abc import Callable
from typing import Any

from hornbeam._args.scalars import brief
from hornbeam._tokenizer.normalizing import normalize
from hornbeam._tokenizer.pieces import (
    BYTE_OF,
    Pieces,
    UnsupportedError,
    from_byte_token,
    ids_by_name,
    in_id_order,
    trimmed,
)

# Turns a token's bytes into what one decoder makes of them, given whether it opens the text.
Stage = Callable[[bytes, bool], bytes]

_TIMESTAMP = re.compile(r"<\|\d+\.\d+\|>")
_WORDPIECE_CLEANUP = [
    *((b" " + mark, mark) for mark in (b".", b"?", b"!", b",")),
    (b" ' ", b"'"),
    *((b" " + ending, ending) for ending in (b"n't", b"'m")),
    (b" do not", b" don't"),
    *((b" " + ending, ending) for ending in (b"'s", b"'ve", b"'re")),
]


def read_description(source: str, text: str | bytes, backend: Any = None) -> Pieces:
    """`backend` is the `tokenizers` object that the text describes, if there is one."""
    import json  # here, to keep `import hornbeam` quick

    try:
        return _read(json.loads(text), backend)
    except UnsupportedError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{source} is not a valid tokenizer.json: {cause}") from error


def _read(description: Any, backend: Any) -> Pieces:
    special = _special_tokens(description.get("added_tokens", ()))
    tokens = in_id_order(_tokens(description, backend) | dict.fromkeys(special, b""))
    if description["decoder"] is None:
        raise UnsupportedError("no decoder")
    decoders = _flatten(description["decoder"])
    stages, special_ids = _stages(decoders), ids_by_name(special.items())
    within = _decode(tokens, stages, False)
    if marks := [part["suffix"] for part in decoders if part["type"] == "BPEDecoder"]:
        within = _end_words(within, marks[0])
        return Pieces(within, within, special_ids, trims=" ")
    if mark := description["model"].get("end_of_word_suffix"):  # CLIP's decoder does not know it
        return trimmed(_end_words(within, mark), special_ids)
    return Pieces(within, _decode(tokens, stages, True), special_ids)


def _special_tokens(added: Any) -> dict[int, str]:
    """Whisper's file does not call its timestamps special, but its tokenizer skips them."""
    is_whisper = any(token["content"] == "<|notimestamps|>" for token in added)
    return {
        token["id"]: token["content"]
        for token in added
        if token["special"] or (is_whisper and _TIMESTAMP.fullmatch(token["content"]))
    }


def _tokens(description: Any, backend: Any) -> dict[int, bytes]:
    """Each id's token, as the decoder gets it."""
    vocab = description["model"]["vocab"]
    if isinstance(vocab, list):  # a unigram model lists [token, score] in id order
        by_id = {index: token for index, (token, _) in enumerate(vocab)}
    else:
        by_id = {index: token for token, index in vocab.items()}
    for added in description.get("added_tokens", ()):
        index, normalizer = added["id"], added.get("normalized") and description.get("normalizer")
        by_id[index] = (
            normalize(added["content"], normalizer)
            if backend is None
            else backend.id_to_token(index)
        )
    return {index: token.encode() for index, token in by_id.items()}


def _end_words(pieces: list[bytes], mark: str) -> list[bytes]:
    """Turn a mark such as "</w>" into a space."""
    return [piece.replace(mark.encode(), b" ") for piece in pieces]


def _decode(tokens: list[bytes], stages: list[Stage], opens: bool) -> list[bytes]:
    for stage in stages:
        tokens = [token and stage(token, opens) for token in tokens]
    return tokens


def _stages(decoders: list[Any]) -> list[Stage]:
    stages, fused = [], False
    for part in decoders:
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
        case {"type": "BPEDecoder", "suffix": _} if not fused:
            return lambda token, _: token  # its mark is replaced last
        case {"type": "Replace", "pattern": {"String": old}} if not fused or len(old) == 1:
            pair = old.encode(), decoder["content"].encode()
            return lambda token, _: token.replace(*pair)
        case {"type": "Strip", "start": 0 | 1 as count, "stop": 0}:
            stripped = decoder["content"].encode() * count
            return lambda token, opens: (
                token.removeprefix(stripped) if opens or not fused else token
            )
    raise UnsupportedError(f"the decoder {decoder['type']!r}, set up as {brief(decoder)},")


def _from_byte_level(token: bytes, _: bool) -> bytes:
    try:
        return bytes([BYTE_OF[character] for character in token.decode()])
    except KeyError:  # an added token, which stands for itself
        return token


def _from_wordpiece(token: bytes, opens: bool, prefix: bytes, cleanup: bool) -> bytes:
    if not opens:
        token = token.removeprefix(prefix) if token.startswith(prefix) else b" " + token
    if cleanup:
        for untidy, tidy in _WORDPIECE_CLEANUP:
            token = token.replace(untidy, tidy)
    return token
