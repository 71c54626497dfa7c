"""Tags that mark spans: the rules for `viterbi`, and the spans in its path."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from hornbeam._args.arrays import Floats, as_integers
from hornbeam._args.labels import check_labels, remembered
from hornbeam._core.viterbi.spans import find_spans
from hornbeam._results import Hypothesis
from hornbeam._tag_schemes import (
    SERVICE,
    UNREADABLE,
    Tag,
    check_scheme,
    choose_scheme,
    read_tags,
    refuse_unreadable,
)

Labels = Sequence[str] | Mapping[Any, Any]

# In any scheme, neighbours of one type share a span if the first stays open and the second joins.
_STAYS_OPEN, _JOINS = "BIM", "IMEL"


@dataclass(frozen=True, slots=True)
class Span:
    """Positions `start` up to `end` (exclusive) of a path, and the type that they have."""

    label: str
    start: int
    end: int


def tag_constraints(labels: Labels, *, scheme: str | None = None) -> tuple[Floats, Floats, Floats]:
    """Return the `(transitions, start, end)` for `viterbi` that forbid ill-formed tags.

    Each score is 0 or -inf, so they can be added to those that a CRF has learned.

    Args:
        labels: In id order, or a model's `id2label`: "O", and such as "B-PER" and "I-PER". A
            service label, such as "[PAD]", is forbidden everywhere.
        scheme: "IOB1", "IOB2", "IOE1", "IOE2", "IO", "BIOES", "BILOU" or "BMES". By default it is
            read off the labels. Where they fit two, IOB2 or IOE2 is assumed.
    """
    scheme = check_scheme(scheme)
    tags = _read(labels, scheme)
    refuse_unreadable(tags)
    rules = choose_scheme(tags, scheme)
    _, roles, types = np.array(tags).T

    def among(letters: str) -> NDArray[np.bool_]:
        return np.isin(roles, list(letters))

    start, end = ~among(rules.needs_before + SERVICE), ~among(rules.needs_after + SERVICE)
    same_type = types[:, None] == types
    may_come = start | (same_type & among(rules.leads)[:, None] & among(rules.needs_before))
    may_go = end[:, None] | (same_type & among(rules.needs_after)[:, None] & among(rules.follows))
    return _as_scores(may_come & may_go), _as_scores(start), _as_scores(end)


def _read(labels: Labels, scheme: str | None) -> list[Tag]:
    names = check_labels(labels)
    while len(names) > 1 and not names[-1].strip():  # a file's blank lines; no tag is empty
        names.pop()
    return read_tags(names, scheme)


def _as_scores(allowed: NDArray[np.bool_]) -> Floats:
    return np.where(allowed, 0, -np.inf)


def tag_spans(tags: Sequence[int], labels: Labels, *, scheme: str | None = None) -> list[Span]:
    """Return the spans in a path of tag ids. A tag that cannot continue a span starts a new one.

    Args:
        tags: The path, such as `viterbi(...).tokens`.
        labels: As for `tag_constraints`. A service label is outside every span.
        scheme: As for `tag_constraints`. The labels must then fit it.
    """
    read, table = _span_table(labels, check_scheme(scheme))
    if type(tags) is list and (spans := find_spans(tags, table, Span)) is not None:
        return spans
    if isinstance(tags, Hypothesis):
        raise TypeError("tags must be a list of ids, got a Hypothesis; pass its .tokens")
    path = as_integers("tags", tags, len(read) - 1).tolist()
    refuse_unreadable([read[index] for index in set(path)])
    return cast(list[Span], find_spans(path, table, Span))


@remembered
def _span_table(labels: Any, scheme: str | None) -> tuple[list[Tag], tuple[Any, ...]]:
    tags = _read(labels, scheme)
    return tags, tuple(map(_entry, tags))


def _entry(tag: Tag) -> tuple[str | None, bool, bool] | None:
    if tag.role == UNREADABLE:
        return None
    label = None if tag.role in ("O", SERVICE) else sys.intern(tag.type)
    return label, tag.role in _JOINS, tag.role in _STAYS_OPEN
