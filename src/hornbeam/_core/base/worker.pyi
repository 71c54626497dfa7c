from typing_extensions import disjoint_base

from hornbeam._core.base.memory import Owner

@disjoint_base
class Worker(Owner): ...
