from typing_extensions import disjoint_base

from hornbeam._args.arrays import Array

MAX_BATCH: int
MAX_VOCABULARY: int

def check_batch_size(name: str, size: int) -> None: ...

@disjoint_base
class Items:
    lengths: list[int]
    masks: Array | list[Array] | None
    def __init__(
        self,
        name: str,
        items: Array | list[Array],
        kind: str | None,
        expected: str,
        batched: bool = False,
    ) -> None: ...
    @property
    def name(self) -> str: ...
    @property
    def items(self) -> Array | list[Array]: ...
    @property
    def kind(self) -> str: ...
    @property
    def assumed(self) -> bool: ...
    @property
    def batched(self) -> bool: ...
    @property
    def ceiling(self) -> float: ...
    @property
    def width(self) -> int: ...
