from typing import Any, final

from hornbeam._args.ctc import Runs
from hornbeam._args.scores import Scores
from hornbeam._core.base.memory import Owner
from hornbeam._core.ctc.beam import CtcBeam
from hornbeam._core.ctc.spellings import Spellings

@final
class BeamStream(Owner):
    def __init__(self, search: CtcBeam, spellings: Spellings) -> None: ...
    def push(self, chunk: Scores, pushes: int) -> Runs | None: ...
    def pending(self, pushes: int) -> Runs: ...
    def finish(self, pushes: int) -> list[Any]: ...
