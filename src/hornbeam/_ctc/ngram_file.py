"""What the readers of language model files have in common."""

from typing import NamedTuple

from hornbeam._core.ctc.ngram_tables import MAX_ORDER, NgramTables

MAX_WORDS = 2**26
MAX_NGRAMS = 2**36  # of one order


class Contents(NamedTuple):
    tables: NgramTables
    words: bytes  # in the order of their ids, each followed by a zero byte


def check_count(order: int, count: int) -> None:
    if order > MAX_ORDER:
        raise ValueError(f"the order of a model must be at most {MAX_ORDER}")
    most = MAX_WORDS if order == 1 else MAX_NGRAMS
    if count > most:
        raise ValueError(f"a model may have at most {most:,} {order}-grams, not {count:,}")
