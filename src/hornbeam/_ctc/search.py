"""Searches for the tokens that a CTC model spells."""

from typing import Any, overload

from hornbeam._args.ctc import DEFAULT_PRUNE, check_ctc
from hornbeam._args.scores import Batch, Kind, Matrix
from hornbeam._core.ctc.beam import CtcBeam
from hornbeam._core.ctc.greedy import CtcGreedy
from hornbeam._results import Transcript
from hornbeam._workers import solve_batch


@overload
def ctc_beam_search(
    logits: Matrix,
    k: int,
    *,
    blank: int,
    n_best: int = ...,
    prune: float | None = ...,
    kind: Kind | None = ...,
    lengths: None = ...,
    workers: int = ...,
) -> list[Transcript]: ...
@overload
def ctc_beam_search(
    logits: Batch,
    k: int,
    *,
    blank: int,
    n_best: int = ...,
    prune: float | None = ...,
    kind: Kind | None = ...,
    lengths: Any = ...,
    workers: int = ...,
) -> list[list[Transcript]]: ...
@overload
def ctc_beam_search(
    logits: object,
    k: int,
    *,
    blank: int,
    n_best: int = ...,
    prune: float | None = ...,
    kind: Kind | None = ...,
    lengths: Any = ...,
    workers: int = ...,
) -> Any: ...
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
    """Return the likeliest transcripts, each scored by the sum over its alignments that were kept.

    For a language model or hotwords, use `CtcDecoder`.

    Args:
        logits: `[T, V]` scores, or a batch: `[B, T, V]`, or a list of `[T, V]`.
        k: The width of the beam.
        blank: The id of the blank; it may count from the end.
        n_best: How many transcripts to return; at most `k`.
        prune: Tokens this many nats below a frame's best are ignored, and prefixes this far below
            the best prefix are dropped. With None and a beam wide enough, scores are exact.
        kind: "logits" (assumed), "log_probs" or "probs".
        lengths: For a padded batch, how many frames of each item count.
        workers: Threads that share a batch; -1 for all cores.

    Returns:
        A list of `Transcript`, best first, or for a batch one such list for each item.
    """
    scores, options = check_ctc(logits, k, blank, n_best, prune, kind, lengths)
    return solve_batch(scores, workers, lambda: CtcBeam(scores, Transcript, options))


@overload
def ctc_greedy(
    logits: Matrix, *, blank: int, kind: Kind | None = ..., lengths: None = ..., workers: int = ...
) -> Transcript: ...
@overload
def ctc_greedy(
    logits: Batch, *, blank: int, kind: Kind | None = ..., lengths: Any = ..., workers: int = ...
) -> list[Transcript]: ...
@overload
def ctc_greedy(
    logits: object, *, blank: int, kind: Kind | None = ..., lengths: Any = ..., workers: int = ...
) -> Any: ...
def ctc_greedy(
    logits: Any, *, blank: int, kind: Kind | None = None, lengths: Any = None, workers: int = 1
) -> Transcript | list[Transcript]:
    """Take each frame's best token, merge repeats and drop blanks.

    The arguments are those of `ctc_beam_search`.

    Returns:
        A `Transcript`, scored by that one alignment, or for a batch a list of them.

    Raises:
        NoPathError: A frame has no possible token.
    """
    scores, options = check_ctc(logits, 1, blank, 1, None, kind, lengths)
    return solve_batch(scores, workers, lambda: CtcGreedy(scores, Transcript, options.blank))
