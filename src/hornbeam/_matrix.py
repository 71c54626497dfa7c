"""Searches over scores known in advance."""

from typing import Any, overload

from hornbeam._args.matrix import FLOOR, LengthNorm, check_matrix, check_scoring, check_search_space
from hornbeam._args.scores import Batch, Kind, Matrix
from hornbeam._core.matrix.beam import MatrixBeam
from hornbeam._core.matrix.exhaustive import Exhaustive
from hornbeam._core.search.greedy import Greedy
from hornbeam._results import Hypothesis
from hornbeam._workers import solve_batch


@overload
def beam_search(
    probs: Matrix,
    k: int,
    alpha: float = ...,
    lambda_cov: float = ...,
    *,
    length_norm: LengthNorm = ...,
    kind: Kind | None = ...,
    lengths: None = ...,
    workers: int = ...,
) -> list[Hypothesis]: ...
@overload
def beam_search(
    probs: Batch,
    k: int,
    alpha: float = ...,
    lambda_cov: float = ...,
    *,
    length_norm: LengthNorm = ...,
    kind: Kind | None = ...,
    lengths: Any = ...,
    workers: int = ...,
) -> list[list[Hypothesis]]: ...
@overload
def beam_search(
    probs: object,
    k: int,
    alpha: float = ...,
    lambda_cov: float = ...,
    *,
    length_norm: LengthNorm = ...,
    kind: Kind | None = ...,
    lengths: Any = ...,
    workers: int = ...,
) -> Any: ...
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
    """Return the `k` best hypotheses that a beam of width `k` finds, best first.

    A hypothesis of L tokens scores `sum of log-probabilities / norm(L) - lambda_cov * repeats`,
    where `repeats` is the number of distinct tokens that it uses more than once. For the output of
    a CTC model use `ctc_beam_search` instead.

    Args:
        probs: `[T, V]` scores, or a batch: `[B, T, V]`, or a list of `[T, V]`.
        k: The width of the beam.
        alpha: The strength of the length norm.
        lambda_cov: The cost of each token that is repeated.
        length_norm: "gnmt" for `(5 + L)**alpha / 6**alpha`, or "power" for `L**alpha`.
        kind: "probs" (assumed, and floored at 1e-12), "log_probs" or "logits".
        lengths: For a padded batch, how many rows of each item count.
        workers: Threads that share a batch; -1 for all cores.

    Returns:
        A list of `Hypothesis`, or for a batch one such list for each item.
    """
    scoring = check_scoring(alpha, lambda_cov, length_norm)
    scores, k = check_matrix(probs, k, kind, lengths)
    return solve_batch(scores, workers, lambda: MatrixBeam(scores, Hypothesis, FLOOR, k, scoring))


@overload
def exhaustive(
    probs: Matrix,
    k: int = ...,
    alpha: float = ...,
    lambda_cov: float = ...,
    *,
    length_norm: LengthNorm = ...,
    kind: Kind | None = ...,
    lengths: None = ...,
    workers: int = ...,
) -> list[Hypothesis]: ...
@overload
def exhaustive(
    probs: Batch,
    k: int = ...,
    alpha: float = ...,
    lambda_cov: float = ...,
    *,
    length_norm: LengthNorm = ...,
    kind: Kind | None = ...,
    lengths: Any = ...,
    workers: int = ...,
) -> list[list[Hypothesis]]: ...
@overload
def exhaustive(
    probs: object,
    k: int = ...,
    alpha: float = ...,
    lambda_cov: float = ...,
    *,
    length_norm: LengthNorm = ...,
    kind: Kind | None = ...,
    lengths: Any = ...,
    workers: int = ...,
) -> Any: ...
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
    """Return the true `k` best hypotheses under the score of `beam_search`, with its arguments.

    Ties are in lexicographic order. More than 10**8 sequences are refused.
    """
    scoring = check_scoring(alpha, lambda_cov, length_norm)
    scores, k = check_matrix(probs, k, kind, lengths)
    check_search_space(scores)
    return solve_batch(scores, workers, lambda: Exhaustive(scores, Hypothesis, FLOOR, k, scoring))


@overload
def greedy(
    probs: Matrix, *, kind: Kind | None = ..., lengths: None = ..., workers: int = ...
) -> Hypothesis: ...
@overload
def greedy(
    probs: Batch, *, kind: Kind | None = ..., lengths: Any = ..., workers: int = ...
) -> list[Hypothesis]: ...
@overload
def greedy(
    probs: object, *, kind: Kind | None = ..., lengths: Any = ..., workers: int = ...
) -> Any: ...
def greedy(
    probs: Any, *, kind: Kind | None = None, lengths: Any = None, workers: int = 1
) -> Hypothesis | list[Hypothesis]:
    """Return each row's best token, scored by the plain sum of log-probabilities.

    The arguments are those of `beam_search`.

    Returns:
        A `Hypothesis`, or for a batch a list of them.

    Raises:
        NoPathError: A row has no possible token.
    """
    scores, _ = check_matrix(probs, 1, kind, lengths)
    return solve_batch(scores, workers, lambda: Greedy(scores, Hypothesis, FLOOR))
