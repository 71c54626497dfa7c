"""Finds the parts of a KenLM binary, and checks that each lies within the file.

Only the header and the words are read. The n-grams stay in the mapped file, whatever it holds.
"""

import struct
from typing import Any

import numpy as np

from hornbeam._core.ctc.ngram_probing import ProbingTables
from hornbeam._core.ctc.ngram_tables import MAX_ORDER, NgramTables
from hornbeam._core.ctc.ngram_trie import TrieTables
from hornbeam._ctc.ngram_file import Contents, check_count

MAGIC = b"mmap lm http://kheafield.com/code"
_VERSION = MAGIC + b" format version 5\n"
_TEST_VALUES = (0.0, 1.0, -0.5, 1, 2**32 - 1, 1)  # they tell byte order and number formats
_PROBING, _REST_COSTS, _TRIE, _QUANTISED, _COMPRESSED, _BOTH = range(6)
_PLACEHOLDER = -100  # log10 P(<unk>) for a model that has none
_MOST_QUANTISED_BITS = 25


class _Parts:
    """Hands out one part of a file after another."""

    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.offset = 0

    def take(self, size: int, name: str) -> int:
        """Pass over a part, and return where it starts."""
        start = self.offset
        self.offset += size
        if self.offset > len(self.data):
            raise ValueError(
                f"byte {start:,}: {size:,} bytes are needed for {name}, but only "
                f"{len(self.data) - start:,} are left: the file is cut short or damaged"
            )
        return start

    def view(self, size: int, name: str) -> memoryview:
        return self.data[self.take(size, name) : self.offset]

    def unpack(self, layout: str, name: str) -> tuple[Any, ...]:
        return struct.unpack(f"={layout}", self.view(struct.calcsize(f"={layout}"), name))


def read_binary(data: memoryview) -> Contents:
    parts = _Parts(data)
    kind, multiplier, counts = _read_header(parts)
    if kind == _PROBING:
        tables, word_count, unigrams = _read_probing(parts, counts, multiplier)
    else:
        tables, word_count, unigrams = _read_trie(parts, counts, kind)
    tables.lacks_unknown = struct.unpack_from("=f", data, unigrams)[0] == _PLACEHOLDER
    return Contents(tables, _read_words(parts, word_count, counts[0]))


def _read_header(parts: _Parts) -> tuple[int, float, tuple[int, ...]]:
    version, *test_values, order, multiplier, kind, has_words = parts.unpack(
        "56s3f2I4xQB3xfI?7x", "the header"
    )
    if not version.startswith(_VERSION):
        found = version[len(MAGIC) :].partition(b"\n")[0].decode("ascii", "replace").strip()
        raise ValueError(f"byte {len(MAGIC)}: expected KenLM's format version 5, found {found!r}")
    if tuple(test_values) != _TEST_VALUES:
        raise ValueError("byte 56: the file is damaged, or was built on another kind of processor")
    if not 2 <= order <= MAX_ORDER:
        raise ValueError(
            f"byte 88: the order must be at least 2 and at most {MAX_ORDER}, not {order}"
        )
    if kind == _PROBING and not 1 <= multiplier < 2**16:
        raise ValueError(f"byte 92: {multiplier} is not a probing multiplier")
    if kind == _REST_COSTS:
        raise ValueError("byte 96: rest costs are not supported; run build_binary without -r")
    if kind > _BOTH:
        raise ValueError(f"byte 96: {kind} is not a type of KenLM binary")
    if not has_words:
        raise ValueError(
            "byte 100: the binary was saved without its words; run build_binary without -v, "
            "or use the ARPA file"
        )
    counts: list[int] = []
    for n in range(1, order + 1):
        counts += parts.unpack("Q", "the header")
        try:
            check_count(n, counts[-1])
        except ValueError as error:
            raise ValueError(f"byte {parts.offset - 8}: {error}") from None
    parts.take(-parts.offset % 8, "the header")
    return kind, multiplier, tuple(counts)


