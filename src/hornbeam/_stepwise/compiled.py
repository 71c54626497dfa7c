"""The core's engines, with their outcomes turned into completions, tokens and text."""

from functools import partial
from itertools import repeat

from hornbeam._core.stepwise.beam import BeamEngine
from hornbeam._core.stepwise.hypotheses import Hypotheses
from hornbeam._core.stepwise.sampler import SampleEngine
from hornbeam._results import Completion, FinishReason, Token
from hornbeam._stepwise.settings import BeamOptions, SampleOptions, Settings
from hornbeam._text import Place, Speller

# The score, the last node, the length, why it ended, and whether it broke the budget.
Outcome = tuple[float, int, int, FinishReason | None, bool]
TextMark = tuple[int, int, Place]  # the tokens that have been read, and the characters given out


class CompiledBeams:
    def __init__(self, settings: Settings, options: BeamOptions) -> None:
        self._settings, self._options = settings, options
        text_of = partial(_text_of, settings) if options.distinct else None
        self._core = BeamEngine(settings, options, text_of)
        self.step, self.cancel = self._core.step, self._core.cancel

    def completions(self, prompt: int) -> list[Completion]:
        complete = partial(_completion, self._settings, self._core.hypotheses, prompt)
        found = list(map(complete, self._core.outcomes(prompt)))
        return found if self._options.groups == 1 else self._merge_groups(found)

    def _merge_groups(self, found: list[Completion]) -> list[Completion]:
        """Each once, no more finished than `n_best`, and dead ends only for want of others."""
        merged: dict[object, Completion] = {}
        room = self._options.n_best
        for each in [each for each in found if each.finish_reason != "dead_end"] or found:
            has_ended = each.finish_reason is not None
            key = each.text if has_ended and self._options.distinct else tuple(each.tokens)
            if key not in merged and (room or not has_ended):
                merged[key] = each
                room -= has_ended
        return list(merged.values())


class CompiledSamples:
    def __init__(self, settings: Settings, options: SampleOptions) -> None:
        self._settings, self._n = settings, options.n
        self._core = SampleEngine(settings, options)
        self.step, self.cancel = self._core.step, self._core.cancel

    def completions(self, prompt: int) -> list[Completion]:
        complete = partial(_completion, self._settings, self._core.hypotheses, prompt)
        places = range(prompt * self._n, (prompt + 1) * self._n)
        return [complete(self._core.outcome(place)) for place in places]

    def tokens_after(self, place: int, mark: int | None) -> tuple[list[Token], int | None]:
        _, node, length, reason, _ = self._core.outcome(place)
        ids = self._core.hypotheses.tail(node, length - (mark or 0))
        log_probs, likeliest = self._core.hypotheses.tail_log_probs(node, len(ids))
        return list(
            map(Token, ids, log_probs, likeliest or repeat(None))
        ), None if reason else length

    def text_after(self, place: int, mark: TextMark | None) -> tuple[str, TextMark | None]:
        prompt, hypotheses = place // self._n, self._core.hypotheses
        _, node, length, reason, _ = outcome = self._core.outcome(place)
        tokens, characters, at = mark or (0, 0, Place(self._settings.prompt_has_text[prompt]))
        if reason is not None:
            return _text_of(self._settings, hypotheses, prompt, outcome)[characters:], None
        speller = _speller(self._settings, prompt)
        text, at = speller.read(at, hypotheses.tail(node, length - tokens))
        return text, (length, characters + len(text), at)


def _completion(
    settings: Settings, hypotheses: Hypotheses, prompt: int, outcome: Outcome
) -> Completion:
    score, node, length, reason, _ = outcome
    tokens, text, stop_string = hypotheses.tail(node, length), None, None
    if settings.vocabulary is not None:
        text, stop_string = _spell(settings, prompt, tokens, outcome)
    log_probs, likeliest = hypotheses.tail_log_probs(node, length)
    return Completion(tokens, score, log_probs, reason, text, stop_string, likeliest)


def _text_of(settings: Settings, hypotheses: Hypotheses, prompt: int, outcome: Outcome) -> str:
    return _spell(settings, prompt, hypotheses.tail(*outcome[1:3]), outcome)[0]


def _spell(
    settings: Settings, prompt: int, tokens: list[int], outcome: Outcome
) -> tuple[str, str | None]:
    """The text of an output, and the stop string that ended it."""
    *_, reason, overspent = outcome
    speller, start = _speller(settings, prompt), Place(settings.prompt_has_text[prompt])
    text, end = speller.read(start, tokens[:-1] if reason == "eos" else tokens, final=True)
    if overspent and reason != "eos":
        # On a tie the first has fewer bytes: it ends in part of the other's last character.
        text = min(speller.read(start, tokens[:-1], final=True)[0], text, key=len)
    return text, end.stop_string


def _speller(settings: Settings, prompt: int) -> Speller:
    assert settings.vocabulary is not None
    rules = settings.rules[prompt]
    return Speller(settings.vocabulary, rules.stop, rules.stop_tokens)
