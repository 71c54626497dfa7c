"""Step-wise sampling, one whole row at a time."""

import numpy as np

from hornbeam._args.arrays import Array, Floats
from hornbeam._args.scores import Scores
from hornbeam._results import Completion, Step
from hornbeam._stepwise.protocol import SampleDecoder
from hornbeam._vocabulary import Vocabulary
from hornbeam.reference._drafts import (
    Draft,
    completion,
    judged,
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


class Sampler(SampleDecoder):
    """The twin of `hornbeam.Sampler`."""

    def _start(self) -> None:
        n = self._options.n
        self._drafts = [
            Draft(prompt, prompt, [], []) for prompt in range(self._rows) for _ in range(n)
        ]
        self._sent = [0] * len(self._drafts)

    def _advance(
        self, scores: Scores, allowed: Array | None, uniforms: Floats | None
    ) -> Step | None:
        drafts = list(self._drafts)
        for place, draft in enumerate(drafts):
            if draft.reason is not None:
                continue
            if uniforms is None:
                seed, position = self._options.seeds[draft.prompt]
                uniform = _uniform(seed, 0, position, place % self._options.n, len(draft.tokens))
            else:
                uniform = uniforms[draft.row if self.started else place]
            with np.errstate(over="ignore"):
                drafts[place] = self._extend(draft, scores, allowed, uniform)
        live = [place for place, draft in enumerate(drafts) if draft.reason is None]
        step = step_to([drafts[place] for place in live], self._rows)
        for row, place in enumerate(live):
            drafts[place] = drafts[place]._replace(row=row)
        self._drafts = drafts
        return step

    def _extend(self, draft: Draft, scores: Scores, allowed: Array | None, uniform: float) -> Draft:
        values = read_row(self._plan, scores, draft)
        logits = penalised(self._plan, draft, as_logits(values, scores.kind), allowed)
        if logits.max() == -np.inf:
            return draft._replace(reason="dead_end")
        filters = self._options.filters
        token = draw(filtered(logits[None], [filters[draft.prompt % len(filters)]]), [uniform])[0]
        log_prob = log_probs(values, scores.kind)[token]
        total = draft.total + log_prob
        return judged(self._plan, draft.extended(token, log_prob, total, total))

    def _places(self, prompt: int) -> range:
        return range(prompt * self._options.n, (prompt + 1) * self._options.n)

    def _cancel(self, prompt: int) -> None:
        for place in self._places(prompt):
            draft = self._drafts[place]
            self._drafts[place] = draft._replace(reason=draft.reason or "cancelled")

    def _completions(self, prompt: int) -> list[Completion]:
        return [completion(self._plan, self._drafts[place]) for place in self._places(prompt)]

    def _new_text(self, prompt: int, vocabulary: Vocabulary) -> list[str]:
        pieces = []
        for place in self._places(prompt):
            draft = self._drafts[place]
            if draft.reason is None:
                text = settled(
                    spelled(self._plan, draft, len(draft.tokens)), self._plan.stop.strings
                )
            else:
                text = completion(self._plan, draft).text or ""
            pieces.append(text[self._sent[place] :])
            self._sent[place] = len(text)
        return pieces
