"""Sampling by sorting the whole row."""

from typing import Any

import numpy as np

import hornbeam
from hornbeam._args.arrays import Floats, Integers
from hornbeam._args.sampling import Filters, check_filters, check_rows, draw_uniforms
from hornbeam._args.scalars import thread_count
from hornbeam._args.scores import Kind, Scores
from hornbeam.reference._rows import log_probs, read
from hornbeam.reference._twin import twin_of


@twin_of(hornbeam.sample)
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
    """The twin of `hornbeam.sample`."""
    scores, single = check_rows(logits, kind)
    thread_count(workers)
    filters = check_filters(
        scores.lengths[0], "rows", temperature=temperature, top_k=top_k, top_p=top_p, min_p=min_p
    )
    draws = draw_uniforms(rng, uniforms, scores.lengths[0])
    tokens = draw(_weights_of(scores, filters), draws)
    return int(tokens[0]) if single else tokens


def sampling_probs(
    logits: Any,
    *,
    temperature: Any = 1.0,
    top_k: Any = 0,
    top_p: Any = 1.0,
    min_p: Any = 0.0,
    kind: Kind | None = None,
) -> Floats:
    """The twin of `hornbeam.sampling_probs`."""
    scores, single = check_rows(logits, kind)
    filters = check_filters(
        scores.lengths[0], "rows", temperature=temperature, top_k=top_k, top_p=top_p, min_p=min_p
    )
    weights = _weights_of(scores, filters)
    probs: Floats = weights / weights.sum(axis=1, keepdims=True)
    return probs[0] if single else probs


def _weights_of(scores: Scores, filters: list[Filters]) -> Floats:
    logits = as_logits(read(scores, 0, scores.positions(0)), scores.kind)
    if (blocked := (logits == -np.inf).all(axis=1)).any():
        scores.no_path(0, int(blocked.argmax()))
    return filtered(logits, filters) if len(logits) else logits


def as_logits(values: Floats, kind: str) -> Floats:
    return log_probs(values, kind) if kind == "probs" else values


def filtered(logits: Floats, filters: list[Filters]) -> Floats:
    """Weights relative to each row's best token, which must be possible; 0 where filtered out."""
    temperature, top_k, top_p, min_p = (  # each [rows or 1, 1]
        np.array([[getattr(each, name)] for each in filters], float)
        for name in ("temperature", "top_k", "top_p", "min_p")
    )
    top_k = np.where(temperature == 0, 1, np.where(top_k == 0, np.inf, top_k))
    with np.errstate(over="ignore", divide="ignore"):
        distance = logits - logits.max(axis=1, keepdims=True)
        scaled = distance / np.where(temperature == 0, 1, temperature)
        likely_enough = scaled >= np.log(min_p) - 1e-12
    weights: Floats = np.exp(scaled)
    if (top_k < np.inf).any() or (top_p < 1).any():
        order, ranks = np.argsort(-logits, axis=1, kind="stable"), np.arange(logits.shape[1])
        ranked = np.take_along_axis(weights, order, axis=1) * (ranks < top_k)
        mass = ranked.cumsum(axis=1)
        needed = 1 + (mass < (top_p - 1e-6) * mass[:, -1:]).sum(axis=1, keepdims=True)
        np.put_along_axis(weights, order, ranked * ((ranks < needed) | (top_p == 1)), axis=1)
    weights *= likely_enough
    return weights


def draw(weights: Floats, uniforms: Any) -> Integers:
    cumulative = weights.cumsum(axis=1)
    passed = cumulative <= np.asarray(uniforms)[:, None] * cumulative[:, -1:]
    tokens: Integers = passed.sum(axis=1, dtype=np.int64)
    return tokens
