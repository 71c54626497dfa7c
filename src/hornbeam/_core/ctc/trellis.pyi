from typing_extensions import disjoint_base

from hornbeam._core.ctc.emissions import Emissions

@disjoint_base
class Trellis(Emissions): ...
