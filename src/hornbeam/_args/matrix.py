"""Checks for the searches over scores known in advance."""

from typing import Any, Literal, NamedTuple

from hornbeam._args.scalars import MAX_BEAM, MAX_TOKENS, brief, integer, number, one_of
from hornbeam._args.scores import Scores, sequences

LengthNorm = Literal["gnmt", "power"]

FLOOR = 1e-12
MAX_SEQUENCES = 10**8
MAX_ALPHA = 32  # keeps the norm of the longest sequence finite


class Scoring(NamedTuple):
    """How a hypothesis is scored."""

    alpha: float
    lambda_cov: float
    length_norm: str


def check_scoring(alpha: Any, lambda_cov: Any, length_norm: Any) -> Scoring:
    return Scoring(
        number("alpha", alpha, -MAX_ALPHA, MAX_ALPHA),
        number("lambda_cov", lambda_cov),
        one_of("length_norm", length_norm, ("gnmt", "power")),
    )


def check_matrix(probs: Any, k: Any, kind: Any, lengths: Any) -> tuple[Scores, int]:
    scores = sequences("probs", probs, kind, "probs", lengths)
    return scores, check_width(scores, k)


def sequence_count(length: int, width: int) -> int:
    """`width**length`, or some number past every limit."""
    return int(width ** min(length, 64))


def check_width(scores: Scores, asked: Any, name: str = "k") -> int:
    """Return a width of beam, cut down if it is huge to the number of sequences that there are."""
    k = integer(name, asked, 1)
    if k <= MAX_BEAM and k * sum(scores.lengths) <= MAX_TOKENS:
        return k
    widest = 1
    for length, width in scores.shapes():
        held = min(k, sequence_count(length, width))
        check_beam_size(name, held, length, asked=k)
        widest = max(widest, held)
    return widest


def check_beam_size(name: str, held: int, length: int, *, asked: int) -> None:
    if held > MAX_BEAM:
        raise ValueError(f"{name}={brief(asked)} is past the limit of {MAX_BEAM:,} hypotheses")
    if held * length > MAX_TOKENS:
        each = f" for each of {held:,} hypotheses ({name})" if held > 1 else ""
        raise ValueError(f"{length:,} rows{each} are past the limit of {MAX_TOKENS:,} in all")


def check_search_space(scores: Scores) -> None:
    for length, width in scores.shapes():
        if sequence_count(length, width) > MAX_SEQUENCES:
            raise ValueError(
                f"exhaustive search over {width}**{length} sequences is past the limit of 10**8; "
                "use beam_search"
            )
