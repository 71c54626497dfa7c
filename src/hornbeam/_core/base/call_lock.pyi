from collections.abc import Callable
from typing import Self, TypeVar, TypeVarTuple, final

_T = TypeVar("_T")
_Ts = TypeVarTuple("_Ts")

@final
class CallLock:
    def __new__(cls, what: str) -> Self: ...
    def __getitem__(self, call: tuple[Callable[[*_Ts], _T], *_Ts], /) -> _T: ...
