"""Hypotheses as plain lists, with penalties and stopping worked out afresh from them each step."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hornbeam._args.arrays import Array, Floats, Integers, as_float64
from hornbeam._args.scores import Scores
from hornbeam._choices import Choices
from hornbeam._results import Completion, FinishReason, Step
from hornbeam._stepwise.settings import Settings
from hornbeam.reference._rows import read
from hornbeam.reference._text import cut, decoded


class Output(NamedTuple):
    prompt: int
    row: int  # of the next logits
    tokens: list[int]
    log_probs: list[float]
    total: float = 0.0
    score: float = 0.0
    reason: FinishReason | None = None
    top_log_probs: tuple[dict[int, float], ...] = ()

    def extended(
        self, token: int, log_prob: float, total: float, score: float, likeliest: dict[int, float]
    ) -> "Output":
        return self._replace(
            tokens=[*self.tokens, int(token)],
            log_probs=[*self.log_probs, float(log_prob)],
            total=float(total),
            score=float(score),
            top_log_probs=(*self.top_log_probs, likeliest),
        )


def next_choices(choices: Choices, tokens: list[int]) -> Array:
    span = slice(*choices._first_child[:2])
    for token in tokens:
        node = span.start + choices._tokens[span].searchsorted(token)
        span = slice(*choices._first_child[node : node + 2])
    return choices._tokens[span]


def read_row(settings: Settings, scores: Scores, output: Output) -> Floats:
    """An output's row. With choices, values that cannot matter are not checked."""
    rules = settings.rules[output.prompt]
    if rules.choices is None or scores.kind == "logits" or settings.top_log_probs or rules.require:
        return read(scores, 0, range(output.row, output.row + 1)).ravel()
    tokens = next_choices(rules.choices, output.tokens)
    values = np.zeros(scores.width)
    values[tokens] = as_float64(scores.items[0][output.row, tokens])
    if not (is_valid := scores.is_valid(values)).all():
        scores.reject(0, output.row, int(is_valid.argmin()))
    return values


def likeliest(settings: Settings, values: Floats, log_probs: Floats) -> dict[int, float]:
    """The `top_log_probs` of a row."""
    if not settings.top_log_probs:
        return {}
    best = np.argsort(-values, kind="stable")[: min(settings.top_log_probs, len(values))]
    return {int(token): float(log_probs[token]) for token in best if log_probs[token] > -np.inf}


def uses(output: Output, width: int) -> Integers:
    return np.bincount(np.array(output.tokens, np.int64), minlength=width)


def penalised(settings: Settings, output: Output, values: Floats, allowed: Array | None) -> Floats:
    stop, penalties, choices, _, _ = settings.rules[output.prompt]
    values = values.copy()
    seen = np.array(settings.prompts[output.prompt] + output.tokens, np.int64)
    if penalties.bias:
        values[list(penalties.bias)] += list(penalties.bias.values())
    if penalties.repetition != 1:
        old = values[seen]
        values[seen] = np.where(old < 0, old * penalties.repetition, old / penalties.repetition)
    if penalties.frequency or penalties.presence:
        counts = uses(output, len(values))
        values -= penalties.frequency * counts + penalties.presence * (counts > 0)
    if 0 < (n := penalties.no_repeat_ngram) <= len(seen):
        grams = sliding_window_view(seen, n)
        values[grams[(grams[:, :-1] == seen[len(seen) - n + 1 :]).all(axis=1), -1]] = -np.inf
    if len(output.tokens) < stop.min_tokens:
        values[list(stop.eos)] = -np.inf
    if choices is not None:
        values[~np.isin(np.arange(len(values)), next_choices(choices, output.tokens))] = -np.inf
    if allowed is not None:
        bits = np.unpackbits(allowed[output.row], count=len(values), bitorder="little")
        values[bits == 0] = -np.inf
    return values


def spelled(settings: Settings, output: Output, count: int) -> bytes:
    """The bytes of the first `count` tokens."""
    if settings.vocabulary is None:
        return b""
    return settings.vocabulary._spell(
        output.tokens[:count], settings.prompt_has_text[output.prompt]
    )[0]


def overspent(settings: Settings, output: Output) -> bool:
    stop = settings.rules[output.prompt].stop
    budget, costs = stop.budget, stop.costs
    if budget is None or costs is None or not output.tokens:
        return False
    return bool(costs[output.tokens].cumsum()[-1] > budget)


def judged(settings: Settings, output: Output) -> Output:
    """The output, with the reason why its last token ends it if that does."""
    (stop, _, choices, _, stop_tokens), tokens = settings.rules[output.prompt], output.tokens
    reasons: dict[FinishReason, bool] = {
        "eos": tokens[-1] in stop.eos,
        "stop": tokens[-1] in stop_tokens
        or bool(stop.strings and cut(spelled(settings, output, len(tokens)), stop.strings)[1]),
        "budget": overspent(settings, output),
        "choice": choices is not None and not next_choices(choices, tokens).size,
        "length": len(tokens) == stop.max_tokens,
    }
    return output._replace(reason=next((name for name, holds in reasons.items() if holds), None))


def completion(settings: Settings, output: Output) -> Completion:
    text = stop_string = None
    if settings.vocabulary is not None:
        whole = spelled(settings, output, len(output.tokens) - (output.reason == "eos"))
        rules = settings.rules[output.prompt]
        kept, stop_string = cut(whole, rules.stop.strings)
        if output.reason == "stop":
            stop_string = stop_string or rules.stop_tokens[output.tokens[-1]]
        if overspent(settings, output):
            kept = kept[: len(spelled(settings, output, len(output.tokens) - 1))]
        text = decoded(settings.vocabulary, kept, final=True)
    tokens, log_probs = list(output.tokens), list(output.log_probs)
    tops = list(map(dict, output.top_log_probs)) if settings.top_log_probs else None
    return Completion(tokens, output.score, log_probs, output.reason, text, stop_string, tops)


def step_to(live: list[Output], rows_before: int) -> Step | None:
    """The step whose rows are these outputs, which still name the rows of their parents."""
    if not live:
        return None
    parents = [output.row for output in live]
    return Step(
        np.array([output.tokens[-1] for output in live], np.int64),
        np.array(parents, np.int64),
        np.array([output.prompt for output in live], np.int64),
        np.array([output.score for output in live]),
        parents != list(range(rows_before)),
    )
