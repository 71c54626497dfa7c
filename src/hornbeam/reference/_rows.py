"""Rows of scores as checked float64 log-probabilities."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from hornbeam._args.arrays import Floats, as_float64
from hornbeam._args.scalars import thread_count
from hornbeam._args.scores import Scores

T = TypeVar("T")


def each_item(scores: Scores, workers: int, solve: Callable[[int], T]) -> T | list[T]:
    """Solve the items in turn: the reference accepts `workers`, and uses one thread."""
    thread_count(workers)
    with np.errstate(over="ignore", invalid="ignore"):
        return list(map(solve, range(len(scores.lengths)))) if scores.batched else solve(0)


def read(scores: Scores, item: int, rows: Iterable[int]) -> Floats:
    """The values of some rows of an item, once they are known to be valid."""
    matrix, rows = scores.items[item], rows if isinstance(rows, range) else list(rows)
    values = as_float64(matrix[rows.start : rows.stop] if isinstance(rows, range) else matrix[rows])
    valid = scores.is_valid(values)
    if not valid.all():
        scores.reject(item, rows[int(valid.all(axis=1).argmin())])
    return values


def log_probs(values: Floats, kind: str) -> Floats:
    """Log-probabilities along the last axis. A row of -inf logits stays impossible."""
    if kind == "log_probs" or not values.size:
        return values
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if kind == "probs":
            return np.log(values)
        shifted = values - values.max(axis=-1, keepdims=True)
        normalised = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return np.where(values == -np.inf, -np.inf, normalised)
