"""Step-wise sampling, one whole row at a time."""

from itertools import repeat

import numpy as np

from hornbeam._args.arrays import Array, Floats
from hornbeam._args.scores import Scores
from hornbeam._results import Completion, Step, Token
from hornbeam._stepwise import sampler
from hornbeam._stepwise.settings import SampleOptions, Settings
from hornbeam.reference._outputs import (
    Output,
    completion,
    judged,
    likeliest,
    penalised,
    read_row,
    spelled,
    step_to,
)
from hornbeam.reference._rows import log_probs
from hornbeam.reference._sampling import as_logits, draw, filtered
from hornbeam.reference._text import settled


def _uniform(state: int, *positions: int) -> float:
    """Each position picks a number from a SplitMix64 stream, which seeds the next stream."""
    for position in positions:
        state = (state + (position + 1) * 0x9E3779B97F4A7C15) % 2**64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        state ^= state >> 31
    return (state >> 11) / 2**53


class _Samples:
    def __init__(self, settings: Settings, options: SampleOptions) -> None:
        self._settings, self._options, self._steps = settings, options, 0
        self._last: Step | None = None
        prompts = range(len(settings.prompts))
        self._outputs = [Output(each, each, [], []) for each in prompts for _ in range(options.n)]

    def step(
        self, number: int, scores: Scores, allowed: Array | None, uniforms: Floats | None
    ) -> Step | None:
        if number < self._steps:
            return self._last
        outputs = list(self._outputs)
        for place, output in enumerate(outputs):
            if output.reason is not None:
                continue
            if uniforms is None:
                seed, position = self._options.seeds[output.prompt]
                uniform = _uniform(seed, 0, position, place % self._options.n, number)
            else:
                uniform = uniforms[output.row if number else place]
            with np.errstate(over="ignore"):
                outputs[place] = self._extend(output, scores, allowed, uniform)
        live = [place for place, output in enumerate(outputs) if output.reason is None]
        step = step_to([outputs[place] for place in live], scores.lengths[0])
        for row, place in enumerate(live):
            outputs[place] = outputs[place]._replace(row=row)
        self._outputs, self._last, self._steps = outputs, step, number + 1
        return step

    def _extend(
        self, output: Output, scores: Scores, allowed: Array | None, uniform: float
    ) -> Output:
        settings, filters = self._settings, self._options.filters
        values = read_row(settings, scores, output)
        logits = penalised(settings, output, as_logits(values, scores.kind), allowed)
        if logits.max() == -np.inf:
            return output._replace(reason="dead_end")
        token = draw(filtered(logits[None], [filters[output.prompt % len(filters)]]), [uniform])[0]
        own = log_probs(values, scores.kind)
        total, top = output.total + own[token], likeliest(settings, values, own)
        return judged(settings, output.extended(token, own[token], total, total, top))

    def _places(self, prompt: int) -> slice:
        return slice(prompt * self._options.n, (prompt + 1) * self._options.n)

    def cancel(self, prompt: int) -> None:
        outputs = self._outputs[self._places(prompt)]
        ended = [output._replace(reason=output.reason or "cancelled") for output in outputs]
        self._outputs[self._places(prompt)] = ended

    def completions(self, prompt: int) -> list[Completion]:
        return [completion(self._settings, each) for each in self._outputs[self._places(prompt)]]

    def text_after(self, place: int, mark: int | None) -> tuple[str, int | None]:
        settings, output = self._settings, self._outputs[place]
        if output.reason is not None or settings.vocabulary is None:
            return (completion(settings, output).text or "")[mark:], None
        strings = settings.rules[output.prompt].stop.strings
        text = settled(settings.vocabulary, spelled(settings, output, len(output.tokens)), strings)
        return text[mark:], len(text)

    def tokens_after(self, place: int, mark: int | None) -> tuple[list[Token], int | None]:
        found = completion(self._settings, self._outputs[place])
        tops = found.top_log_probs or repeat(None)
        tokens = list(map(Token, found.tokens, found.token_log_probs, tops))
        return tokens[mark:], None if found.finish_reason else len(tokens)


class Sampler(sampler.Sampler):
    """The twin of `hornbeam.Sampler`."""

    _make_engine = staticmethod(_Samples)
