"""Forced alignment over the whole table of frames by states."""

from typing import Any

import numpy as np

import hornbeam
from hornbeam._args.align import Targets, check_alignment
from hornbeam._args.scores import Kind
from hornbeam._results import Transcript
from hornbeam.reference._rows import each_item, log_probs, read
from hornbeam.reference._twin import twin_of


@twin_of(hornbeam.ctc_align)
def ctc_align(
    logits: Any,
    tokens: Any,
    *,
    blank: int,
    kind: Kind | None = None,
    lengths: Any = None,
    workers: int = 1,
) -> Transcript | list[Transcript]:
    """The twin of `hornbeam.ctc_align`."""
    targets = check_alignment(logits, tokens, blank, kind, lengths)
    return each_item(targets.scores, workers, lambda item: _align(targets, item))


def _align(targets: Targets, item: int) -> Transcript:
    targets.check(item)
    scores, tokens = targets.scores, targets.items[item]
    rows = log_probs(read(scores, item, scores.positions(item)), scores.kind)
    width = rows.shape[1]
    blank = targets.blank % max(1, width)

    # The states are the tokens, with a blank before, between and after them.
    columns = np.full(2 * len(tokens) + 1, blank)
    columns[1::2] = tokens
    may_skip = columns[2:] != columns[:-2]
    best = np.where(np.arange(len(columns)) == 0, 0, -np.inf)
    ways = np.full((3, len(columns)), -np.inf)  # by staying, by a step, and by skipping a blank
    moves = []
    for row in rows:
        ways[0], ways[1, 1:], ways[2, 2:] = best, best[:-1], np.where(may_skip, best[:-2], -np.inf)
        moves.append(ways.argmax(axis=0).astype(np.int8))
        best = ways.max(axis=0) + row[columns]

    state = len(columns) - 1 - int(best[::-1][:2].argmax())
    score = float(best[state])
    if score == -np.inf:
        targets.no_path(item)
    path = np.empty(len(rows), np.int64)
    for frame in reversed(range(len(rows))):
        path[frame] = state
        state -= int(moves[frame][state])

    spoken = np.arange(1, len(columns), 2)
    frames, ends = path.searchsorted(spoken).tolist(), path.searchsorted(spoken, "right").tolist()
    confidences = [
        float(np.exp(rows[start:end, token]).mean())
        for token, start, end in zip(tokens, frames, ends, strict=True)
    ]
    matrix = (width, blank) if width else ()
    return Transcript(tokens.tolist(), score, frames, ends, confidences, *matrix)
