from typing_extensions import disjoint_base

from hornbeam._args.scores import Scores
from hornbeam._core.base.worker import Worker
from hornbeam._core.viterbi.transitions import Transitions
from hornbeam._results import Hypothesis

@disjoint_base
class Lattice(Worker):
    def __init__(
        self, scores: Scores, transitions: Transitions, result_type: type[Hypothesis]
    ) -> None: ...
