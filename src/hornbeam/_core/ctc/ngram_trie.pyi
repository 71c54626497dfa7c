from typing import Any, final

from hornbeam._core.ctc.ngram_tables import NgramTables

@final
class TrieTables(NgramTables):
    def __init__(
        self, data: memoryview, unigrams: int, words: int, levels: list[dict[str, Any]]
    ) -> None: ...
