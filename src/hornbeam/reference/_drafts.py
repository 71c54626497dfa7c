"""Hypotheses as plain lists, with penalties and stopping worked out afresh from them each step."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hornbeam._args.arrays import Array, Floats, Integers, as_float64
from hornbeam._args.scores import Scores
from hornbeam._choices import Choices
from hornbeam._results import Completion, FinishReason, Step
from hornbeam._stepwise.settings import Plan
from hornbeam.reference._rows import read
from hornbeam.reference._text import cut


class Draft(NamedTuple):
    prompt: int
    row: int  # of the next logits
    tokens: list[int]
    log_probs: list[float]
    total: float = 0.0
    score: float = 0.0
    reason: FinishReason | None = None

    def extended(self, token: int, log_prob: float, total: float, score: float) -> "Draft":
        tokens, log_probs = [*self.tokens, int(token)], [*self.log_probs, float(log_prob)]
        return Draft(self.prompt, self.row, tokens, log_probs, float(total), float(score))


def next_choices(choices: Choices, tokens: list[int]) -> Array:
    span = slice(*choices._first_child[:2])
    for token in tokens:
        node = span.start + choices._tokens[span].searchsorted(token)
        span = slice(*choices._first_child[node : node + 2])
    return choices._tokens[span]


def read_row(plan: Plan, scores: Scores, draft: Draft) -> Floats:
    """A draft's row. With choices, values that cannot matter are not checked."""
    if plan.choices is None or scores.kind == "logits":
        return read(scores, 0, range(draft.row, draft.row + 1)).ravel()
    tokens = next_choices(plan.choices, draft.tokens)
    values = np.zeros(scores.width)
    values[tokens] = as_float64(scores.items[0][draft.row, tokens])
    for token in np.flatnonzero(~scores.is_valid(values))[:1]:
        scores.reject(0, draft.row, int(token))
    return values


def uses(draft: Draft, width: int) -> Integers:
    return np.bincount(np.array(draft.tokens, np.int64), minlength=width)


def penalised(plan: Plan, draft: Draft, values: Floats, allowed: Array | None) -> Floats:
    rules, values = plan.penalties, values.copy()
    seen = np.array(plan.prompts[draft.prompt] + draft.tokens, np.int64)
    if rules.bias:
        values[list(rules.bias)] += list(rules.bias.values())
    if rules.repetition != 1:
        old = values[seen]
        values[seen] = np.where(old < 0, old * rules.repetition, old / rules.repetition)
    if rules.frequency or rules.presence:
        counts = uses(draft, len(values))
        values -= rules.frequency * counts + rules.presence * (counts > 0)
    if 0 < (n := rules.no_repeat_ngram) <= len(seen):
        grams = sliding_window_view(seen, n)
        values[grams[(grams[:, :-1] == seen[len(seen) - n + 1 :]).all(axis=1), -1]] = -np.inf
    if len(draft.tokens) < plan.stop.min_tokens:
        values[list(plan.stop.eos)] = -np.inf
    if plan.choices is not None:
        values[~np.isin(np.arange(len(values)), next_choices(plan.choices, draft.tokens))] = -np.inf
    if allowed is not None:
        bits = np.unpackbits(allowed[draft.row], count=len(values), bitorder="little")
        values[bits == 0] = -np.inf
    return values


def spelled(plan: Plan, draft: Draft, count: int) -> bytes:
    """The bytes of the first `count` tokens."""
    if plan.vocabulary is None:
        return b""
    return plan.vocabulary._spell(draft.tokens[:count], plan.prompt_has_text[draft.prompt])[0]


def overspent(plan: Plan, draft: Draft) -> bool:
    budget, costs = plan.stop.budget, plan.stop.costs
    if budget is None or costs is None or not draft.tokens:
        return False
    return bool(costs[draft.tokens].cumsum()[-1] > budget)


def judged(plan: Plan, draft: Draft) -> Draft:
    """The draft, with the reason why its last token ends it if that does."""
    stop, tokens = plan.stop, draft.tokens
    reasons: dict[FinishReason, bool] = {
        "eos": tokens[-1] in stop.eos,
        "stop": bool(stop.strings and cut(spelled(plan, draft, len(tokens)), stop.strings)[1]),
        "budget": overspent(plan, draft),
        "choice": plan.choices is not None and not next_choices(plan.choices, tokens).size,
        "length": len(tokens) == stop.max_tokens,
    }
    return draft._replace(reason=next((name for name, holds in reasons.items() if holds), None))


def completion(plan: Plan, draft: Draft) -> Completion:
    text = stop_string = None
    if plan.vocabulary is not None:
        whole = spelled(plan, draft, len(draft.tokens) - (draft.reason == "eos"))
        kept, stop_string = cut(whole, plan.stop.strings)
        if overspent(plan, draft):
            kept = kept[: len(spelled(plan, draft, len(draft.tokens) - 1))]
        text = kept.decode(errors="replace")
    tokens, log_probs = list(draft.tokens), list(draft.log_probs)
    return Completion(tokens, draft.score, log_probs, draft.reason, text, stop_string)


def step_to(live: list[Draft], rows_before: int) -> Step | None:
    """The step whose rows are these drafts, which still name the rows of their parents."""
    if not live:
        return None
    parents = [draft.row for draft in live]
    return Step(
        np.array([draft.tokens[-1] for draft in live], np.int64),
        np.array(parents, np.int64),
        np.array([draft.prompt for draft in live], np.int64),
        np.array([draft.score for draft in live]),
        parents != list(range(rows_before)),
    )
