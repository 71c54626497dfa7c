"""One draw from each row of scores."""

from typing import Any

import numpy as np

from hornbeam._args.arrays import Array, Floats
from hornbeam._args.sampling import Filters, check_filters, check_rows, draw_uniforms
from hornbeam._args.scalars import thread_count
from hornbeam._args.scores import Kind, Scores
from hornbeam._core.sampling.sample import RowSampler
from hornbeam._workers import rows_in_a_chunk, share, threads_for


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
) -> Any:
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
    filters = check_filters(rows, "rows", temperature, top_k, top_p, min_p)
    tokens = np.empty(rows, np.int64)
    _fill(tokens, scores, filters, draw_uniforms(rng, uniforms, rows), workers)
    return tokens.item() if single else tokens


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
    filters = check_filters(rows, "rows", temperature, top_k, top_p, min_p)
    probs = np.empty(scores.width if single else (rows, scores.width))
    _fill(probs, scores, filters, None, 1)
    return probs


def _fill(
    out: Array, scores: Scores, filters: list[Filters], uniforms: Floats | None, workers: int
) -> None:
    rows = scores.lengths[0]
    if workers == 1:
        blocked = [RowSampler(scores, filters, rows, uniforms, out).solve(0)]
    else:
        chunk = rows_in_a_chunk(scores.width)
        count = -(-rows // chunk)
        threads = range(threads_for(workers, count, rows * (100 + scores.width / 4)))
        blocked = share([RowSampler(scores, filters, chunk, uniforms, out) for _ in threads], count)
    for row in blocked:
        if row is not None:
            scores.no_path(0, row)
