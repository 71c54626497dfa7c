"""The numbers that are kept of each outcome."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from hornbeam._args.scalars import brief, number
from hornbeam._frozen import FrozenDict
from hornbeam.report._checks import plain


class Metric(NamedTuple):
    name: str
    heading: str
    is_mean: bool  # over the cases; otherwise their total


BUILT_IN = (
    Metric("repetition", "repetition", True),
    Metric("truncated", "truncated", False),
    Metric("early", "cut early", False),
    Metric("usable", "usable", True),
    Metric("input_tokens", "input tokens", False),
    Metric("output_tokens", "output tokens", False),
    Metric("calls", "calls", False),
)
_TAKEN = {"case", "setting", "seed"}.union(*((each.name, each.heading) for each in BUILT_IN))


def check_metrics(metrics: Any) -> FrozenDict[str, float]:
    if not isinstance(metrics, Mapping):
        raise TypeError(f"metrics must map names to numbers, got {brief(metrics)}")
    return FrozenDict({_check_name(name): _check_value(name, metrics[name]) for name in metrics})


def _check_name(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a name in metrics must be text, got {brief(name)}")
    if not name:
        raise ValueError("a name in metrics is empty")
    if name in _TAKEN:
        raise ValueError(
            f"{name!r} is a built-in column of a report; give your metric another name"
        )
    return str(name)


def _check_value(name: str, value: Any) -> float:
    """A yes or no counts as 1 or 0, so that its mean is a share."""
    value = plain(value)
    return float(value) if isinstance(value, bool) else number(f"metrics[{name!r}]", value)
