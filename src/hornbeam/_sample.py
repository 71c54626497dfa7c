"""One draw from each row of scores."""

from typing import Any, overload

import numpy as np

from hornbeam._args.arrays import Floats, Integers
from hornbeam._args.sampling import check_filters, check_rows, draw_uniform, draw_uniforms
from hornbeam._args.scalars import thread_count
from hornbeam._args.scores import Kind, Matrix, Row
from hornbeam._core.sampling.sample import draw_each, draw_one, write_probs


@overload
def sample(
    logits: Row,
    *,
    temperature: Any = ...,
    top_k: Any = ...,
    top_p: Any = ...,
    min_p: Any = ...,
    rng: "np.random.Generator | None" = ...,
    uniforms: Any = ...,
    kind: Kind | None = ...,
    workers: int = ...,
) -> int: ...
@overload
def sample(
    logits: Matrix,
    *,
    temperature: Any = ...,
    top_k: Any = ...,
    top_p: Any = ...,
    min_p: Any = ...,
    rng: "np.random.Generator | None" = ...,
    uniforms: Any = ...,
    kind: Kind | None = ...,
    workers: int = ...,
) -> Integers: ...
@overload
def sample(
    logits: object,
    *,
    temperature: Any = ...,
    top_k: Any = ...,
    top_p: Any = ...,
    min_p: Any = ...,
    rng: "np.random.Generator | None" = ...,
    uniforms: Any = ...,
    kind: Kind | None = ...,
    workers: int = ...,
) -> Any: ...
def sample(
    logits: Any,
    *,
    temperature: Any = 1.0,
    top_k: Any = 0,
    top_p: Any = 1.0,
    min_p: Any = 0.0,
    rng: "np.random.Generator | None" = None,
    uniforms: Any = None,
    kind: Kind | None = None,
    workers: int = 1,
) -> int | Integers:
    """Draw a token from `[V]` scores, or one from each row of `[B, V]`.

    The filters apply in the order below, each to what the one before left. Each may be given once
    or for each row.

    Args:
        logits: The scores.
        temperature: Divides the logits; 0 is greedy.
        top_k: Keeps exactly so many of the best tokens, lower ids winning ties; 0 keeps all.
        top_p: Keeps the fewest best tokens whose mass reaches it; 1 keeps all.
        min_p: Keeps tokens with at least this share of the best one's probability.
        rng: Where to draw from. By default, a generator that the operating system seeds.
        uniforms: In place of `rng`, a number in [0, 1) for each row. The draw is the first kept
            token, in id order, whose cumulative probability exceeds it.
        kind: "logits" (assumed), "log_probs" or "probs".
        workers: Threads that share the rows; -1 for all cores.

    Returns:
        An int, or for a batch an int64 array.

    Raises:
        NoPathError: A row has no possible token.
    """
    scores, single = check_rows(logits, kind)
    rows, workers = scores.lengths[0], thread_count(workers)
    filters = check_filters(
        rows, "rows", temperature=temperature, top_k=top_k, top_p=top_p, min_p=min_p
    )
    if single:
        return draw_one(scores, filters, draw_uniform(rng, uniforms))
    tokens = np.empty(rows, np.int64)
    draw_each(scores, filters, draw_uniforms(rng, uniforms, rows), tokens, workers)
    return tokens


def sampling_probs(
    logits: Any,
    *,
    temperature: Any = 1.0,
    top_k: Any = 0,
    top_p: Any = 1.0,
    min_p: Any = 0.0,
    kind: Kind | None = None,
) -> Floats:
    """Return the distribution that `sample` draws from: 0 for each token that is filtered out."""
    scores, single = check_rows(logits, kind)
    rows = scores.lengths[0]
    filters = check_filters(
        rows, "rows", temperature=temperature, top_k=top_k, top_p=top_p, min_p=min_p
    )
    probs = np.empty(scores.width if single else (rows, scores.width))
    write_probs(scores, filters, probs)
    return probs
