"""Step-wise beam search, scoring every extension."""

import itertools
from collections import Counter
from collections.abc import Iterator

import numpy as np

from hornbeam._args.arrays import Array
from hornbeam._args.scores import Scores
from hornbeam._results import Completion, FinishReason, Step
from hornbeam._stepwise.protocol import BeamDecoder
from hornbeam.reference._drafts import Draft, completion, judged, penalised, read_row, step_to, uses
from hornbeam.reference._ranking import best_extensions, score
from hornbeam.reference._rows import log_probs


def _best_first(drafts: list[Draft]) -> list[Draft]:
    return sorted(drafts, key=lambda draft: -draft.score)


def _ended(drafts: list[Draft], reason: FinishReason) -> list[Draft]:
    return [draft._replace(reason=reason) for draft in drafts]


def _repeats(draft: Draft) -> int:
    return sum(count > 1 for count in Counter(draft.tokens).values())


class BeamSearch(BeamDecoder):
    """The twin of `hornbeam.BeamSearch`."""

    def _start(self) -> None:
        self._live = [[Draft(prompt, prompt, [], [])] for prompt in range(self._rows)]
        self._finished: list[list[Draft]] = [[] for _ in self._live]

    def _advance(self, scores: Scores, allowed: Array | None, _: object) -> Step | None:
        with np.errstate(over="ignore", invalid="ignore"):
            after = [self._extend(prompt, scores, allowed) for prompt in range(len(self._live))]
        step = step_to([draft for live, _ in after for draft in live], self._rows)
        rows = itertools.count()
        moved = [[draft._replace(row=next(rows)) for draft in live] for live, _ in after]
        self._live, self._finished = moved, [finished for _, finished in after]
        return step

    def _extend(
        self, prompt: int, scores: Scores, allowed: Array | None
    ) -> tuple[list[Draft], list[Draft]]:
        """A prompt's live and finished drafts after this step."""
        k, n_best, _, _ = self._options
        beam, finished = self._live[prompt], list(self._finished[prompt])
        live: list[Draft] = []
        for rank, draft in enumerate(self._ranked(beam, scores, allowed) if beam else ()):
            if draft.reason is None:
                live.append(draft)
            elif rank < k:
                finished.append(draft)
            if len(live) == k or (rank >= k and len(draft.tokens) == self._plan.stop.max_tokens):
                break
        finished = _best_first(finished if finished or live else _ended(beam, "dead_end"))[:n_best]
        done = live and len(finished) == n_best and self._is_hopeless(live, finished[-1].score)
        return [] if done else live, finished

    def _ranked(self, beam: list[Draft], scores: Scores, allowed: Array | None) -> Iterator[Draft]:
        """All possible extensions, best first."""
        plan = self._plan
        values = np.stack([read_row(plan, scores, draft) for draft in beam])  # [beam, V]
        own = log_probs(values, scores.kind)
        gains = np.stack([penalised(plan, *pair, allowed) for pair in zip(beam, own, strict=True)])
        totals = np.array([[draft.total] for draft in beam]) + gains
        repeats: Array | int = 0
        if self._options.scoring.lambda_cov:
            repeats = np.stack([_repeats(each) + (uses(each, scores.width) == 1) for each in beam])
        ranking = score(self._options.scoring, totals, repeats, len(beam[0].tokens) + 1)
        given, wanted = 0, 2 * self._options.k
        while given < ranking.size:
            best = best_extensions(ranking, gains if plan.penalties._shifts else values, wanted)
            for at in itertools.islice(zip(*best, strict=True), given, None):
                yield judged(plan, beam[at[0]].extended(at[1], own[at], totals[at], ranking[at]))
            given, wanted = wanted, 8 * wanted

    def _is_hopeless(self, live: list[Draft], worst: float) -> bool:
        _, _, scoring, rule = self._options
        if rule != "exact":
            return rule == "eager" or live[0].score <= worst
        if self._plan.penalties._rewards or scoring.lambda_cov < 0:
            return False
        longest = self._plan.stop.max_tokens
        at_the_end = [float(score(scoring, each.total, _repeats(each), longest)) for each in live]
        return max(live[0].score, *at_the_end) <= worst

    def _cancel(self, prompt: int) -> None:
        ended = self._finished[prompt] + _ended(self._live[prompt], "cancelled")
        self._live[prompt], self._finished[prompt] = [], _best_first(ended)[: self._options.n_best]

    def _completions(self, prompt: int) -> list[Completion]:
        drafts = _best_first(self._finished[prompt] + self._live[prompt])
        return [completion(self._plan, draft) for draft in drafts]
