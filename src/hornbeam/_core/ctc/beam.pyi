from typing import final

from hornbeam._args.ctc import CtcOptions
from hornbeam._args.scores import Scores
from hornbeam._core.base.worker import Worker
from hornbeam._results import Transcript

@final
class CtcBeam(Worker):
    def __init__(
        self, scores: Scores, result_type: type[Transcript], options: CtcOptions
    ) -> None: ...
    def solve(self, item: int) -> list[Transcript]: ...
