from typing import Any

from typing_extensions import disjoint_base

from hornbeam._args.scores import Scores
from hornbeam._core.base.worker import Worker
from hornbeam._results import Hypothesis

@disjoint_base
class Greedy(Worker):
    def __init__(self, scores: Scores, result_type: type[Hypothesis], floor: float) -> None: ...
    def solve(self, item: int) -> Any: ...
