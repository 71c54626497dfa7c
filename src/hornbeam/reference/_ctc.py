"""CTC decoding with every extension of every prefix scored."""

from typing import Any, NamedTuple

import numpy as np

import hornbeam
from hornbeam._args.arrays import Floats
from hornbeam._args.ctc import DEFAULT_PRUNE, CtcOptions, Runs, check_ctc
from hornbeam._args.scores import Kind, Scores
from hornbeam._results import Transcript
from hornbeam.reference._matrix import best_path
from hornbeam.reference._ranking import best_extensions
from hornbeam.reference._rows import each_item, log_probs, read
from hornbeam.reference._twin import twin_of

Alignment = tuple[Any, ...]  # (the runs before, token or blank, its first frame), or empty


class _Prefix(NamedTuple):
    name: int  # equal for equal tokens
    parent: int
    last: int
    in_blank: float  # the log-probability of the alignments that end in a blank
    in_token: float
    by_blank: Alignment  # a likely one of those
    by_token: Alignment

    @property
    def total(self) -> float:
        return float(np.logaddexp(self.in_blank, self.in_token))

    @property
    def likely(self) -> Alignment:
        return self.by_token if self.in_token > self.in_blank else self.by_blank

    def followed_by(self, token: int, frame: int) -> Alignment:
        return self.by_blank if token == self.last else self.likely, token, frame

    def through_blank(self, blank: int, frame: int) -> Alignment:
        return (self.by_token, blank, frame) if self.in_token > self.in_blank else self.by_blank


@twin_of(hornbeam.ctc_beam_search)
def ctc_beam_search(
    logits: Any,
    k: int,
    *,
    blank: int,
    n_best: int = 1,
    prune: float | None = DEFAULT_PRUNE,
    kind: Kind | None = None,
    lengths: Any = None,
    workers: int = 1,
) -> list[Transcript] | list[list[Transcript]]:
    """The twin of `hornbeam.ctc_beam_search`."""
    scores, options = check_ctc(logits, k, blank, n_best, prune, kind, lengths)
    return each_item(scores, workers, lambda item: _search(scores, item, options))


@twin_of(hornbeam.ctc_greedy)
def ctc_greedy(
    logits: Any, *, blank: int, kind: Kind | None = None, lengths: Any = None, workers: int = 1
) -> Transcript | list[Transcript]:
    """The twin of `hornbeam.ctc_greedy`."""
    scores, options = check_ctc(logits, 1, blank, 1, None, kind, lengths)

    def solve(item: int) -> Transcript:
        values = read(scores, item, scores.positions(item))
        tokens, score = best_path(scores, item, values)
        path, blank = np.array(tokens, np.int64), options.blank % max(1, values.shape[1])
        frames = np.flatnonzero((np.diff(path, prepend=blank) != 0) & (path != blank))
        ends = np.flatnonzero((np.diff(path, append=blank) != 0) & (path != blank)) + 1
        runs = path[frames].tolist(), frames.tolist(), ends.tolist()
        return _transcript(runs, score, values, blank)

    return each_item(scores, workers, solve)


def _search(scores: Scores, item: int, options: CtcOptions) -> list[Transcript]:
    values = read(scores, item, scores.positions(item))
    beam = [_Prefix(0, -1, -1, 0.0, -np.inf, (), ())]
    names: dict[tuple[int, int], int] = {}
    for frame, row in enumerate(log_probs(values, scores.kind)):
        if beam:
            row = np.where(row >= row.max() - options.prune, row, -np.inf)
            beam = _advance(beam, frame, row, values[frame], names, options)
    blank = options.blank % max(1, values.shape[1])
    return [
        _transcript(read_runs(prefix.likely, len(values), blank), prefix.total, values, blank)
        for prefix in beam[: options.n_best]
    ]


def _advance(
    beam: list[_Prefix],
    frame: int,
    row: Floats,
    values: Floats,
    names: dict[tuple[int, int], int],
    options: CtcOptions,
) -> list[_Prefix]:
    blank = options.blank % len(row)
    ranks = {prefix.name: rank for rank, prefix in enumerate(beam)}
    lasts = np.array([prefix.last for prefix in beam])
    in_blank, in_token = np.array([(prefix.in_blank, prefix.in_token) for prefix in beam]).T
    totals = np.logaddexp(in_blank, in_token)

    # A token that repeats the last one extends only the alignments that end in a blank.
    is_repeat = lasts[:, None] == np.arange(len(row))
    extended = np.where(is_repeat, in_blank[:, None], totals[:, None]) + row  # [beam, V]
    parents = np.array([ranks.get(prefix.parent, -1) for prefix in beam])
    gained = np.where(parents >= 0, extended[parents, lasts], -np.inf)
    extended[parents[parents >= 0], lasts[parents >= 0]] = -np.inf  # already in the beam
    held = in_token + row[lasts]
    in_blank, in_token = totals + row[blank], np.logaddexp(held, gained)

    # The blank's column stands for staying as it is, which wins a tie with any extension.
    extended[:, blank] = np.logaddexp(in_blank, in_token)
    extended[extended < extended.max() - options.prune] = -np.inf
    tie_breaks = np.where(np.arange(len(row)) == blank, np.inf, values)
    after = []
    for rank, token in np.transpose(best_extensions(extended, tie_breaks, options.k)).tolist():
        old = beam[rank]
        if token == blank:
            starts_now = gained[rank] > held[rank]
            by_token = (
                beam[parents[rank]].followed_by(old.last, frame) if starts_now else old.by_token
            )
            after.append(
                _Prefix(
                    old.name,
                    old.parent,
                    old.last,
                    in_blank[rank],
                    in_token[rank],
                    old.through_blank(blank, frame),
                    by_token,
                )
            )
        else:
            name = names.setdefault((old.name, token), len(names) + 1)
            by_token = old.followed_by(token, frame)
            after.append(
                _Prefix(name, old.name, token, -np.inf, extended[rank, token], (), by_token)
            )
    return after


def read_runs(alignment: Alignment, end: int, blank: int, start: int = 0) -> Runs:
    """Return the runs of tokens on an alignment that stops at `end`, from frame `start` on."""
    tokens, frames, ends = [], [], []
    while alignment and alignment[2] >= start:
        alignment, token, frame = alignment
        if token != blank:
            tokens.append(token)
            frames.append(frame)
            ends.append(end)
        end = frame
    return tokens[::-1], frames[::-1], ends[::-1]


def _transcript(runs: Runs, score: float, values: Floats, blank: int) -> Transcript:
    (tokens, frames, ends), width = runs, values.shape[1]
    columns = {"width": width, "blank": blank} if width else {}
    return Transcript(tokens, score, frames, ends, None, **columns)
