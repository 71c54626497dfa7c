from typing import final

from hornbeam._args.scores import Scores
from hornbeam._core.base.worker import Worker

@final
class Transitions(Worker):
    def __init__(self, transitions: Scores, start: Scores | None, end: Scores | None) -> None: ...
    @property
    def size(self) -> int: ...
