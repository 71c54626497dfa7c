from typing import Any, TypeVar

_T = TypeVar("_T")

def find_spans(
    path: list[Any],
    tags: tuple[tuple[str | None, bool, bool] | None, ...],
    span_type: type[_T],
) -> list[_T] | None: ...
