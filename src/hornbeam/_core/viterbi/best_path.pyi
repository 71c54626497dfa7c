from typing import final

from hornbeam._core.viterbi.lattice import Lattice
from hornbeam._results import Hypothesis

@final
class Viterbi(Lattice):
    def solve(self, item: int) -> Hypothesis: ...
