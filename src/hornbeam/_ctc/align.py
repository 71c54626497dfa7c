"""Forced alignment: the times of a text that is already known."""

from typing import Any, overload

from hornbeam._args.align import check_alignment
from hornbeam._args.scores import Batch, Kind, Matrix
from hornbeam._core.ctc.align import CtcAligner
from hornbeam._results import Transcript
from hornbeam._workers import solve_batch


@overload
def ctc_align(
    logits: Matrix,
    tokens: Any,
    *,
    blank: int,
    kind: Kind | None = ...,
    lengths: None = ...,
    workers: int = ...,
) -> Transcript: ...
@overload
def ctc_align(
    logits: Batch,
    tokens: Any,
    *,
    blank: int,
    kind: Kind | None = ...,
    lengths: Any = ...,
    workers: int = ...,
) -> list[Transcript]: ...
@overload
def ctc_align(
    logits: object,
    tokens: Any,
    *,
    blank: int,
    kind: Kind | None = ...,
    lengths: Any = ...,
    workers: int = ...,
) -> Any: ...
def ctc_align(
    logits: Any,
    tokens: Any,
    *,
    blank: int,
    kind: Kind | None = None,
    lengths: Any = None,
    workers: int = 1,
) -> Transcript | list[Transcript]:
    """Return the likeliest single alignment that spells `tokens`.

    Among equally likely alignments, the one whose tokens come earliest wins.

    Args:
        logits: `[T, V]` scores, or a batch: `[B, T, V]`, or a list of `[T, V]`.
        tokens: The ids of the text, without blanks; for a batch, a list of them for each item.
        blank: The id of the blank; it may count from the end.
        kind: "logits" (assumed), "log_probs" or "probs".
        lengths: For a padded batch, how many frames of each item count.
        workers: Threads that share a batch; -1 for all cores.

    Returns:
        A `Transcript` with `confidences`, scored by that alignment, or for a batch a list of them.

    Raises:
        NoPathError: There are too few frames, or every alignment has probability 0.
    """
    targets = check_alignment(logits, tokens, blank, kind, lengths)
    return solve_batch(targets.scores, workers, lambda: CtcAligner(targets, Transcript))
