"""The tokenizer in a GGUF file, as the decoders need it."""

import ctypes
from collections import defaultdict
from typing import Any

import llama_cpp as cpp

from hornbeam import Vocabulary
from hornbeam.runners.llama._model import weights


def eos(llm: cpp.Llama) -> tuple[int, ...]:
    """Every token that ends generation. `llm.token_eos()` is only one of them."""
    vocab = cpp.llama_model_get_vocab(weights(llm))
    return tuple(token for token in range(llm.n_vocab()) if cpp.llama_vocab_is_eog(vocab, token))


def vocabulary(llm: cpp.Llama) -> Vocabulary:
    """The bytes of each token. Special tokens have none, but their names work as stop strings."""
    vocab = cpp.llama_model_get_vocab(weights(llm))
    if cpp.llama_vocab_type(vocab) == cpp.LLAMA_VOCAB_TYPE_NONE:
        raise ValueError(f"{llm.model_path} holds no tokenizer; use Vocabulary.from_tokenizer")
    pieces = [_piece(vocab, token, special=False) for token in range(llm.n_vocab())]
    special_ids = defaultdict(list)
    for token, piece in enumerate(pieces):
        if not piece and (name := _piece(vocab, token, special=True)):
            special_ids[name.decode(errors="replace")].append(token)
    dropped = b" " if _drops_first_space(vocab, pieces) else b""
    return Vocabulary._of(pieces, [piece.removeprefix(dropped) for piece in pieces], special_ids)


def _piece(vocab: Any, token: int, *, special: bool) -> bytes:
    """`Llama.detokenize` would lose a piece of more than 32 bytes."""
    size = -cpp.llama_token_to_piece(vocab, token, None, 0, 0, special)
    piece = ctypes.create_string_buffer(size)
    cpp.llama_token_to_piece(vocab, token, piece, size, 0, special)
    return piece.raw


def _drops_first_space(vocab: Any, pieces: list[bytes]) -> bool:
    """llama.cpp has no call that says so, but shows it on any word."""
    for token, piece in enumerate(pieces):
        if piece.startswith(b" ") and piece[1:].isalpha():
            tokens, text = (cpp.llama_token * 1)(token), ctypes.create_string_buffer(len(piece))
            size: int = cpp.llama_detokenize(vocab, tokens, 1, text, len(piece), False, False)
            return size < len(piece)
    return False
