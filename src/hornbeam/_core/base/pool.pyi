from collections.abc import Callable
from typing import Any

from hornbeam._core.base.worker import Worker

def solve_items(make: Callable[[], Worker], count: int, workers: int) -> list[Any]: ...
