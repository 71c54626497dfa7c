"""What a step-wise decoder is made with, once it has been checked."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from hornbeam._args.arrays import as_integers
from hornbeam._args.matrix import Scoring
from hornbeam._args.sampling import Filters
from hornbeam._args.scalars import brief, instance, integer, is_single, listed, one_of, thread_count
from hornbeam._args.scores import KINDS
from hornbeam._choices import Choices
from hornbeam._options import Penalties, Stop
from hornbeam._required import Required
from hornbeam._text import stop_tokens
from hornbeam._vocabulary import Vocabulary

T = TypeVar("T")
ForEachPrompt: TypeAlias = T | Sequence[T]

MAX_OUTPUTS = 2**24  # samples, or groups of beams, of all prompts together

_NO_PENALTIES = Penalties()
_TYPES = {"stop": Stop, "penalties": Penalties, "choices": Choices, "require": Required}


class Rules(NamedTuple):
    """What applies to one prompt. Prompts that were given the same options share one."""

    stop: Stop
    penalties: Penalties
    choices: Choices | None
    require: Required | None
    stop_tokens: dict[int, str]  # special tokens, by id, whose names are stop strings


class Settings(NamedTuple):
    """What both decoders have."""

    prompts: list[list[int]]
    prompt_has_text: list[bool]
    rules: list[Rules]
    vocabulary: Vocabulary | None
    top_log_probs: int
    kind: str | None
    workers: int


class BeamOptions(NamedTuple):
    k: int
    n_best: int
    scoring: Scoring
    early_stopping: str
    groups: int
    diversity: float
    distinct: bool


class SampleOptions(NamedTuple):
    n: int
    filters: list[Filters]
    seeds: list[tuple[int, int]]


def check_settings(
    prompts: Any, *, vocabulary: Any, top_log_probs: Any, kind: Any, workers: Any, **rules: Any
) -> Settings:
    """`rules` has `stop`, `penalties`, `choices` and perhaps `require`."""
    prompts = [_prompt(index, prompt) for index, prompt in enumerate(listed("prompts", prompts))]
    if vocabulary is not None:
        instance("vocabulary", vocabulary, Vocabulary)
    return Settings(
        prompts,
        [vocabulary is not None and vocabulary._has_text(prompt) for prompt in prompts],
        _rules_of_each(len(prompts), vocabulary, rules),
        vocabulary,
        integer("top_log_probs", top_log_probs, 0),
        None if kind is None else one_of("kind", kind, KINDS),
        thread_count(workers),
    )


def _prompt(index: int, prompt: Any) -> list[int]:
    if is_single(prompt):
        raise TypeError(
            f"prompts must be a list of token lists, but prompts[{index}] is {brief(prompt)}; "
            "for one prompt pass [tokens]"
        )
    return as_integers(f"prompts[{index}]", prompt).tolist()  # type: ignore[no-any-return]


def _rules_of_each(count: int, vocabulary: Vocabulary | None, given: dict[str, Any]) -> list[Rules]:
    lists = {name: value for name, value in given.items() if isinstance(value, list | tuple)}
    if not lists:
        return [_rules(vocabulary, **given)] * count
    for name, values in lists.items():
        if any(isinstance(value, int | str | list | tuple) for value in values):
            raise TypeError(
                f"{name} must be a {_TYPES[name].__name__}, or a list with one for each prompt; "
                f"got {brief(values)}"
            )
        if len(values) != count:
            raise ValueError(f"{name} has {len(values)} entries for {count} prompts")
    made: dict[tuple[int, ...], Rules] = {}
    rules = []
    for index, own in enumerate(zip(*lists.values(), strict=True)):
        if (key := tuple(map(id, own))) not in made:
            try:
                made[key] = _rules(vocabulary, **given | dict(zip(lists, own, strict=True)))
            except (TypeError, ValueError) as error:
                raise type(error)(f"for prompts[{index}], {error}") from None
        rules.append(made[key])
    return rules


def _rules(
    vocabulary: Vocabulary | None, stop: Any, penalties: Any, choices: Any, require: Any = None
) -> Rules:
    instance("stop", stop, Stop)
    if choices is not None and stop.max_tokens < instance("choices", choices, Choices)._longest:
        raise ValueError(
            f"max_tokens is {stop.max_tokens}, but the longest choice has {choices._longest} tokens"
        )
    if require is not None:
        _check_phrases(instance("require", require, Required), stop)
    if stop.strings and vocabulary is None:
        raise ValueError("stop strings need a vocabulary; pass vocabulary=")
    return Rules(
        stop,
        _NO_PENALTIES if penalties is None else instance("penalties", penalties, Penalties),
        choices,
        require if require is not None and require.phrases else None,
        {} if vocabulary is None else stop_tokens(vocabulary, stop.strings),
    )


def _check_phrases(require: Required, stop: Stop) -> None:
    for index, alternatives in enumerate(require.phrases):
        if ends := set(stop.eos).intersection(token for each in alternatives for token in each):
            raise ValueError(
                f"required phrase {index} holds the eos token {min(ends)}, which would end the "
                "output; encode phrases without special tokens (add_special_tokens=False)"
            )
        if (size := min(map(len, alternatives))) > stop.max_tokens:
            raise ValueError(
                f"required phrase {index} has {size} tokens, but max_tokens is {stop.max_tokens}"
            )


def check_ids(settings: Settings, width: int) -> None:
    """Refuse a token that logits of this width have no score for."""
    for name, token in _highest_ids(settings):
        if token >= width:
            raise ValueError(f"{name} has the id {token}, out of range for logits of V={width}")
    for rules in settings.rules:
        if (costs := rules.stop.costs) is not None and len(costs) < width:
            raise ValueError(f"costs has {len(costs)} entries, but logits has V={width}")


def _highest_ids(settings: Settings) -> Iterator[tuple[str, int]]:
    for rules in {id(rules): rules for rules in settings.rules}.values():
        yield "eos", max(rules.stop.eos, default=0)
        yield "bias", max(rules.penalties.bias or (), default=0)
        if rules.choices is not None:
            yield "choices", rules.choices._highest_token
        if rules.require is not None:
            yield "require", max(max(each) for phrase in rules.require.phrases for each in phrase)
    for index, (prompt, rules) in enumerate(zip(settings.prompts, settings.rules, strict=True)):
        if rules.penalties._reads_prompt:  # otherwise it may hold ids that the model only reads
            yield f"prompts[{index}]", max(prompt, default=0)
