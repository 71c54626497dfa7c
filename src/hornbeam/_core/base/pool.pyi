from collections.abc import Callable
from typing import Any

def solve_items(make: Callable[[], Any], count: int, workers: int) -> list[Any]: ...
