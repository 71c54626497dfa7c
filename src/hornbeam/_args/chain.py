"""Checks for Viterbi."""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._args.arrays import Array, as_array, as_floats
from hornbeam._args.matrix import check_width
from hornbeam._args.scalars import listed
from hornbeam._args.scores import Scores, mistaken_for, sequences
from hornbeam._core.base.guard import is_stochastic

MAX_STATES = 2**14
MAX_CELLS = 2**30  # positions times states, in one item


class Model(NamedTuple):
    """The scores that all items share."""

    transitions: Scores
    start: Scores | None
    end: Scores | None


def check_chain(
    emissions: Any,
    transitions: Any,
    start: Any,
    end: Any,
    n: Any,
    kind: Any,
    lengths: Any,
    mask: Any,
) -> tuple[Scores, Model, int]:
    scores = sequences("emissions", emissions, kind, "log_probs", lengths)
    table = as_floats("transitions", transitions)
    if table.ndim != 2 or not 0 < len(table) == table.shape[1]:
        raise ValueError(f"transitions must have shape [S, S], got shape {table.shape}")
    states = len(table)
    if states > MAX_STATES:
        raise ValueError(f"transitions has {states:,} states, past the limit of {MAX_STATES:,}")
    for length, width in scores.shapes():
        if width not in (0, states):
            raise ValueError(f"emissions has {width} states, but transitions has {states}")
        if length * states > MAX_CELLS:
            raise ValueError(
                f"a table of {length:,} positions by {states:,} states is past the limit of "
                f"{MAX_CELLS:,} scores; decode the sequence in parts"
            )
    if mask is not None:
        scores.masks = _check_masks(scores, mask)
    n = check_width(scores, n, "n")
    scores.refuse_probabilities()
    if kind is None and (is_stochastic(table) or is_stochastic(table.T)):
        raise mistaken_for("transitions", "log_probs")
    kind = "probs" if kind == "probs" else "log_probs"
    edges = _check_edge("start", start, states, kind), _check_edge("end", end, states, kind)
    return scores, Model(Scores("transitions", [table], kind, "log_probs"), *edges), n


def _check_edge(name: str, value: Any, states: int, kind: str) -> Scores | None:
    if value is None:
        return None
    array = as_floats(name, value)
    if array.shape != (states,):
        raise ValueError(
            f"{name} must have shape {(states,)}, one for each state, got {array.shape}"
        )
    return Scores(name, [array[None]], kind, "log_probs")


def _check_masks(scores: Scores, mask: Any) -> Array | list[Array]:
    if not isinstance(scores.items, list):
        return _check_mask("mask", mask, scores.items.shape[:2])
    if not scores.batched:
        return [_check_mask("mask", mask, scores.items[0].shape[:1])]
    masks = listed("mask", mask)
    if len(masks) != len(scores.items):
        raise ValueError(f"mask has {len(masks)} entries for {len(scores.items)} items")
    return [
        _check_mask(f"mask[{i}]", masks[i], item.shape[:1]) for i, item in enumerate(scores.items)
    ]


def _check_mask(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    mask = as_array(name, value)
    if mask.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, one for each position, got {mask.shape}")
    if mask.dtype.kind not in "biuf" or (mask.dtype.kind != "b" and (mask != (mask > 0)).any()):
        raise TypeError(
            f"{name} must hold only True and False, or 1 and 0, got {mask.dtype} values"
        )
    return np.ascontiguousarray(mask != 0)
