from typing import final

from hornbeam._core.ctc.ngram_probing import ProbingTables

@final
class TableBuilder:
    def __init__(self, order: int) -> None: ...
    @property
    def tables(self) -> ProbingTables: ...
    def resize(self, order: int, count: int) -> None: ...
