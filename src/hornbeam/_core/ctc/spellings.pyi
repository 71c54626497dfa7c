from collections.abc import Iterable
from typing import final

from hornbeam._core.base.memory import Owner
from hornbeam._core.ctc.ngram_words import WordTrie

def trie_of(words: list[bytes]) -> WordTrie: ...

@final
class Spellings(Owner):
    def __init__(self, texts: Iterable[bytes]) -> None: ...
    def can_spell(self, phrase: bytes) -> bool: ...
