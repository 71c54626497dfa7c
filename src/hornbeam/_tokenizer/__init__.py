"""Reads the bytes of each token from a tokenizer.

Decoding ids one at a time would not do: that mangles parts of characters, and drops spaces.
"""

import os
from typing import Any

from hornbeam._tokenizer.description import read_description
from hornbeam._tokenizer.pieces import Pieces, UnsupportedError, from_byte_token
from hornbeam._tokenizer.probing import probe_tokenizers, probe_transformers
from hornbeam._tokenizer.sentencepiece_model import load_sentencepiece, read_sentencepiece

__all__ = ["from_byte_token", "read_tokenizer"]


def read_tokenizer(tokenizer: Any) -> Pieces:
    if isinstance(tokenizer, str | os.PathLike):
        return _read_file(os.fspath(tokenizer))
    if hasattr(backend := getattr(tokenizer, "backend_tokenizer", tokenizer), "to_str"):
        return _read_backend(backend, type(tokenizer).__name__)
    if hasattr(tokenizer, "serialized_model_proto"):
        return read_sentencepiece(tokenizer)
    if hasattr(tokenizer, "get_vocab"):
        return probe_transformers(tokenizer)
    raise TypeError(
        "tokenizer must be a transformers, tokenizers or sentencepiece tokenizer, or the path of a "
        f"tokenizer.json or tokenizer.model, got {type(tokenizer).__name__}"
        + ("; pass its .tokenizer" if hasattr(tokenizer, "tokenizer") else "")
    )


def _read_file(path: str) -> Pieces:
    if not os.path.isfile(path):
        raise FileNotFoundError(
            f"there is no file {path!r}; pass the path of a tokenizer.json or tokenizer.model "
            "itself, or for a model's name or folder the tokenizer loaded from it"
        )
    with open(path, "rb") as file:
        content = file.read()
    if path.lower().endswith(".json") or content.lstrip().startswith(b"{"):
        return read_description(path, content)
    return read_sentencepiece(load_sentencepiece(path, content))


def _read_backend(backend: Any, source: str) -> Pieces:
    try:
        return read_description(source, backend.to_str(), backend)
    except UnsupportedError as unknown_rule:
        try:
            return probe_tokenizers(backend)
        except UnsupportedError:
            raise unknown_rule from None
