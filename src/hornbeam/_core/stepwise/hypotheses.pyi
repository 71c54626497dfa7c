from typing import final

from hornbeam._core.base.memory import Owner
from hornbeam._stepwise.settings import Settings

@final
class Hypotheses(Owner):
    def __init__(self, settings: Settings, groups: int, counts_repeats: bool) -> None: ...
    def tail(self, node: int, length: int) -> list[int]: ...
    def tail_log_probs(
        self, node: int, length: int
    ) -> tuple[list[float], list[dict[int, float]] | None]: ...
