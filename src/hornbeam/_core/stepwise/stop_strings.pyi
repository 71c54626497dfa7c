from typing import final

from hornbeam._core.base.memory import Owner

@final
class Matcher(Owner):
    def __init__(self, strings: list[bytes]) -> None: ...
    def feed(self, state: int, text: bytes) -> tuple[int, int, int, int | None]: ...
