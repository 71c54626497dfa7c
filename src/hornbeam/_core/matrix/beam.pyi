from typing import final

from hornbeam._args.matrix import Scoring
from hornbeam._args.scores import Scores
from hornbeam._core.base.worker import Worker
from hornbeam._results import Hypothesis

@final
class MatrixBeam(Worker):
    def __init__(
        self, scores: Scores, result_type: type[Hypothesis], floor: float, k: int, scoring: Scoring
    ) -> None: ...
    def solve(self, item: int) -> list[Hypothesis]: ...
