from typing import final

from hornbeam._args.scores import Scores
from hornbeam._core.viterbi.lattice import Lattice
from hornbeam._core.viterbi.transitions import Transitions
from hornbeam._results import Hypothesis

@final
class NBest(Lattice):
    def __init__(
        self, scores: Scores, transitions: Transitions, result_type: type[Hypothesis], n: int
    ) -> None: ...
    def solve(self, item: int) -> list[Hypothesis]: ...
