"""How a tokenizer.json's normalizer rewrites an added token, which is decoded in that form."""

import unicodedata
from functools import reduce
from typing import Any


def normalize(token: str, normalizer: Any) -> str:
    """Any other rule leaves the token as it is written."""
    match normalizer:
        case {"type": "Sequence"}:
            return reduce(normalize, normalizer["normalizers"], token)
        case {"type": "Prepend", "prepend": str(mark)}:
            return mark + token
        case {"type": "Replace", "pattern": {"String": old}}:
            return token.replace(old, normalizer["content"])
        case {"type": "NFC" | "NFD" | "NFKC" | "NFKD"}:
            return unicodedata.normalize(normalizer["type"], token)
        case {"type": "Lowercase"}:
            return "".join(map(str.lower, token))  # by letter, so with no final sigma
        case {"type": "StripAccents"}:
            return "".join(letter for letter in token if unicodedata.category(letter) != "Mn")
        case {"type": "BertNormalizer", "lowercase": lowers, "strip_accents": strips}:
            steps = ["NFD", "StripAccents"] if (lowers if strips is None else strips) else []
            steps += ["Lowercase"] if lowers else []
            return reduce(normalize, ({"type": step} for step in steps), token)
    return token
