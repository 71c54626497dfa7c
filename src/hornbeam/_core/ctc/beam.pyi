from collections.abc import Callable
from typing import Any, final

from hornbeam._args.ctc import CtcOptions
from hornbeam._args.scores import Scores
from hornbeam._core.base.worker import Worker
from hornbeam._core.ctc.scorer import Scorer

@final
class CtcBeam(Worker):
    def __init__(
        self,
        scores: Scores,
        make_result: Callable[..., Any],
        options: CtcOptions,
        scorer: Scorer | None = None,
    ) -> None: ...
    def solve(self, item: int) -> list[Any]: ...
