"""What one run on one case produced."""

import re
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from hornbeam import Completion
from hornbeam._args.scalars import brief, integer
from hornbeam._frozen import FrozenDict
from hornbeam._stored import stored
from hornbeam.report._checks import amount, flag, index_of, iterate
from hornbeam.report._metrics import check_metrics

# Closing quotes and brackets stay with their sentence. The CJK stops need no space after them.
_SENTENCE_END = re.compile(r"""([.!?…]["')\]\u2019\u201d]*(?=\s)|[。\uff01\uff1f]+[」』]*|\n)""")
_LIST_NUMBER = re.compile(r"^[ \t]*\d{1,3}[.)](?=[ \t])", re.MULTILINE)


def repetition_rate(units: Iterable[Hashable]) -> float:
    """Return the share of units that repeat an earlier one: 1 - distinct / total, or 0 if empty."""
    return _rate_of(_check_units(units))


def _rate_of(units: tuple[Hashable, ...]) -> float:
    return 1 - len(set(units)) / len(units) if units else 0.0


@stored
@dataclass(frozen=True, slots=True, init=False)
class Outcome:
    """What `compare` needs to know of one output.

    Attributes:
        units: The sentences, tokens or n-grams whose repeats count.
        truncated: A limit cut the output off.
        stopped: A stop string ended it. If it is also not usable, it was cut early.
        usable: It passes your own test.
        input_tokens: Tokens that the model read.
        output_tokens: Tokens that it wrote.
        calls: Requests that it took.
        metrics: Numbers of your own, by name, such as `{"chrf": 0.61}`. A report gives their means.
            All outcomes of a comparison must have the same names.
    """

    units: tuple[Hashable, ...]
    truncated: bool
    stopped: bool
    usable: bool
    input_tokens: float
    output_tokens: float
    calls: float
    metrics: Mapping[str, float] = field(default_factory=FrozenDict, hash=False)

    def __init__(
        self,
        units: Iterable[Hashable],
        *,
        truncated: bool = False,
        stopped: bool = False,
        usable: bool = True,
        input_tokens: float = 0,
        output_tokens: float = 0,
        calls: float = 1,
        metrics: Mapping[str, float] | None = None,
    ) -> None:
        put = object.__setattr__
        put(self, "units", _check_units(units))
        put(self, "truncated", flag("truncated", truncated))
        put(self, "stopped", flag("stopped", stopped))
        put(self, "usable", flag("usable", usable))
        put(self, "input_tokens", amount("input_tokens", input_tokens))
        put(self, "output_tokens", amount("output_tokens", output_tokens))
        put(self, "calls", amount("calls", calls))
        put(self, "metrics", check_metrics({} if metrics is None else metrics))

    def _numbers(self, own_names: list[str]) -> list[float]:
        """The built-in metrics in their order, then the caller's."""
        if self.metrics.keys() != set(own_names):
            raise ValueError(
                f"all outcomes must have the same metrics: this one has {list(self.metrics)}, "
                f"but earlier ones had {own_names}"
            )
        return [
            _rate_of(self.units),
            self.truncated,
            self.stopped and not self.usable,
            self.usable,
            self.input_tokens,
            self.output_tokens,
            self.calls,
            *(self.metrics[name] for name in own_names),
        ]

    @classmethod
    def from_completion(
        cls,
        completion: Completion,
        *,
        by: Literal["tokens", "ngrams", "sentences"] = "tokens",
        n: int | None = None,
        usable: Callable[[Completion], object] | None = None,
        input_tokens: float = 0,
        calls: float = 1,
        metrics: Mapping[str, float] | None = None,
    ) -> Self:
        """Measure a decoder's output.

        It is stopped if a stop string ended it, and truncated if it was cut off in any other way:
        by `max_tokens`, the budget, a dead end or `cancel`. All its tokens count as output.

        Args:
            completion: One finished output, such as `decoder.results()[0][0]`.
            by: The units. "sentences" are read off the text. "tokens" and "ngrams" of tokens leave
                out a last token that is an end token or completes a stop string.
            n: The size of an n-gram; 3 by default.
            usable: Your yes-or-no test of the completion. Without one, every output is usable.
            input_tokens: The length of the prompt, which a completion does not know.
            calls: Requests that it took.
            metrics: Numbers of your own, by name.
        """
        if not isinstance(completion, Completion):
            raise TypeError(
                f"completion must be one Completion, as in results()[0][0], got {brief(completion)}"
            )
        if (reason := completion.finish_reason) is None:
            raise ValueError("this completion has not finished; run its decoder to the end")
        if usable is not None and not callable(usable):
            raise TypeError(f"usable must be a function of the completion, got {brief(usable)}")
        return cls(
            _split(completion, by, n),
            truncated=reason not in ("eos", "choice", "stop"),
            stopped=reason == "stop",
            usable=usable is None or _verdict(usable(completion)),
            input_tokens=input_tokens,
            output_tokens=len(completion.tokens),
            calls=calls,
            metrics=metrics,
        )


def _verdict(answer: object) -> bool:
    """Text or a match counts as in an `if`. A score, or a test not yet run, would always pass."""
    is_number = hasattr(answer, "__float__")
    is_unrun = callable(answer) or isinstance(answer, Iterator | Awaitable)
    return flag("the result of usable", answer) if is_number or is_unrun else bool(answer)


def _split(completion: Completion, by: str, n: int | None) -> Iterable[Hashable]:
    index_of("unit", by, ("tokens", "ngrams", "sentences"))
    if n is not None and by != "ngrams":
        raise ValueError(f"n goes with by='ngrams', but by is {by!r}")
    n = 3 if n is None else integer("n", n, 1)
    if by == "sentences":
        if completion.text is None:
            raise ValueError("by='sentences' needs text; give the decoder a vocabulary")
        lines = _SENTENCE_END.sub("\\1\n", _LIST_NUMBER.sub("", completion.text)).split("\n")
        return [" ".join(words) for line in lines if (words := line.split())]
    tokens = completion.tokens[: -1 if completion.finish_reason in ("eos", "stop") else None]
    if by == "tokens":
        return tokens
    return [tuple(tokens[start : start + n]) for start in range(len(tokens) - n + 1)]


def _check_units(units: Iterable[Any]) -> tuple[Hashable, ...]:
    # The elements of a tensor hash by identity, so they would never count as repeats.
    found = tuple(u.tolist() if hasattr(u, "tolist") else u for u in iterate("units", units))
    try:
        hash(found)
    except TypeError as error:
        raise TypeError(f"units must be hashable, such as strings or tuples: {error}") from None
    return found
