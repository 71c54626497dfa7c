"""Viterbi with every transition scored, and a list of the best paths into each state."""

from typing import Any

import numpy as np

import hornbeam
from hornbeam._args.arrays import Floats
from hornbeam._args.chain import Model, check_chain
from hornbeam._args.scores import Kind, Scores
from hornbeam._results import Hypothesis
from hornbeam.reference._rows import each_item, log_probs, read
from hornbeam.reference._twin import twin_of


@twin_of(hornbeam.viterbi)
def viterbi(
    emissions: Any,
    transitions: Any,
    start: Any = None,
    end: Any = None,
    *,
    kind: Kind | None = None,
    lengths: Any = None,
    mask: Any = None,
    workers: int = 1,
) -> Hypothesis | list[Hypothesis]:
    """The twin of `hornbeam.viterbi`."""
    scores, model, _ = check_chain(emissions, transitions, start, end, 1, kind, lengths, mask)
    tables = _tables(model)

    def solve(item: int) -> Hypothesis:
        paths, reached = _best_paths(_read(scores, item), *tables, 1)
        if not paths:
            positions = list(scores.positions(item))
            scores.no_path(item, positions[min(reached, len(positions) - 1)])
        return paths[0]

    return each_item(scores, workers, solve)


@twin_of(hornbeam.viterbi_nbest)
def viterbi_nbest(
    emissions: Any,
    transitions: Any,
    start: Any = None,
    end: Any = None,
    *,
    n: int,
    kind: Kind | None = None,
    lengths: Any = None,
    mask: Any = None,
    workers: int = 1,
) -> list[Hypothesis] | list[list[Hypothesis]]:
    """The twin of `hornbeam.viterbi_nbest`."""
    scores, model, n = check_chain(emissions, transitions, start, end, n, kind, lengths, mask)
    tables = _tables(model)
    return each_item(scores, workers, lambda item: _best_paths(_read(scores, item), *tables, n)[0])


def _read(scores: Scores, item: int = 0) -> Floats:
    return log_probs(read(scores, item, scores.positions(item)), scores.kind)


def _tables(model: Model) -> tuple[Floats, Floats, Floats]:
    into = _read(model.transitions).T.copy()
    start, end = (np.zeros(len(into)) if edge is None else _read(edge)[0] for edge in model[1:])
    return into, start, end


def _best_paths(
    emissions: Floats, into: Floats, start: Floats, end: Floats, n: int
) -> tuple[list[Hypothesis], int]:
    """The n best paths, and how many positions any path reaches."""
    if not len(emissions):
        return [Hypothesis([], 0.0)], 0
    states = np.arange(len(into))[:, None]
    best = (start + emissions[0])[:, None]  # [S, ranks]
    steps, reached = [], int(best.max() > -np.inf)
    for row in emissions[1:]:
        ways = (best + into[:, :, None]).reshape(len(into), -1)  # [S, sources * ranks]
        order = ways.argmax(axis=1)[:, None] if n == 1 else np.argsort(-ways, kind="stable")[:, :n]
        steps.append((order, best.shape[1]))
        best = ways[states, order] + row[:, None]
        reached += best.max() > -np.inf
    totals = (best + end[:, None]).ravel()
    chosen = np.argsort(-totals, kind="stable")[: min(n, np.count_nonzero(totals > -np.inf))]
    state, rank = np.divmod(chosen, best.shape[1])
    columns = [state]
    for order, ranks in reversed(steps):
        state, rank = np.divmod(order[state, rank], ranks)
        columns.append(state)
    paths = np.array(columns[::-1]).T.tolist()
    return list(map(Hypothesis, paths, totals[chosen].tolist())), reached
