from collections.abc import Callable
from typing import final

from hornbeam._core.stepwise.engine import Engine
from hornbeam._core.stepwise.hypotheses import Hypotheses
from hornbeam._stepwise.compiled import Outcome
from hornbeam._stepwise.settings import BeamOptions, Settings

@final
class BeamEngine(Engine):
    def __init__(
        self,
        settings: Settings,
        options: BeamOptions,
        text_of: Callable[[Hypotheses, int, Outcome], object] | None,
    ) -> None: ...
    def cancel(self, prompt: int) -> None: ...
    def outcomes(self, prompt: int) -> list[Outcome]: ...
