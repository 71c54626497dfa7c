"""Learns the bytes of each token from a tokenizer's own `decode`, where its rules are only code.

Each token is decoded between two copies of an anchor, a plain word. The outcome is then checked
against `decode` on other sequences, so a tokenizer whose rules span tokens is refused.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hornbeam._tokenizer.pieces import (
    BYTE_OF,
    Pieces,
    UnsupportedError,
    from_byte_token,
    ids_by_name,
    in_id_order,
    trimmed,
)

Decode = Callable[[list[int]], str]

_TRIAL_TEXT = "She said, \"It isn't 3.5% (or $4)!\" Voilà: ç'est 蠡 🦜."
_TRIAL_TOKENS = 500


def probe_transformers(tokenizer: Any) -> Pieces:
    # The clean-up of spaces spans tokens, and PLBart heeds only the attribute that turns it off.
    plain = object.__new__(type(tokenizer))
    vars(plain).update(vars(tokenizer), clean_up_tokenization_spaces=False)
    decode = partial(plain.decode, skip_special_tokens=True)
    if getattr(plain, "separate_vocabs", False):  # Marian, writing other tokens than it reads
        return _probe(_by_id(plain.target_encoder), decode, [])
    trial = plain.encode(_TRIAL_TEXT, add_special_tokens=False)
    vocab = getattr(plain, "lang_token_to_id", {}) | plain.get_vocab()  # M2M100 keeps some apart
    return _probe(_by_id(vocab) | _tekken_names(plain), decode, trial)


def probe_tokenizers(backend: Any) -> Pieces:
    return _probe(_by_id(backend.get_vocab()), backend.decode, [])


def _by_id(vocab: dict[Any, int]) -> dict[int, Any]:
    return dict(sorted({token: name for name, token in vocab.items()}.items()))


def _tekken_names(tokenizer: Any) -> dict[int, bytes | str]:
    """Mistral's `get_vocab` leaves out the tokens that are parts of characters."""
    try:
        tekken = tokenizer.tokenizer.instruct_tokenizer.tokenizer
        ids = range(tekken.n_words)
        return {token: tekken.id_to_byte_piece(token) or tekken.id_to_piece(token) for token in ids}
    except AttributeError:
        return {}


def _probe(names: dict[int, Any], decode: Decode, trial: list[int]) -> Pieces:
    anchor, word = _find_anchor(names, decode)
    space = decode([anchor, anchor]).removeprefix(word).removesuffix(word)
    gaps = _between(list(names), anchor, word, decode)
    # The space between two anchors belongs to the second, as with "▁a", or else to the first.
    leads = sum(gap.endswith(space) - gap.startswith(space) for gap in gaps) >= 0
    cut = str.removesuffix if leads else str.removeprefix
    texts = {token: cut(gap, space) for token, gap in zip(names, gaps, strict=True)}
    parts = {token: _part_of_character(names[token], text) for token, text in texts.items()}
    within = in_id_order({token: parts[token] or _encode(text) for token, text in texts.items()})

    whole = [token for token in names if not parts[token]]
    drawn = np.random.default_rng(0).choice(whole, _TRIAL_TOKENS).tolist()
    tokens = [anchor, *trial, anchor, *drawn, anchor]
    spelled = b"".join(within[token] for token in tokens if token < len(within))
    if spelled.strip() != _encode(decode(tokens)):
        raise UnsupportedError("rules that span tokens, as those of Moses and of CTC do,")

    silent = ((token, name) for token, name in names.items() if not within[token])
    return _with_openings(within, ids_by_name(silent), anchor, word, decode)


def _find_anchor(names: dict[int, Any], decode: Decode) -> tuple[int, str]:
    """A long word is seldom part of another. With a unique initial it cannot overlap itself."""
    for token in sorted(names, key=lambda token: -len(names[token])):
        word = decode([token])
        if word.isalpha() and word[0] not in word[1:]:
            return token, word
    raise UnsupportedError("no token of plain letters")


def _between(tokens: list[int], anchor: int, word: str, decode: Decode) -> list[str]:
    """The text that each token puts between two anchors, in few calls, since `decode` is slow."""
    sequence = [anchor] * (2 * len(tokens) + 1)
    sequence[1::2] = tokens
    inside = decode(sequence).removeprefix(word).removesuffix(word)
    gaps = inside.split(word) if len(tokens) > 1 else [inside]
    if len(gaps) == len(tokens):
        return gaps
    half = len(tokens) // 2  # some token holds the anchor's word
    halves = tokens[:half], tokens[half:]
    return [gap for part in halves for gap in _between(part, anchor, word, decode)]


def _part_of_character(name: str | bytes, text: str) -> bytes | None:
    """The bytes that a token's name stands for, if its `text` shows them replaced or dropped."""
    if text and "\ufffd" not in text:
        return None
    if isinstance(name, str):
        codes = [BYTE_OF.get(character, ord(character)) for character in name]
        if max(codes, default=0) > 255:
            return None
        name = from_byte_token(bytes(codes))
    valid = name.decode(errors="ignore")
    return name if valid.encode() != name and valid == text.replace("\ufffd", "") else None


def _with_openings(
    within: list[bytes], special_ids: dict[str, list[int]], anchor: int, word: str, decode: Decode
) -> Pieces:
    """See what becomes of spaces at the ends of a text."""
    spaces = [token for token, piece in enumerate(within) if piece == b" "]
    if not spaces:  # then they only come between words
        return trimmed(within, special_ids)
    space = min(spaces, key=lambda token: decode([token]))  # "▁", rather than "<0x20>"
    if decode([anchor, space]) == word:
        return trimmed(within, special_ids)
    if decode([space]):
        return Pieces(within, within, special_ids)
    openings = [piece.removeprefix(b" ") for piece in within]
    return Pieces(within, openings, special_ids, trims_start=not decode([space, space]))


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")  # CANINE has a token for each surrogate too
