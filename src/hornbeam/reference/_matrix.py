"""Searches over scores known in advance, scoring every candidate."""

from typing import Any

import numpy as np

import hornbeam
from hornbeam._args.arrays import Floats, Integers
from hornbeam._args.matrix import (
    FLOOR,
    LengthNorm,
    Scoring,
    check_matrix,
    check_scoring,
    check_search_space,
)
from hornbeam._args.scores import Kind, Scores
from hornbeam._results import Hypothesis
from hornbeam.reference._ranking import best_extensions, contenders, score
from hornbeam.reference._rows import each_item, log_probs, read
from hornbeam.reference._twin import twin_of

_SEQUENCES_AT_ONCE = 2**18


@twin_of(hornbeam.beam_search)
def beam_search(
    probs: Any,
    k: int,
    alpha: float = 0.7,
    lambda_cov: float = 0.5,
    *,
    length_norm: LengthNorm = "gnmt",
    kind: Kind | None = None,
    lengths: Any = None,
    workers: int = 1,
) -> list[Hypothesis] | list[list[Hypothesis]]:
    """The twin of `hornbeam.beam_search`."""
    scoring = check_scoring(alpha, lambda_cov, length_norm)
    scores, k = check_matrix(probs, k, kind, lengths)
    return each_item(scores, workers, lambda item: _beam(scores, item, k, scoring))


@twin_of(hornbeam.exhaustive)
def exhaustive(
    probs: Any,
    k: int = 1,
    alpha: float = 0.7,
    lambda_cov: float = 0.5,
    *,
    length_norm: LengthNorm = "gnmt",
    kind: Kind | None = None,
    lengths: Any = None,
    workers: int = 1,
) -> list[Hypothesis] | list[list[Hypothesis]]:
    """The twin of `hornbeam.exhaustive`."""
    scoring = check_scoring(alpha, lambda_cov, length_norm)
    scores, k = check_matrix(probs, k, kind, lengths)
    check_search_space(scores)
    return each_item(scores, workers, lambda item: _exhaustive(scores, item, k, scoring))


@twin_of(hornbeam.greedy)
def greedy(
    probs: Any, *, kind: Kind | None = None, lengths: Any = None, workers: int = 1
) -> Hypothesis | list[Hypothesis]:
    """The twin of `hornbeam.greedy`."""
    scores, _ = check_matrix(probs, 1, kind, lengths)
    return each_item(
        scores, workers, lambda item: best_path(scores, item, _read(scores, item), FLOOR)
    )


def best_path(scores: Scores, item: int, values: Floats, floor: float = 0) -> Hypothesis:
    if not len(values):
        return Hypothesis([], 0.0)
    tokens = values.argmax(axis=1)
    chosen = _log_probs(values, scores.kind, floor)[np.arange(len(values)), tokens]
    totals = chosen.cumsum()
    if totals[-1] == -np.inf:
        scores.no_path(item, int(totals.argmin()))
    return Hypothesis(tokens.tolist(), float(totals[-1]))


def _read(scores: Scores, item: int) -> Floats:
    return read(scores, item, scores.positions(item))


def _log_probs(values: Floats, kind: str, floor: float = FLOOR) -> Floats:
    return log_probs(np.maximum(values, floor) if kind == "probs" else values, kind)


def _beam(scores: Scores, item: int, k: int, scoring: Scoring) -> list[Hypothesis]:
    length, width = scores.lengths[item], scores.items[item].shape[1]
    if not length:
        return []
    totals, repeats = np.zeros(1), np.zeros(1, np.int64)
    counts = np.zeros((1, width), np.int32)  # [beam, V]
    steps = []
    for t in range(length):
        values = read(scores, item, range(t, t + 1))
        all_totals = totals[:, None] + _log_probs(values, scores.kind)  # [beam, V]
        all_repeats = repeats[:, None] + (counts == 1)
        all_scores = score(scoring, all_totals, all_repeats, t + 1)
        kept = parents, tokens = best_extensions(all_scores, values, k)
        totals, repeats, counts = all_totals[kept], all_repeats[kept], counts[parents]
        counts[np.arange(len(tokens)), tokens] += 1
        steps.append(kept)
    paths, ranks = np.empty((len(totals), length), np.int64), np.arange(len(totals))
    for t, (parents, tokens) in reversed(list(enumerate(steps))):
        paths[:, t], ranks = tokens[ranks], parents[ranks]
    return list(map(Hypothesis, paths.tolist(), all_scores[kept].tolist()))


def _sums(table: Floats, paths: Integers) -> Floats:
    """Added up from the first position, as the core does."""
    return table[np.arange(len(table)), paths].cumsum(axis=1)[:, -1]


def _exhaustive(scores: Scores, item: int, k: int, scoring: Scoring) -> list[Hypothesis]:
    values = _read(scores, item)
    table = _log_probs(values, scores.kind)
    hidden = np.where((values <= FLOOR) & (scores.kind == "probs"), values, 0)  # it breaks ties
    length, width = table.shape
    if not length:
        return []
    place_values = width ** np.arange(length - 1, -1, -1)
    best_paths, best_scores = np.empty((0, length), np.int64), np.empty(0)
    for start in range(0, width**length, _SEQUENCES_AT_ONCE):
        places = np.arange(start, min(start + _SEQUENCES_AT_ONCE, width**length))
        paths = places[:, None] // place_values % width  # [sequences, T], in lexicographic order
        totals = _sums(table, paths)
        again = np.diff(np.sort(paths, axis=1), axis=1, prepend=-1) == 0
        repeats = (again[:, 1:] & ~again[:, :-1]).sum(axis=1)
        paths = np.concatenate([best_paths, paths])
        found = np.concatenate([best_scores, score(scoring, totals, repeats, length)])
        kept = contenders(found, k)
        kept = kept[np.lexsort((-_sums(hidden, paths[kept]), -found[kept]))[:k]]
        best_paths, best_scores = paths[kept], found[kept]
    return list(map(Hypothesis, best_paths.tolist(), best_scores.tolist()))
