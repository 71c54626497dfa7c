"""A model's word list, in which each word is UTF-8 and ends in a zero byte, and its letter case."""

import re
from collections.abc import Iterable

import numpy as np

_SAMPLE_SIZE = 256
_NEARLY_ALL = 0.95
_MARKER = re.compile(rb"\0(?:<unk>|<UNK>|</?[sS]>)(?=\0)")


def find_marker(words: bytes, marker: bytes) -> int:
    """Return the id of <unk>, <s> or </s>, which may be in capitals, or -1."""
    words = b"\0" + words
    for spelling in marker, marker.upper():
        if (start := words.find(b"\0" + spelling + b"\0")) >= 0:
            return words.count(0, 0, start)
    return -1


def without_markers(words: bytes) -> bytes:
    """Leave empty words in their places, so that the others keep their ids."""
    return _MARKER.sub(b"\0", b"\0" + words)[1:]


def sample(words: bytes) -> tuple[str, ...]:
    """Pick words evenly from all of the list, as it may be sorted."""
    edges = np.flatnonzero(np.frombuffer(b"\0" + words, np.uint8) == 0)
    listed = np.flatnonzero(np.diff(edges) > 1)
    count = min(len(listed), _SAMPLE_SIZE)
    picked = listed[np.linspace(0, len(listed) - 1, count).round().astype(int)]
    return tuple(words[edges[i] : edges[i + 1] - 1].decode(errors="replace") for i in picked)


def fold(text: str, case: str | None) -> str:
    """Put text in "lower" or "upper" case, as labels of that case would spell it."""
    if case == "lower":
        return text.replace("İ", "i").lower()  # str.lower would add a combining dot
    if case == "upper":
        return "ß".join(part.upper() for part in text.split("ß"))
    return text


def usual_case(words: Iterable[str]) -> str | None:
    """Return the case that nearly all of the words have, if there is one."""
    cased = [word for word in words if word.lower() != word.upper() and word[0] not in "<["]
    for case in "lower", "upper":
        if cased and sum(fold(word, case) == word for word in cased) >= _NEARLY_ALL * len(cased):
            return case
    return None


def recased(words: bytes, usual: str, case: str) -> bytes:
    """Put words in a case. One such as "Anne" gives way to "anne", if that is the usual case."""
    text = words.decode(errors="surrogateescape")
    if (plain := fold(text, usual)) != text:
        listed = text.split("\0")
        known = set(listed)
        pairs = zip(listed, plain.split("\0"), strict=True)
        text = "\0".join(
            "" if folded != word and folded in known else word for word, folded in pairs
        )
    return fold(text, case).encode(errors="surrogateescape")
