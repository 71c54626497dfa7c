"""Reads a sentencepiece model, such as a tokenizer.model, through its own library."""

from typing import Any

from hornbeam._extras import require
from hornbeam._tokenizer.pieces import Pieces, from_byte_token, ids_by_name


def load_sentencepiece(path: str, content: bytes) -> Any:
    require("Reading a sentencepiece model", "sentencepiece", "sentencepiece")
    from sentencepiece import SentencePieceProcessor

    model = SentencePieceProcessor()
    try:
        model.LoadFromSerializedProto(content)
    except (RuntimeError, ValueError) as error:
        raise ValueError(
            f"{path} is neither a tokenizer.json nor a sentencepiece model (Llama 3's "
            "tokenizer.model is not one); pass the model's tokenizer.json, or its loaded tokenizer"
        ) from error
    return model


def read_sentencepiece(model: Any) -> Pieces:
    within, openings, special = [], [], []
    for token in range(model.get_piece_size()):
        name = model.id_to_piece(token)
        if model.is_control(token) or model.is_unknown(token):
            special.append((token, name))
            piece = opening = b""
        elif model.is_byte(token):
            piece = opening = from_byte_token(name.encode())
        else:
            piece, opening = name.replace("▁", " ").encode(), model.decode([token]).encode()
        within.append(piece)
        openings.append(opening)
    trims_start = not model.decode([model.piece_to_id("▁")] * 2)
    return Pieces(within, openings, ids_by_name(special), trims_start)