def _read_probing(
    parts: _Parts, counts: tuple[int, ...], multiplier: float
) -> tuple[NgramTables, int, int]:
    """Return the tables, the number of words, and where the 1-grams start."""
    buckets = [max(c + 1, int(np.float32(multiplier) * np.float32(c))) for c in counts]
    tables = ProbingTables(len(counts))
    (word_count,) = parts.unpack("4xI", "the vocabulary")
    parts.take(12 * buckets[0], "the vocabulary")
    unigrams = parts.offset
    tables.set_unigrams(parts.view(8 * (counts[0] + 1), "the 1-grams"))
    for n in range(2, len(counts) + 1):
        table = parts.view(tables.bucket_size(n) * buckets[n - 1], f"the {n}-grams")
        tables.set_table(n, table, counts[n - 1])
    return tables, word_count, unigrams


def _read_trie(parts: _Parts, counts: tuple[int, ...], kind: int) -> tuple[NgramTables, int, int]:
    """Return the tables, the number of words, and where the 1-grams start."""
    word_count = parts.unpack("Q", "the vocabulary")[0] + 1  # <unk> is not counted
    parts.take(8 * counts[0], "the vocabulary")
    word = _field(0, counts[0].bit_length())
    values = _read_values(parts, len(counts), word["bits"], kind in (_QUANTISED, _BOTH))
    unigrams = parts.take(16 * (counts[0] + 2), "the 1-grams")
    levels = []
    for n, (probability, backoff) in enumerate(values, 2):
        count, name = counts[n - 1], f"the {n}-grams"
        pointer_bits = counts[n].bit_length() if n < len(counts) else 0
        high_starts = highs = 0
        if kind in (_COMPRESSED, _BOTH) and n < len(counts):
            high_starts = parts.offset + -parts.offset % 8 + 8
            (limit,) = parts.unpack("xB", name)
            pointer_bits = _low_bits(count, counts[n], limit)
            highs = (counts[n] >> pointer_bits) + 1
            parts.take(8 * (highs + 1) + 5, name)
        children = _field(word["bits"] + probability["bits"] + backoff["bits"], pointer_bits)
        width = children["shift"] + pointer_bits
        levels.append(
            {
                "entries": parts.take(((count + 1) * width + 7) // 8 + 8, name),
                "count": count,
                "width": width,
                "word": word,
                "probability": probability,
                "backoff": backoff,
                "children": children,
                "high_starts": high_starts,
                "highs": highs,
            }
        )
    return TrieTables(parts.data, unigrams, word_count, levels), word_count, unigrams


def _read_values(
    parts: _Parts, order: int, shift: int, quantised: bool
) -> list[tuple[dict[str, int], dict[str, int]]]:
    """Return where the entries of each order from 2 have their probability and their back-off."""
    absent = _field(0, 0)
    if not quantised:
        probability = _field(shift, 31)  # it has no sign
        return [(probability, _field(shift + 31, 32))] * (order - 2) + [(probability, absent)]

    def indices(shift: int, bits: int) -> dict[str, int]:
        if not 1 <= bits <= _MOST_QUANTISED_BITS:
            raise ValueError(f"byte {start:,}: values cannot be quantised to {bits} bits")
        return _field(shift, bits, parts.take(4 << bits, "the quantised values"))

    start = parts.offset
    probability_bits, backoff_bits = parts.unpack("x2B5x", "the quantised values")
    middle = [
        (indices(shift + backoff_bits, probability_bits), indices(shift, backoff_bits))
        for _ in range(order - 2)
    ]
    return [*middle, (indices(shift, probability_bits), absent)]


def _field(shift: int, bits: int, centres: int = 0) -> dict[str, int]:
    return {"shift": shift, "bits": bits, "centres": centres}


def _low_bits(entries: int, children: int, limit: int) -> int:
    """Return how many bits of a compressed pointer stay in its entry: KenLM saves the most room."""
    bits = children.bit_length()
    return bits - min(
        range(min(bits, limit) + 1),
        key=lambda high: (children >> (bits - high)) * 64 - (entries + 1) * high,
    )


def _read_words(parts: _Parts, count: int, unigrams: int) -> bytes:
    where = f"byte {parts.offset:,}"
    if bytes(parts.view(6, "the words")) != b"<unk>\0":
        raise ValueError(f"{where}: the words do not start with <unk>: the file is damaged")
    words = bytes(parts.data[parts.offset - 6 :])
    found = words.count(0)
    if found != count or count > unigrams + 1:  # the header may not count an <unk> that was added
        raise ValueError(
            f"{where}: there are {found:,} words for a vocabulary of {count:,} and {unigrams:,} "
            "1-grams: the file is cut short or damaged"
        )
    return words
