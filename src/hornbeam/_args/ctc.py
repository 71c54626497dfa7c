"""Checks for CTC decoding."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from hornbeam._args.matrix import check_width
from hornbeam._args.scalars import MAX_VOCABULARY, instance, integer, members, number
from hornbeam._args.scores import Scores, sequences

DEFAULT_PRUNE = 8.0

Runs = tuple[list[int], list[int], list[int]]  # tokens, the frames where they start, their ends


class CtcOptions(NamedTuple):
    k: int
    n_best: int
    blank: int
    prune: float


class Weights(NamedTuple):
    """Of the terms in a text's score."""

    lm_weight: float
    word_bonus: float
    unknown_word: float
    unknown_letter: float
    boost: float


def check_ctc(
    logits: Any, k: Any, blank: Any, n_best: Any, prune: Any, kind: Any, lengths: Any
) -> tuple[Scores, CtcOptions]:
    scores = sequences("logits", logits, kind, "logits", lengths)
    blank = check_blank(blank)
    for _, width in scores.shapes():
        check_blank_fits(blank, width)
    held = check_width(scores, k)
    n_best = min(held, integer("n_best", n_best, 1, k))
    options = CtcOptions(held, n_best, blank, check_prune(prune))
    scores.refuse_probabilities()
    return scores, options


def check_blank(blank: Any) -> int:
    return integer("blank", blank, -MAX_VOCABULARY, MAX_VOCABULARY)


def check_blank_fits(blank: int, width: int) -> None:
    if width and not -width <= blank < width:
        raise ValueError(f"blank is {blank}, out of range for logits of {width} labels")


def check_prune(prune: Any) -> float:
    return math.inf if prune is None else number("prune", prune, 0, math.inf)


def check_one_width(scores: Scores) -> int:
    """Return how many columns the items have, or 0 if all are empty lists."""
    if narrower := {width for _, width in scores.shapes()} - {0, scores.width}:
        raise ValueError(
            f"logits has items of {min(narrower)} and of {scores.width} columns, but one set of "
            "labels must fit them all"
        )
    return scores.width


def check_texts(name: str, texts: Any) -> list[str]:
    """Admit any collection of words or phrases."""
    found = members(name, texts)
    if set(map(type, found)) <= {str}:
        return found
    return [str(instance(f"each entry of {name}", text, str)) for text in found]


def check_hotwords(hotwords: Any) -> tuple[str, ...]:
    if isinstance(hotwords, Mapping):
        raise TypeError("hotwords must be a list, not a mapping: all have the same boost")
    return (hotwords,) if isinstance(hotwords, str) else tuple(check_texts("hotwords", hotwords))
