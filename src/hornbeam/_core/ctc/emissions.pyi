from typing_extensions import disjoint_base

from hornbeam._core.base.worker import Worker

@disjoint_base
class Emissions(Worker): ...
