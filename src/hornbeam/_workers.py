"""Shares the items of a batch among threads."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from hornbeam._args.scalars import thread_count
from hornbeam._args.scores import Scores
from hornbeam._core.base.pool import solve_items

T_co = TypeVar("T_co", covariant=True)


class Solver(Protocol[T_co]):
    """A `Worker` of the core that gives each item a result."""

    def solve(self, item: int, /) -> T_co: ...


def solve_batch(
    scores: Scores, workers: int, make: Callable[[], Solver[T_co]]
) -> T_co | list[T_co]:
    """Solve every item, with a solver from `make` for each thread."""
    threads = thread_count(workers)
    if not scores.batched:
        return make().solve(0)
    return solve_items(make, len(scores.lengths), threads)
