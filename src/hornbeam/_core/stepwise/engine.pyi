from typing_extensions import disjoint_base

from hornbeam._args.arrays import Array, Floats
from hornbeam._args.scores import Scores
from hornbeam._core.base.memory import Owner
from hornbeam._core.stepwise.hypotheses import Hypotheses
from hornbeam._results import Step
from hornbeam._stepwise.settings import Settings

@disjoint_base
class Engine(Owner):
    def __init__(self, settings: Settings, groups: int, counts_repeats: bool) -> None: ...
    @property
    def hypotheses(self) -> Hypotheses: ...
    def step(
        self, number: int, scores: Scores, allowed: Array | None, uniforms: Floats | None
    ) -> Step | None: ...
