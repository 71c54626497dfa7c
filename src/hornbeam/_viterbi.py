"""The best paths through a hidden Markov model or a linear-chain CRF."""

from typing import Any, overload

from hornbeam._args.chain import check_chain
from hornbeam._args.scores import Batch, Kind, Matrix
from hornbeam._core.viterbi.best_path import Viterbi
from hornbeam._core.viterbi.n_best import NBest
from hornbeam._core.viterbi.transitions import Transitions
from hornbeam._results import Hypothesis
from hornbeam._workers import solve_batch


@overload
def viterbi(
    emissions: Matrix,
    transitions: Any,
    start: Any = ...,
    end: Any = ...,
    *,
    kind: Kind | None = ...,
    lengths: None = ...,
    mask: Any = ...,
    workers: int = ...,
) -> Hypothesis: ...
@overload
def viterbi(
    emissions: Batch,
    transitions: Any,
    start: Any = ...,
    end: Any = ...,
    *,
    kind: Kind | None = ...,
    lengths: Any = ...,
    mask: Any = ...,
    workers: int = ...,
) -> list[Hypothesis]: ...
@overload
def viterbi(
    emissions: object,
    transitions: Any,
    start: Any = ...,
    end: Any = ...,
    *,
    kind: Kind | None = ...,
    lengths: Any = ...,
    mask: Any = ...,
    workers: int = ...,
) -> Any: ...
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
    """Return the path with the highest sum of start, emission, transition and end scores.

    Among equal paths the lower state wins, from the last position backwards.

    Args:
        emissions: `[T, S]` scores, or a batch: `[B, T, S]`, or a list of `[T, S]`.
        transitions: `[S, S]`, from the row's state to the column's; -inf forbids.
        start: `[S]`, for the first state.
        end: `[S]`, for the last state.
        kind: "log_probs" (assumed; any additive scores), "probs" for all four arrays, or "logits"
            for the emissions only.
        lengths: For a padded batch, how many positions of each item count.
        mask: For each position, whether it counts. Those that do not get no entry in the path.
        workers: Threads that share a batch; -1 for all cores.

    Returns:
        A `Hypothesis`, or for a batch a list of them.

    Raises:
        NoPathError: Every path is impossible.
    """
    scores, model, _ = check_chain(emissions, transitions, start, end, 1, kind, lengths, mask)
    chain = Transitions(*model)
    return solve_batch(scores, workers, lambda: Viterbi(scores, chain, Hypothesis))


@overload
def viterbi_nbest(
    emissions: Matrix,
    transitions: Any,
    start: Any = ...,
    end: Any = ...,
    *,
    n: int,
    kind: Kind | None = ...,
    lengths: None = ...,
    mask: Any = ...,
    workers: int = ...,
) -> list[Hypothesis]: ...
@overload
def viterbi_nbest(
    emissions: Batch,
    transitions: Any,
    start: Any = ...,
    end: Any = ...,
    *,
    n: int,
    kind: Kind | None = ...,
    lengths: Any = ...,
    mask: Any = ...,
    workers: int = ...,
) -> list[list[Hypothesis]]: ...
@overload
def viterbi_nbest(
    emissions: object,
    transitions: Any,
    start: Any = ...,
    end: Any = ...,
    *,
    n: int,
    kind: Kind | None = ...,
    lengths: Any = ...,
    mask: Any = ...,
    workers: int = ...,
) -> Any: ...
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
    """Return the `n` best paths, best first; fewer, or none, if fewer are possible.

    The other arguments are those of `viterbi`.

    Returns:
        A list of `Hypothesis`, or for a batch one such list for each item.
    """
    scores, model, n = check_chain(emissions, transitions, start, end, n, kind, lengths, mask)
    chain = Transitions(*model)
    return solve_batch(scores, workers, lambda: NBest(scores, chain, Hypothesis, n))
