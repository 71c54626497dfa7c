from typing import final

from hornbeam._args.align import Targets
from hornbeam._core.ctc.trellis import Trellis
from hornbeam._results import Transcript

@final
class CtcAligner(Trellis):
    def __init__(self, targets: Targets, result_type: type[Transcript]) -> None: ...
    def solve(self, item: int) -> Transcript: ...
