from typing import final

from hornbeam._args.scores import Scores
from hornbeam._core.search.greedy import Greedy
from hornbeam._results import Transcript

@final
class CtcGreedy(Greedy):
    def __init__(self, scores: Scores, result_type: type[Transcript], blank: int) -> None: ...
