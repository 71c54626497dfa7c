"""Checks of the names that a model gives its classes."""

import copy
from collections.abc import Callable, Collection, Iterable, KeysView, Mapping
from typing import Any, Concatenate, ParamSpec, TypeVar

from hornbeam._args.scalars import brief, listed

P = ParamSpec("P")
T = TypeVar("T")

BOM = "\ufeff"  # stays on the first line of a file that Windows saved

_REMEMBERED = 8
_COMPARABLE = frozenset((list, tuple, str, dict))
_DICT_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()))


def check_labels(labels: Any) -> list[str]:
    """Admit labels in id order, or a mapping from ids to labels or the other way round."""
    if isinstance(labels, Mapping):
        labels = _in_id_order(labels)
    elif isinstance(labels, _DICT_VIEWS):
        labels = _view_in_id_order(labels)
    names = listed("labels", labels)
    if not names:
        raise ValueError("labels is empty")
    if set(map(type, names)) != {str}:
        for index, label in enumerate(names):
            if not isinstance(label, str):
                raise TypeError(f"labels[{index}] must be text, got {brief(label)}")
        names = list(map(str, names))
    names[0] = names[0].removeprefix(BOM)
    return names


def _in_id_order(labels: Mapping[Any, Any]) -> list[Any]:
    key, first = next(iter(labels.items()), (None, None))
    if isinstance(first, Mapping):
        raise TypeError(
            "labels is nested, as a vocab.json with a set of labels for each language is; "
            f"pass one set, such as labels[{key!r}]"
        )
    inverted = not all(isinstance(value, str) for value in labels.values())
    try:
        return _by_id(labels.values(), labels) if inverted else _by_id(labels, labels.values())
    except KeyError as error:
        raise ValueError(
            f"labels must have every id from 0 on, but lacks {error.args[0]}"
        ) from None


def _view_in_id_order(view: Any) -> list[Any]:
    """A dict's keys or values come as they were inserted, so go by its ids, if it has them."""
    mapping = view.mapping
    ids = mapping.values() if isinstance(view, KeysView) else mapping.keys()
    try:
        return _by_id(ids, view)
    except KeyError:
        return list(view)


def _by_id(ids: Iterable[Any], labels: Collection[Any]) -> list[Any]:
    """Raise a KeyError for the first id from 0 on that is lacking."""
    by_id = dict(zip(map(str, ids), labels, strict=True))  # ids from JSON are text
    return [by_id[str(index)] for index in range(len(labels))]


def remembered(read: Callable[Concatenate[Any, P], T]) -> Callable[Concatenate[Any, P], T]:
    """Keep the last few results of `read(labels, *options)`, which callers must not change.

    Reading labels costs more than a search, and callers pass the same ones each time. They are
    recognised by comparing them with a copy, so a list that was changed since is read again.
    Options are compared too, and must be passed by position.
    """
    recent: tuple[tuple[Any, Any, T], ...] = ()  # replaced whole, so that threads need no lock

    def recall(labels: Any, *options: Any) -> T:
        nonlocal recent
        if type(labels) not in _COMPARABLE:
            labels = _comparable(labels)
        for known, known_options, result in recent:
            if known_options == options and known == labels:
                return result
        known = copy.copy(labels)
        result = read(known, *options)  # type: ignore[call-arg]
        recent = (known, options, result), *recent[: _REMEMBERED - 1]
        return result

    return recall  # type: ignore[return-value]


def _comparable(labels: Any) -> Any:
    """Turn an array or any other collection into a list; leave all else for `read` to judge."""
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        return labels
    return check_labels(labels.tolist() if hasattr(labels, "tolist") else labels)
