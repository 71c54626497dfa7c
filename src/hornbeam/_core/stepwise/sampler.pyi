from typing import final

from hornbeam._core.stepwise.engine import Engine
from hornbeam._stepwise.compiled import Outcome
from hornbeam._stepwise.settings import SampleOptions, Settings

@final
class SampleEngine(Engine):
    def __init__(self, settings: Settings, options: SampleOptions) -> None: ...
    def cancel(self, prompt: int) -> None: ...
    def outcome(self, place: int, if_live: int = ...) -> Outcome: ...
