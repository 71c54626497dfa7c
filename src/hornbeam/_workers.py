"""Shares the items of a batch among threads."""

import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from hornbeam._args.scalars import thread_count
from hornbeam._args.scores import Scores
from hornbeam._core.base.pool import solve_items

T_co = TypeVar("T_co", covariant=True)

# Both in nanoseconds, roughly. Below them, threads cost more than they save.
_ITEM_WORTH_SHARING = 10_000
_WORK_FOR_A_THREAD = 150_000


class Solver(Protocol[T_co]):
    """One thread's state. It releases the GIL while it works, and gives up once `halted`."""

    halted: bool

    def solve(self, item: int, /) -> T_co: ...


def threads_for(workers: int, count: int, work: float) -> int:
    """How many of the `workers` to use on `count` items that take about `work` ns in all."""
    if workers == 1 or work < count * _ITEM_WORTH_SHARING:
        return 1
    return max(1, min(workers, count, int(work / _WORK_FOR_A_THREAD)))


def rows_in_a_chunk(width: int) -> int:
    """How many rows to treat as one item, so that short rows are worth sharing too."""
    return max(1, 2**16 // (width + 500))


def solve_batch(
    scores: Scores, workers: int, make: Callable[[], Solver[T_co]]
) -> T_co | list[T_co]:
    """Solve every item, with a worker from `make` for each thread."""
    threads = thread_count(workers)
    if not scores.batched:
        return make().solve(0)
    return solve_items(make, len(scores.lengths), threads)


def share(solvers: Sequence[Solver[T_co]], count: int) -> list[T_co]:
    """Solve items 0 to `count`. Of several errors, the one raised is the earliest item's.

    The threads end with the call, so there is no pool for `fork` to break.
    """
    if len(solvers) == 1:
        return list(map(solvers[0].solve, range(count)))
    results: list[Any] = [None] * count
    errors: dict[int, Exception] = {}
    tickets = itertools.count()

    def work(solver: Solver[T_co]) -> None:
        while not errors and (item := next(tickets)) < count:
            try:
                results[item] = solver.solve(item)
            except Exception as error:
                errors[item] = error

    started = []
    try:
        for solver in solvers[1:]:
            thread = threading.Thread(target=work, args=(solver,), name="hornbeam")
            thread.start()
            started.append(thread)
        work(solvers[0])
        for thread in started:
            thread.join()
    except BaseException:  # Ctrl-C reaches this thread only
        for solver in solvers:
            solver.halted = True
        for thread in started:
            thread.join()
        raise
    if errors:
        raise errors.pop(min(errors))
    return results
