from typing import final

from hornbeam._args.arrays import Array, Floats
from hornbeam._args.sampling import Filters
from hornbeam._args.scores import Scores
from hornbeam._core.base.worker import Worker

@final
class RowSampler(Worker):
    def __init__(
        self,
        scores: Scores,
        filters: list[Filters],
        chunk: int,
        uniforms: Floats | None,
        out: Array,
    ) -> None: ...
    def solve(self, item: int) -> int | None: ...
